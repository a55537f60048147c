/* Stream-ordered pools. Each allocation follows a cell header, which importers see too. */
#include "device_memory.h"
#include "stream.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define CELL_ALIGNMENT 512

typedef struct cell {
    sharing state;
    size_t size;
    size_t room; /* up to the next cell; 0 where none was made yet */
} cell;

_Static_assert(sizeof(cell) <= CELL_ALIGNMENT, "a cell's header fits before its buffer");

typedef struct exported_pointer {
    ino_t pool;
    size_t offset;
} exported_pointer;

struct CUmemPoolHandle_st {
    block memory;
    ino_t id;
    bool shareable;
    bool accessible;
    size_t cap;
    size_t used;
    unsigned buffer_count;
};

static CUresult pool_keep(CUmemoryPool *ret_pool, struct CUmemPoolHandle_st made, CUresult result)
{
    struct stat status;
    if (result == CUDA_SUCCESS && fstat(made.memory.fd, &status) == 0) {
        made.id = status.st_ino;
        *ret_pool = object_new("a pool", sizeof made);
        **ret_pool = made;
    }
    return result;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    CALL(NEEDS_INIT);
    bool on_device = poolProps->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    if (poolProps->allocType != CU_MEM_ALLOCATION_TYPE_PINNED || poolProps->location.id < 0 ||
        (!on_device && poolProps->location.type != CU_MEM_LOCATION_TYPE_HOST_NUMA))
        return CUDA_ERROR_INVALID_VALUE;
    if (poolProps->maxSize == 0)
        return rule_broken("a pool has no cap");
    struct CUmemPoolHandle_st made = {
        .shareable = poolProps->handleTypes & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .accessible = on_device,
        .cap = poolProps->maxSize,
    };
    /* Cells are never split or joined, so they need room beyond the cap. */
    CUresult result = block_create(&made.memory, BLOCK_POOL, 4 * made.cap);
    return pool_keep(pool, made, result);
}

CUresult cuMemPoolExportToShareableHandle(void *handle_out, CUmemoryPool pool, CUmemAllocationHandleType handleType,
                                          unsigned long long flags)
{
    CALL(NEEDS_INIT);
    if (!pool->shareable || handleType != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR || flags != 0)
        return CUDA_ERROR_INVALID_VALUE;
    *(int *)handle_out = descriptor_export(pool->memory.fd);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool *pool_out, void *handle, CUmemAllocationHandleType handleType,
                                            unsigned long long flags)
{
    CALL(NEEDS_INIT);
    if (handleType != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR || flags != 0)
        return CUDA_ERROR_INVALID_VALUE;
    struct CUmemPoolHandle_st imported = {0};
    CUresult result = block_import(&imported.memory, BLOCK_POOL, (int)(intptr_t)handle);
    return pool_keep(pool_out, imported, result);
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *map, size_t count)
{
    CALL(NEEDS_INIT);
    pool->accessible = count == 1 && map->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                       map->location.id == current_device && map->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    RELEASING_CALL(NEEDS_INIT);
    if (pool->buffer_count > 0)
        return rule_broken("a pool was destroyed before its buffers' frees were complete");
    block_close(&pool->memory);
    object_free(pool);
    return injected;
}

static cell *cell_at(CUmemoryPool pool, size_t offset)
{
    return (cell *)(pool->memory.data + offset);
}

static range *buffer_add(CUmemoryPool pool, cell *home)
{
    range *added = range_add("a pool's buffer", (char *)home + CELL_ALIGNMENT, home->size, pool);
    added->accessible = &pool->accessible;
    pool->buffer_count++;
    return added;
}

static CUresult allocation_complete(const step *self)
{
    ((cell *)self->object)->state.complete = true;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool, CUstream hStream)
{
    CALL(NEEDS_CONTEXT);
    if (pool->memory.imported)
        return CUDA_ERROR_INVALID_VALUE;
    size_t room = CELL_ALIGNMENT + roundup(bytesize, CELL_ALIGNMENT);
    size_t offset = 0;
    for (cell *taken; (taken = cell_at(pool, offset))->room && (!taken->state.gone || taken->room < room);)
        offset += taken->room;
    if ((bytesize > pool->cap - pool->used && !quirk_is_on("ignore-caps")) ||
        offset + room + CELL_ALIGNMENT > pool->memory.header->size || !device_memory_take(bytesize))
        return CUDA_ERROR_OUT_OF_MEMORY;

    cell *home = cell_at(pool, offset);
    *home = (cell){.size = bytesize, .room = MAX(room, home->room)};
    pool->used += bytesize;
    *dptr = buffer_add(pool, home)->start;
    return stream_enqueue(hStream, (step){allocation_complete, .object = home});
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData *shareData_out, CUdeviceptr ptr)
{
    CALL(NEEDS_INIT);
    const range *buffer = range_find(ptr);
    if (!buffer || buffer->start != ptr || buffer->imported)
        return CUDA_ERROR_INVALID_VALUE;
    CUmemoryPool pool = buffer->owner;
    exported_pointer name = {pool->id, ptr - CELL_ALIGNMENT - (uintptr_t)pool->memory.data};
    if (quirk_is_on("export-first-buffer"))
        name.offset = 0;
    *shareData_out = (CUmemPoolPtrExportData){0};
    memcpy(shareData_out, &name, sizeof name);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolImportPointer(CUdeviceptr *ptr_out, CUmemoryPool pool, CUmemPoolPtrExportData *shareData)
{
    CALL(NEEDS_INIT);
    exported_pointer name;
    memcpy(&name, shareData, sizeof name);
    if (name.pool != pool->id && quirk_is_on("crash-on-wrong-pool"))
        _Exit(70);
    if (!pool->memory.imported || name.pool != pool->id || name.offset >= pool->memory.header->size)
        return CUDA_ERROR_INVALID_VALUE;
    cell *home = cell_at(pool, name.offset);
    if (home->state.gone)
        return rule_broken("a buffer was imported after its exporter freed it");
    *ptr_out = (uintptr_t)home + CELL_ALIGNMENT;
    /* The driver does not count a buffer's imports, so the first free unmaps it. */
    if (range_find(*ptr_out) && !quirk_is_on("count-imports"))
        return CUDA_SUCCESS;
    buffer_add(pool, home)->imported = &home->state;
    sharing_join(&home->state);
    return CUDA_SUCCESS;
}

static CUresult free_complete(const step *self)
{
    range *buffer = range_find(self->address);
    if (!buffer || buffer->start != self->address)
        return rule_broken("a buffer was freed that is not mapped");
    CUmemoryPool pool = buffer->owner;
    cell *home = address_to_pointer(buffer->start - CELL_ALIGNMENT);
    range_remove(buffer);
    pool->buffer_count--;
    if (pool->memory.imported)
        return CUDA_SUCCESS;
    pool->used -= home->size;
    device_memory_return(home->size);
    return sharing_end(&home->state);
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream)
{
    RELEASING_CALL(NEEDS_CONTEXT);
    CUresult result = stream_enqueue(hStream, (step){free_complete, .address = dptr});
    return injected != CUDA_SUCCESS ? injected : result;
}

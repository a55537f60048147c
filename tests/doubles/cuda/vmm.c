/* Virtual memory management: handles, reserved addresses and mappings are separate things to release. */
#include "device_memory.h"

#include <sys/mman.h>

#define GRANULARITY ((size_t)2 << 20)

typedef struct reservation {
    LIST_ENTRY(reservation) link;
    void *start;
    size_t size;
    range *mapping;
    bool accessible;
} reservation;

static LIST_HEAD(, reservation) reservations;

static reservation *reservation_find(CUdeviceptr start, size_t size)
{
    for (reservation *candidate = LIST_FIRST(&reservations); candidate; candidate = LIST_NEXT(candidate, link))
        if ((uintptr_t)candidate->start == start && candidate->size == size)
            return candidate;
    return NULL;
}

static CUresult handle_keep(CUmemGenericAllocationHandle *ret_handle, const block *made, CUresult result)
{
    if (result == CUDA_SUCCESS) {
        block *kept = object_new("a memory handle", sizeof *kept);
        *kept = *made;
        *ret_handle = (uintptr_t)kept;
    }
    return result;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option)
{
    CALL(NEEDS_INIT);
    (void)prop, (void)option;
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *prop,
                     unsigned long long flags)
{
    CALL(NEEDS_INIT);
    if (size % GRANULARITY != 0 || flags != 0 || prop->type != CU_MEM_ALLOCATION_TYPE_PINNED ||
        prop->requestedHandleTypes != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return CUDA_ERROR_INVALID_VALUE;
    block made;
    return handle_keep(handle, &made,
                       device_memory_take(size) ? block_create(&made, BLOCK_VMM, size) : CUDA_ERROR_OUT_OF_MEMORY);
}

CUresult cuMemExportToShareableHandle(void *shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType, unsigned long long flags)
{
    CALL(NEEDS_INIT);
    if (handleType != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR || flags != 0)
        return CUDA_ERROR_INVALID_VALUE;
    *(int *)shareableHandle = descriptor_export(((block *)address_to_pointer(handle))->fd);
    return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                        CUmemAllocationHandleType shHandleType)
{
    CALL(NEEDS_INIT);
    if (shHandleType != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return CUDA_ERROR_INVALID_VALUE;
    block imported;
    return handle_keep(handle, &imported, block_import(&imported, BLOCK_VMM, (int)(intptr_t)osHandle));
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    RELEASING_CALL(NEEDS_INIT);
    block *released = address_to_pointer(handle);
    if (!released->imported)
        device_memory_return(released->header->size);
    block_close(released);
    object_free(released);
    return injected;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    CALL(NEEDS_INIT);
    if (size % GRANULARITY != 0 || alignment != 0 || addr != 0 || flags != 0)
        return CUDA_ERROR_INVALID_VALUE;
    void *start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    reservation *made = object_new("reserved addresses", sizeof *made);
    *made = (reservation){.start = start, .size = size};
    LIST_INSERT_HEAD(&reservations, made, link);
    *ptr = (uintptr_t)start;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    RELEASING_CALL(NEEDS_INIT);
    reservation *freed = reservation_find(ptr, size);
    if (!freed || freed->mapping)
        return rule_broken("addresses were freed that are mapped, or were never reserved");
    munmap(freed->start, size);
    LIST_REMOVE(freed, link);
    object_free(freed);
    return injected;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    CALL(NEEDS_INIT);
    const block *mapped = address_to_pointer(handle);
    reservation *place = reservation_find(ptr, size);
    if (!place || place->mapping || offset != 0 || flags != 0 || size != mapped->header->size ||
        mmap(place->start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, mapped->fd, BLOCK_HEADER_BYTES) ==
            MAP_FAILED)
        return CUDA_ERROR_INVALID_VALUE;
    place->mapping = range_add("a mapping", place->start, size, NULL);
    place->mapping->accessible = &place->accessible;
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    CALL(NEEDS_INIT);
    reservation *place = reservation_find(ptr, size);
    if (!place || !place->mapping || count != 1)
        return CUDA_ERROR_INVALID_VALUE;
    place->accessible = desc->location.id == current_device && desc->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    RELEASING_CALL(NEEDS_INIT);
    reservation *place = reservation_find(ptr, size);
    if (!place || !place->mapping)
        return CUDA_ERROR_INVALID_VALUE;
    range_remove(place->mapping);
    place->mapping = NULL;
    place->accessible = false;
    return injected;
}

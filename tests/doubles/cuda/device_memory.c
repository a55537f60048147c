#include "device_memory.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define IMPORTER_SLOTS (sizeof(((sharing *)NULL)->importers) / sizeof(pid_t))

static LIST_HEAD(, range) ranges;
static size_t used_bytes;

static void importer_replace(sharing *state, pid_t from, pid_t to)
{
    for (size_t i = 0; i < IMPORTER_SLOTS; i++)
        if (__sync_bool_compare_and_swap((pid_t *)&state->importers[i], from, to))
            return;
}

void sharing_join(sharing *state)
{
    importer_replace(state, 0, getpid());
}

void sharing_leave(sharing *state)
{
    importer_replace(state, getpid(), 0);
}

/* A zombie counts as alive, so this also shows that importers were reaped first. */
CUresult sharing_end(sharing *state)
{
    state->gone = true;
    for (size_t i = 0; i < IMPORTER_SLOTS; i++)
        if (state->importers[i] && kill(state->importers[i], 0) == 0)
            return rule_broken("memory was freed before its importer freed it");
    return CUDA_SUCCESS;
}

static CUresult block_map(block *any, size_t size)
{
    any->header = mmap(NULL, BLOCK_HEADER_BYTES + size, PROT_READ | PROT_WRITE, MAP_SHARED, any->fd, 0);
    any->data = (char *)any->header + BLOCK_HEADER_BYTES;
    if (any->header != MAP_FAILED)
        return CUDA_SUCCESS;
    close(any->fd);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult block_create(block *made, block_kind kind, size_t size)
{
    *made = (block){.fd = memfd_create("cuda-double", MFD_CLOEXEC)};
    if (made->fd < 0 || ftruncate(made->fd, (off_t)(BLOCK_HEADER_BYTES + size)) < 0)
        abort();
    CUresult result = block_map(made, size);
    if (result == CUDA_SUCCESS)
        *made->header = (block_header){.kind = kind, .size = size};
    return result;
}

CUresult block_import(block *imported, block_kind kind, int fd)
{
    block_header header;
    if (pread(fd, &header, sizeof header, 0) != sizeof header || header.kind != kind)
        return CUDA_ERROR_UNKNOWN;
    *imported = (block){.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0), .imported = true};
    return block_map(imported, header.size);
}

void block_close(block *any)
{
    if (!quirk_is_on("leak-address-space"))
        munmap(any->header, BLOCK_HEADER_BYTES + any->header->size);
    if (!quirk_is_on("leak-descriptors"))
        close(any->fd);
}

void block_handle_get(const block *owned, void *ret_handle)
{
    memset(ret_handle, 0, CU_IPC_HANDLE_SIZE);
    snprintf(ret_handle, CU_IPC_HANDLE_SIZE, "/proc/%d/fd/%d", getpid(), owned->fd);
}

CUresult block_handle_open(block *imported, block_kind kind, const void *handle)
{
    int fd = memchr(handle, '\0', CU_IPC_HANDLE_SIZE) ? open(handle, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = block_import(imported, kind, fd);
    close(fd);
    return result;
}

range *range_add(const char *kind, const void *start, size_t size, void *owner)
{
    range *added = object_new(kind, sizeof *added);
    *added = (range){.start = (uintptr_t)start, .size = size, .owner = owner};
    LIST_INSERT_HEAD(&ranges, added, link);
    return added;
}

void range_remove(range *removed)
{
    if (removed->imported)
        sharing_leave(removed->imported);
    LIST_REMOVE(removed, link);
    object_free(removed);
}

range *range_find(CUdeviceptr address)
{
    for (range *candidate = LIST_FIRST(&ranges); candidate; candidate = LIST_NEXT(candidate, link))
        if (address - candidate->start < candidate->size)
            return candidate;
    return NULL;
}

CUresult range_check(CUdeviceptr address, size_t size)
{
    const range *found = range_find(address);
    if (!found || address + size > found->start + found->size)
        return rule_broken("the GPU touched memory outside any buffer");
    if (found->accessible && !*found->accessible)
        return rule_broken("the GPU touched memory that it was given no access to");
    if (found->imported && (!found->imported->complete || found->imported->gone))
        return rule_broken("an importer touched memory that its exporter does not hold");
    return CUDA_SUCCESS;
}

bool device_memory_take(size_t size)
{
    if (size > DEVICE_BYTES - used_bytes)
        return false;
    used_bytes += size;
    return true;
}

void device_memory_return(size_t size)
{
    if (!quirk_is_on("leak-device-memory"))
        used_bytes -= size;
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    CALL(NEEDS_CONTEXT);
    static unsigned calls;
    /* Another user of the GPU takes all of it, right after the first look. */
    if (quirk_is_on("greedy-neighbour") && ++calls == 2)
        used_bytes = DEVICE_BYTES;
    *free = DEVICE_BYTES - used_bytes;
    *total = DEVICE_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    CALL(NEEDS_CONTEXT);
    const range *found = range_find(dptr);
    if (!found)
        return CUDA_ERROR_NOT_FOUND;
    if (pbase)
        *pbase = found->start;
    *psize = found->size;
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    CALL(NEEDS_CONTEXT);
    *pp = object_new("pinned memory", bytesize);
    memset(*pp, 0xa5, bytesize); /* the driver does not clear it */
    if (Flags & CU_MEMHOSTALLOC_DEVICEMAP)
        range_add("mapped pinned memory", *pp, bytesize, NULL);
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags)
{
    CALL(NEEDS_CONTEXT);
    *pdptr = (uintptr_t)p;
    return Flags == 0 && range_find(*pdptr) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemFreeHost(void *p)
{
    RELEASING_CALL(NEEDS_CONTEXT);
    range *mapped = range_find((uintptr_t)p);
    if (mapped)
        range_remove(mapped);
    object_free(p);
    return injected;
}

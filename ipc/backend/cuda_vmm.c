/* A block from cuMemCreate, which each process maps for itself. */
#include "backend/arena.h"
#include "backend/cuda_device.h"

#define DESCRIPTOR_HANDLE CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

static int vmm_check(uint64_t bytes)
{
    (void)bytes;
    if (cuda_require(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1, "virtual memory management") < 0)
        return -1;
    return cuda_require(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 1,
                        "memory handles that can be shared by descriptor");
}

static int vmm_map(pool *any, CUmemGenericAllocationHandle handle)
{
    any->arena.handle = handle;
    size_t size = any->shared.size;
    CUdeviceptr base;
    if (CU_ALLOCATING((cuda_request){.bytes = size}, cuMemAddressReserve, &base, size, 0, 0, 0) < 0)
        return -1;
    any->arena.base = base;
    if (CU(cuMemMap, base, size, 0, handle, 0) < 0)
        return -1;
    any->arena.mapped = true;
    CUmemAccessDesc access = cuda_access();
    return CU(cuMemSetAccess, base, size, &access, 1);
}

static int vmm_create(pool *made, uint64_t buffer_size, size_t buffer_count)
{
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = DESCRIPTOR_HANDLE,
        .location = cuda_access().location,
    };
    size_t granularity;
    if (CU(cuMemGetAllocationGranularity, &granularity, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM) < 0 ||
        arena_plan(made, buffer_size, buffer_count, granularity) < 0)
        return -1;
    cuda_request request = {.bytes = made->shared.size};
    CUmemGenericAllocationHandle handle;
    if (CU_ALLOCATING(request, cuMemCreate, &handle, request.bytes, &properties, 0) < 0 || vmm_map(made, handle) < 0 ||
        CU(cuMemExportToShareableHandle, &made->fd, handle, DESCRIPTOR_HANDLE, 0) < 0)
        return -1;
    return cuda_descriptor_protect(made->fd);
}

static int vmm_attach(pool *imported)
{
    CUmemGenericAllocationHandle handle;
    if (CU(cuMemImportFromShareableHandle, &handle, address_to_pointer((uint64_t)imported->fd), DESCRIPTOR_HANDLE) < 0)
        return -1;
    return vmm_map(imported, handle);
}

static int vmm_destroy(pool *any)
{
    arena_forget(any);
    int result = 0;
    if (any->arena.mapped)
        result |= CU(cuMemUnmap, any->arena.base, any->shared.size);
    if (any->arena.base)
        result |= CU(cuMemAddressFree, any->arena.base, any->shared.size);
    if (any->arena.handle)
        result |= CU(cuMemRelease, any->arena.handle);
    return result;
}

const pool_ops cuda_vmm_ops = {
    .check = vmm_check,
    .create = vmm_create,
    .attach = vmm_attach,
    .destroy = vmm_destroy,
    ARENA_BUFFER_OPS,
};

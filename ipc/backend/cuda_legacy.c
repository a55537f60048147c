/* A block from cuMemAlloc, shared by cuIpcGetMemHandle. It has no descriptor. */
#include "backend/arena.h"
#include "backend/cuda_device.h"

#include <string.h>

/* The driver packs smaller allocations into one block, and a handle would expose all of them. */
#define BLOCK_GRANULARITY (2 * MIB)

_Static_assert(sizeof(CUipcMemHandle) == sizeof(export_data), "a memory handle fits a share");

static int legacy_check(uint64_t bytes)
{
    (void)bytes;
    /* cuda.h names this attribute as the test for all of the cuIpc calls. */
    return cuda_require(CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED, 1, "legacy IPC");
}

static int legacy_create(pool *made, uint64_t buffer_size, size_t buffer_count)
{
    CUdeviceptr base;
    if (arena_plan(made, buffer_size, buffer_count, BLOCK_GRANULARITY) < 0 ||
        CU_ALLOCATING((cuda_request){.bytes = made->shared.size}, cuMemAlloc, &base, made->shared.size) < 0)
        return -1;
    made->arena.base = base;
    return CU(cuIpcGetMemHandle, (CUipcMemHandle *)&made->shared.data, base);
}

static int legacy_attach(pool *imported)
{
    CUipcMemHandle handle;
    memcpy(&handle, &imported->shared.data, sizeof handle);
    CUdeviceptr base;
    size_t size;
    if (CU(cuIpcOpenMemHandle, &base, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) < 0)
        return -1;
    imported->arena.base = base;
    if (CU(cuMemGetAddressRange, NULL, &size, base) < 0)
        return -1;
    if (imported->shared.size > size)
        return FAIL(FAILURE_PROTOCOL, "a block of %s is claimed to have %s", size_format(size).text,
                    size_format(imported->shared.size).text);
    return 0;
}

static int legacy_destroy(pool *any)
{
    arena_forget(any);
    if (!any->arena.base)
        return 0;
    return any->imported ? CU(cuIpcCloseMemHandle, any->arena.base) : CU(cuMemFree, any->arena.base);
}

const pool_ops cuda_legacy_ops = {
    .check = legacy_check,
    .create = legacy_create,
    .attach = legacy_attach,
    .destroy = legacy_destroy,
    ARENA_BUFFER_OPS,
};

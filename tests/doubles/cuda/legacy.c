/* cuMemAlloc, and its IPC handles. */
#include "device_memory.h"

static range *block_keep(block made, CUdeviceptr *ret_address)
{
    block *kept = object_new("a legacy block", sizeof made);
    *kept = made;
    *ret_address = (uintptr_t)made.data;
    return range_add("a legacy mapping", made.data, made.header->size, kept);
}

/* NULL unless `address` is the very start of a block that this process owns, or has imported. */
static range *block_find(CUdeviceptr address, bool imported)
{
    range *found = range_find(address);
    return found && found->start == address && (found->imported != NULL) == imported ? found : NULL;
}

static void block_drop(range *mapping)
{
    block *dropped = mapping->owner;
    range_remove(mapping);
    block_close(dropped);
    object_free(dropped);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    CALL(NEEDS_CONTEXT);
    block made;
    if (!device_memory_take(bytesize) || block_create(&made, BLOCK_LEGACY, bytesize) != CUDA_SUCCESS)
        return CUDA_ERROR_OUT_OF_MEMORY;
    made.header->state.complete = true;
    block_keep(made, dptr);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    RELEASING_CALL(NEEDS_CONTEXT);
    range *mapping = block_find(dptr, false);
    if (!mapping)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = sharing_end(&((block *)mapping->owner)->header->state);
    device_memory_return(mapping->size);
    block_drop(mapping);
    return injected != CUDA_SUCCESS ? injected : result;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr)
{
    CALL(NEEDS_CONTEXT);
    const range *mapping = block_find(dptr, false);
    if (!mapping)
        return rule_broken("a legacy handle was asked for something other than the start of a cuMemAlloc");
    block_handle_get(mapping->owner, pHandle);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned Flags)
{
    CALL(NEEDS_CONTEXT);
    block opened;
    CUresult result = Flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS ? block_handle_open(&opened, BLOCK_LEGACY, &handle)
                                                                  : CUDA_ERROR_INVALID_VALUE;
    if (result != CUDA_SUCCESS)
        return result;
    block_keep(opened, pdptr)->imported = &opened.header->state;
    sharing_join(&opened.header->state);
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    RELEASING_CALL(NEEDS_CONTEXT);
    range *mapping = block_find(dptr, true);
    if (!mapping)
        return CUDA_ERROR_INVALID_VALUE;
    block_drop(mapping);
    return injected;
}

/* IPC events. As on a GPU, a wait for one whose recorder was killed never ends. */
#include "device_memory.h"
#include "stream.h"

struct CUevent_st {
    block shared;
    bool is_for_ipc;
};

static CUresult event_check(CUevent event)
{
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    return event->shared.header->state.gone ? rule_broken("an event was used after its exporter destroyed it")
                                            : CUDA_SUCCESS;
}

static CUresult event_keep(CUevent *ret_event, struct CUevent_st made, CUresult result)
{
    if (result == CUDA_SUCCESS) {
        *ret_event = object_new("an event", sizeof made);
        **ret_event = made;
    }
    return result;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    CALL(NEEDS_CONTEXT);
    struct CUevent_st made = {.is_for_ipc = Flags & CU_EVENT_INTERPROCESS};
    if (made.is_for_ipc && !(Flags & CU_EVENT_DISABLE_TIMING))
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = block_create(&made.shared, BLOCK_EVENT, 0);
    return event_keep(phEvent, made, result);
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *pHandle, CUevent event)
{
    CALL(NEEDS_CONTEXT);
    if (!event->is_for_ipc)
        return CUDA_ERROR_INVALID_HANDLE;
    block_handle_get(&event->shared, pHandle);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenEventHandle(CUevent *phEvent, CUipcEventHandle handle)
{
    CALL(NEEDS_CONTEXT);
    struct CUevent_st opened = {0};
    CUresult result = block_handle_open(&opened.shared, BLOCK_EVENT, &handle);
    return event_keep(phEvent, opened, result);
}

CUresult cuEventDestroy(CUevent hEvent)
{
    RELEASING_CALL(NEEDS_CONTEXT);
    if (!hEvent->shared.imported)
        hEvent->shared.header->state.gone = true;
    block_close(&hEvent->shared);
    object_free(hEvent);
    return injected;
}

static CUresult event_complete(const step *self)
{
    ((block_header *)self->object)->completed = (unsigned)self->count;
    return CUDA_SUCCESS;
}

static CUresult event_await(const step *self)
{
    return ((block_header *)self->object)->completed >= self->count ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    CALL(NEEDS_CONTEXT);
    CUresult result = event_check(hEvent);
    if (result != CUDA_SUCCESS || quirk_is_on("lose-records"))
        return result;
    block_header *header = hEvent->shared.header;
    return stream_enqueue(hStream, (step){event_complete, header, .count = ++header->recorded});
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
    CALL(NEEDS_CONTEXT);
    CUresult result = Flags == 0 ? event_check(hEvent) : CUDA_ERROR_INVALID_VALUE;
    if (result != CUDA_SUCCESS)
        return result;
    block_header *header = hEvent->shared.header;
    return stream_enqueue(hStream, (step){event_await, header, .count = header->recorded});
}

CUresult cuEventQuery(CUevent hEvent)
{
    CALL(NEEDS_CONTEXT);
    CUresult result = event_check(hEvent);
    if (result != CUDA_SUCCESS)
        return result;
    return event_await(&(step){.object = hEvent->shared.header, .count = hEvent->shared.header->recorded});
}

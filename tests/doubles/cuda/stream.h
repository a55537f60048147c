/* The double's one stream is as lazy as a GPU may be: nothing on it happens until somebody waits for it. */
#ifndef CUDA_DOUBLE_STREAM_H
#define CUDA_DOUBLE_STREAM_H

#include "call.h"

#include <sys/queue.h>

typedef struct step step;

/* CUDA_ERROR_NOT_READY holds the stream, and the step is tried again. */
typedef CUresult step_action(const step *self);

struct step {
    step_action *action;
    void *object;
    CUdeviceptr address;
    CUdeviceptr source;
    size_t count;
    STAILQ_ENTRY(step) link;
};

CUresult stream_enqueue(CUstream stream, step queued);

#endif

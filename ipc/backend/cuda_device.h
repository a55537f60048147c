/* The open device, as the files of the cuda backend share it. */
#ifndef STRESS_BACKEND_CUDA_DEVICE_H
#define STRESS_BACKEND_CUDA_DEVICE_H

#include "backend/backend.h"
#include "backend/cuda_driver.h"

/* Host memory that the GPU reads and writes in place, so that a launch needs no copy. */
typedef struct cuda_mailbox {
    job jobs[MAX_BATCH];
    _Atomic uint32_t latch; /* how often it was opened */
} cuda_mailbox;

typedef struct cuda_device {
    CUdevice handle;
    CUcontext context;
    CUstream stream;
    CUmodule module;
    CUfunction kernel;
    cuda_mailbox *mailbox;
    CUdeviceptr mailbox_address;
    char description[160];
} cuda_device;

extern cuda_device gpu;

extern const pool_ops cuda_device_pool_ops, cuda_pinned_pool_ops, cuda_vmm_ops, cuda_legacy_ops;
extern const event_ops cuda_event_ops;

/* FAILURE_UNSUPPORTED unless the attribute has one of `bits`. `feature` follows "has no". */
int cuda_require(CUdevice_attribute attribute, int bits, const char *feature);

/* Lets this device read and write. */
CUmemAccessDesc cuda_access(void);

/* The driver's exported descriptors are not close-on-exec, and any child that inherited one would pin the memory. */
int cuda_descriptor_protect(int fd);

#endif

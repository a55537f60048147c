/* A test double of libcuda.so.1. It runs the stress tool's cuda backend with no GPU, enforces the driver's rules, and
 * misbehaves on request. It proves error paths, not CUDA. Tests steer it through the environment:
 *
 *   CUDA_DOUBLE_TRACE=FILE            appends "ROLE CALL" for each call
 *   CUDA_DOUBLE_FAIL=ROLE:CALL:N:CODE the Nth such call of each such process fails with that CUresult
 *   CUDA_DOUBLE_RUN=ROLE:CALL:COMMAND runs a shell command inside each such call
 *   CUDA_DOUBLE_QUIRKS=NAME,...       see the calls of quirk_is_on
 *
 * ROLE is "exporter" or "worker". A broken rule, or anything not released at exit, is a line on standard error that
 * starts with "cuda double:". */
#ifndef CUDA_DOUBLE_CALL_H
#define CUDA_DOUBLE_CALL_H

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <stdbool.h>

typedef enum call_needs {
    NEEDS_NOTHING,
    NEEDS_INIT,
    NEEDS_CONTEXT,
} call_needs;

/* Takes the driver's lock. Returns why the call must fail, or CUDA_SUCCESS. */
CUresult call_enter(const char *name, call_needs needs);
void call_leave(const CUresult *unused);

/* Declares `injected`, which a call that releases something returns after doing its work all the same. */
#define RELEASING_CALL(needs) CUresult injected __attribute__((cleanup(call_leave))) = call_enter(__func__, needs)

#define CALL(needs)                                                                                                    \
    RELEASING_CALL(needs);                                                                                             \
    if (injected != CUDA_SUCCESS)                                                                                      \
    return injected

extern CUdevice current_device;

void driver_start(void);
void context_make_current(bool current);

bool quirk_is_on(const char *name);

/* Reports what the real driver leaves undefined or this project forbids. Returns an error for the call. */
CUresult rule_broken(const char *rule);

/* Zeroed memory that counts as a leak of `kind` until it is freed. */
void *object_new(const char *kind, size_t size);
void object_free(void *content);

/* An exported descriptor is not close-on-exec, and must be by the next call. */
int descriptor_export(int fd);

#endif

/* The double's device memory. It lives in memfds, so a device address is one that the CPU can use too. */
#ifndef CUDA_DOUBLE_DEVICE_MEMORY_H
#define CUDA_DOUBLE_DEVICE_MEMORY_H

#include "call.h"
#include "core/pattern.h"

#include <sys/queue.h>
#include <sys/types.h>

#define DEVICE_BYTES ((size_t)4 << 30)
#define BLOCK_HEADER_BYTES 65536 /* a multiple of any page size */

/* The state of an allocation or an event, which its owner and its importers share. */
typedef struct sharing {
    _Atomic bool complete; /* its owner's stream has come past the allocation */
    _Atomic bool gone;
    _Atomic pid_t importers[66];
} sharing;

void sharing_join(sharing *state);
void sharing_leave(sharing *state);
/* Marks it gone, which breaks a rule while an importer lives. */
CUresult sharing_end(sharing *state);

typedef enum block_kind {
    BLOCK_POOL = 0x706f6f6c,
    BLOCK_VMM,
    BLOCK_LEGACY,
    BLOCK_EVENT,
} block_kind;

typedef struct block_header {
    block_kind kind;
    size_t size; /* of what follows the header */
    sharing state;
    _Atomic unsigned recorded, completed; /* of an event */
} block_header;

/* A memfd, as one process has mapped it. */
typedef struct block {
    int fd;
    block_header *header;
    char *data;
    bool imported;
} block;

CUresult block_create(block *made, block_kind kind, size_t size);
CUresult block_import(block *imported, block_kind kind, int fd);
void block_close(block *any);

/* The 64-byte handles of legacy IPC, which need no descriptor to be passed. */
void block_handle_get(const block *owned, void *ret_handle);
CUresult block_handle_open(block *imported, block_kind kind, const void *handle);

/* Addresses that kernels and copies may use. */
typedef struct range {
    LIST_ENTRY(range) link;
    CUdeviceptr start;
    size_t size;
    const bool *accessible; /* NULL for always */
    sharing *imported;      /* NULL for its owner */
    void *owner;            /* the pool or the block */
} range;

range *range_add(const char *kind, const void *start, size_t size, void *owner);
void range_remove(range *removed);
range *range_find(CUdeviceptr address);
CUresult range_check(CUdeviceptr address, size_t size);

/* This process's use of the device. Returns false if there is no room. */
bool device_memory_take(size_t size);
void device_memory_return(size_t size);

#endif

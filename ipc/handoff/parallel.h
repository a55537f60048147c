/* Makes a driver call for each buffer of a batch from several threads at once. */
#ifndef STRESS_HANDOFF_PARALLEL_H
#define STRESS_HANDOFF_PARALLEL_H

#include "handoff/batch.h"

#define MAX_THREADS 8

typedef int buffer_action(pool *pools, batch *buffers, size_t index);

/* The caller is one of the threads. A failure in any of them becomes the caller's. */
int parallel_each(buffer_action *action, pool *pools, batch *buffers, const backend *device, unsigned thread_count);

#endif

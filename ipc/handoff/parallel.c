#include "handoff/parallel.h"

#include <errno.h>
#include <pthread.h>

typedef struct team {
    buffer_action *action;
    pool *pools;
    batch *buffers;
    const backend *device;
    unsigned size;
    pthread_rwlock_t gate; /* unlike a barrier, it also opens when not all threads could be started */
} team;

typedef struct teammate {
    pthread_t id;
    team *all;
    unsigned rank;
    failure cause;
} teammate;

static int part_do(const team *all, unsigned rank)
{
    for (size_t i = rank; i < all->buffers->count; i += all->size)
        if (all->action(all->pools, all->buffers, i) < 0)
            return -1;
    return 0;
}

static void *teammate_run(void *argument)
{
    teammate *self = argument;
    int result = self->all->device->enter_thread();
    pthread_rwlock_rdlock(&self->all->gate);
    pthread_rwlock_unlock(&self->all->gate);
    if (result < 0 || part_do(self->all, self->rank) < 0)
        self->cause = failure_take();
    return NULL;
}

int parallel_each(buffer_action *action, pool *pools, batch *buffers, const backend *device, unsigned thread_count)
{
    team all = {action, pools, buffers, device, thread_count, PTHREAD_RWLOCK_INITIALIZER};
    teammate others[MAX_THREADS];
    unsigned rank = 1;
    int result = 0;
    pthread_rwlock_wrlock(&all.gate);
    for (; rank < thread_count; rank++) {
        others[rank] = (teammate){.all = &all, .rank = rank};
        errno = pthread_create(&others[rank].id, NULL, teammate_run, &others[rank]);
        if (errno != 0) {
            result = FAIL(FAILURE_SYSTEM, "cannot start a thread: %m");
            break;
        }
    }
    pthread_rwlock_unlock(&all.gate);
    result |= part_do(&all, 0);
    while (--rank > 0) {
        pthread_join(others[rank].id, NULL);
        if (others[rank].cause.kind != FAILURE_NONE)
            result = FAIL(others[rank].cause.kind, "%s", others[rank].cause.text);
    }
    return result;
}

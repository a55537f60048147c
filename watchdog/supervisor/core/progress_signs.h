/* What each thread of a job has done, from the kernel's counters alone. Some of it is progress whoever does it, such
 * as I/O. The rest is noted for stall_evidence.h to judge. No file is read for a process that has not run. All times
 * are on the caller's clock, and each is that of the sample which found the thing, so none is too early. */
#ifndef HANGGUARD_SUPERVISOR_CORE_PROGRESS_SIGNS_H
#define HANGGUARD_SUPERVISOR_CORE_PROGRESS_SIGNS_H

#include "base/hash.h"
#include "supervisor/core/tree_watch.h"

enum {
    KNOWN_PLACES = 8,
    SPIN_STATE_SIZE = 160,
};

typedef struct thread_counters {
    nanos cpu, waited; /* for a processor */
    int64_t runs, sleeps;
    int64_t read, written, storage; /* bytes */
} thread_counters;

typedef struct thread_signs {
    thread_counters counters;
    uint64_t seen_in; /* the number of the sample */
    bool is_service;  /* by its name */
    bool needs_look;  /* only its stack tells whether its work is the user's */
    nanos busy_at;    /* it was on a processor, or waiting for one, nearly all the time */
    nanos worked_at;  /* it computed between two sleeps, or something woke it from a wait with no timeout */
    nanos woke_at;    /* it woke, and did next to nothing */
    nanos timed_at;   /* after that, it was found in a wait that ends by itself */
    bool reads_timer;

    /* Kept by stall_evidence.c from look to look. */
    nanos looked_at;
    int64_t sleeps_at_look;
    hash places[KNOWN_PLACES]; /* where it has slept */
    size_t place_count;
    char spin_state[SPIN_STATE_SIZE];
} thread_signs;

/* All zero at first. */
typedef struct progress_signs {
    map processes, threads; /* by id */
    uint64_t samples;
    nanos sampled_at;
    pid_t waiting_tid; /* waits for the supervisor, and reads /proc to see that it lives; or 0 */
} progress_signs;

/* Returns whether there has surely been progress since the last sample. The first always has. */
bool progress_signs_sample(progress_signs *self, const tree_watch *tree, nanos now);

/* NULL for one that is not known. */
thread_signs *progress_signs_thread(const progress_signs *self, pid_t tid);

/* It is then as at first. */
void progress_signs_free(progress_signs *self);

#endif

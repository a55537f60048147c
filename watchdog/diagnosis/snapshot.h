/* A tree of processes at one moment, as typed values. All of the diagnosis works on this, so it needs no process and no
 * JSON. Strings are never NULL: what is not known is "". A number that is not known is negative. */
#ifndef HANGGUARD_DIAGNOSIS_SNAPSHOT_H
#define HANGGUARD_DIAGNOSIS_SNAPSHOT_H

#include "base/hash.h"
#include "base/map.h"
#include "diagnosis/call_stack.h"
#include "diagnosis/gpu_facts.h"
#include "diagnosis/wait_graph.h"

typedef VECTOR(pid_t) pid_list;

typedef enum run_state {
    STATE_UNKNOWN,
    STATE_RUNNING,
    STATE_SLEEPING,
    STATE_UNINTERRUPTIBLE,
    STATE_STOPPED,
    STATE_ENDED,
} run_state;

/* What a busy thread achieves. */
typedef enum motion {
    MOTION_UNKNOWN,
    MOTION_SPINS,
    MOTION_COMPUTES,
} motion;

typedef enum thread_owner {
    THREAD_OF_USER,
    THREAD_OF_SERVICE, /* a library's or ours; it releases nothing of the user's */
    THREAD_OF_DRIVER,  /* the same, except that it runs the user's host callbacks */
} thread_owner;

typedef enum process_owner {
    PROCESS_OF_USER,
    PROCESS_OF_RUNTIME, /* a helper such as Python's resource tracker */
    PROCESS_OF_HANGGUARD,
} process_owner;

/* An asyncio task. */
typedef struct seen_task {
    const char *name;
    const call_stack *stack; /* or NULL */
} seen_task;

typedef struct seen_thread {
    struct seen_process *process;
    pid_t tid;
    const char *name;
    const char *python_name;
    run_state state, first_state;
    bool is_sampled; /* twice, so that `is_busy` is known */
    bool is_busy;
    motion motion;
    const char *syscall, *wchan;
    const char *gpu_call;
    bool is_driver_thread;
    bool may_interrupt; /* it could break even a cycle of owned locks, as with a signal or by ending the process */
    const call_stack *native_stack, *python_stack; /* or NULL */
    VECTOR(seen_task) tasks;

    /* The record's `wait` field, which knows only the system call. `cause.kind` and the fingerprint come from it. */
    const char *call_kind;
    pid_list call_pids;

    /* Set by snapshot_link. */
    const graph_wait *wait; /* NULL if it waits for nothing that is known */
    thread_owner owner;
} seen_thread;

typedef struct seen_process {
    pid_t pid, ppid;
    pid_t first_ppid;
    run_state state;
    int rank;
    bool is_forked;        /* it never called exec */
    bool is_in_background; /* it has a terminal, and is not in that terminal's foreground group */
    bool is_wrapper;       /* it only waits for the exit of its child, which has the rest of the tree below it */
    bool has_libcuda;
    bool has_all_threads;
    const char *name;
    VECTOR(const char *) argv;
    gpu_facts gpu;
    int64_t gpu_bytes;
    const char *timer;       /* what may send it a signal by itself, such as "an alarm" */
    const char *stop_signal; /* if it is stopped */
    const char *python_error;
    seen_thread *threads; /* the main thread first */
    size_t thread_count;

    /* Set by snapshot_link. */
    struct seen_process *parent; /* or NULL */
    process_owner owner;
    const char *label; /* what a helper is, such as "Python's resource tracker" */

    /* Set by signatures_mark. */
    hash signature;
    bool is_odd;
} seen_process;

typedef struct seen_death {
    pid_t pid, ppid;
    const char *name;
    const char *signal;
    int exit_code;
    bool is_forked;
    bool was_ended_by_us;
    double ended_ago_s;
} seen_death;

typedef struct snapshot {
    VECTOR(seen_process) processes; /* the guarded one first */
    VECTOR(seen_thread) threads;    /* of all processes, in their order */
    VECTOR(seen_death) deaths;      /* oldest first */
    VECTOR(call_stack) stacks;
    wait_graph graph;
    nccl_facts nccl;
    bool is_evidence_off;
    const char *evidence_error;
    const char *ptrace_hint;

    /* Set by snapshot_link. */
    map processes_by_pid, threads_by_tid;
} snapshot;

/* The edge: reads the fields of a `hang` record, borrows their strings, and links. False without memory; free the
 * snapshot in any case. */
bool snapshot_read(const json_t *fields, snapshot *ret_seen);
seen_death death_read(const json_t *fields);

/* Once the vectors are filled, and each process has its `thread_count`: sets all pointers and owners. */
bool snapshot_link(snapshot *seen);

void snapshot_free(snapshot *seen);
#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_free)))

/* These give NULL for what is not there. */
seen_process *snapshot_process(const snapshot *seen, pid_t pid);
seen_thread *snapshot_thread(const snapshot *seen, pid_t tid);
const seen_death *snapshot_death(const snapshot *seen, pid_t pid);

/* Also true of the process itself. */
bool process_is_below(const seen_process *process, const seen_process *ancestor);

/* The main thread, or the first that lives if that has ended. NULL if none is known. */
seen_thread *process_main_thread(const seen_process *process);

/* The first resource that the thread waits for, or NULL. */
const resource *thread_resource(const snapshot *seen, const seen_thread *thread);

/* A state counts if both samples saw it, or the only one did: reading a disk passes through state D as well. */
bool thread_stays_in(const seen_thread *thread, run_state state);

bool death_is_failure(const seen_death *death);

// NOLINTBEGIN(bugprone-macro-parentheses): `each` is a name that is being declared
#define THREAD_FOREACH(each, process)                                                                                  \
    for (seen_thread *each = (process)->threads; each && each < (process)->threads + (process)->thread_count; each++)
// NOLINTEND(bugprone-macro-parentheses)

#endif

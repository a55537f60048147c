/* Builds the wait graph (diagnosis/wait_graph.h). Each kind of wait has a reader: a function in a file of this folder,
 * and a row in the table of wait_reader.c. A reader says which resource a thread waits for and who could release it.
 *
 * A proof rests on what readers say, so the parties of a resource must include everyone who could release it. Where a
 * reader cannot know them all, it sets `way_out`. All readers run on one thread, after the stacks have been taken. */
#ifndef HANGGUARD_INSPECTOR_WAITS_WAIT_READER_H
#define HANGGUARD_INSPECTOR_WAITS_WAIT_READER_H

#include "base/hash.h"
#include "base/map.h"
#include "diagnosis/wait_graph.h"
#include "inspector/process/target.h"

typedef VECTOR(target *) target_list;

/* A thread of the tree. */
typedef struct tree_thread {
    target *process;
    thread_sample *thread;
} tree_thread;

/* What all readers share. */
typedef struct wait_search {
    target_list targets; /* the guarded one first */
    map targets_by_pid, threads_by_tid;
    wait_graph graph;
    map resources_by_key;
    nanos deadline; /* for scans of all processes */
} wait_search;

/* The thread that a reader is asked about. */
typedef struct waiter {
    wait_search *search;
    target *process;
    thread_sample *thread;
    long call;                 /* its system call, with a restarted one resolved; -1 if it is in none that is known */
    const uint64_t *arguments; /* of that call */
    graph_wait wait;           /* the reader sets `is_timed`; wait_add fills in the resources */
    /* For a thread that wakes all the time and gets nowhere, as at the GIL: reads a count that changes when it does get
     * somewhere, or gives -1. The reader sets `wait.progress` to that count. Otherwise the thread must not run at all.
     */
    int64_t (*progress_read)(const target *process);
} waiter;

/* Returns true if it knows this wait, and no later reader is asked. It may add no resource, as for a plain sleep. */
typedef bool wait_reader(waiter *self);

wait_reader python_gil_wait_read, python_thread_wait_read, python_semaphore_wait_read, python_descriptor_wait_read;
wait_reader python_join_wait_read, python_file_lock_read;
wait_reader vfork_wait_read, child_wait_read, signal_wait_read, stream_wait_read, poll_wait_read, connection_wait_read;
wait_reader gpu_wait_read;
wait_reader file_lock_wait_read, polled_file_lock_read, system_v_wait_read, message_queue_wait_read;
wait_reader join_wait_read, mutex_wait_read, rwlock_wait_read, libc_lock_wait_read, once_wait_read, futex_wait_read;
wait_reader spin_wait_read;

/* Asks the readers about every thread, and reports the graph. */
void wait_graph_report(target_list targets, nanos deadline);

/* Makes the thread wait for the resource that `key` stands for, which is equal for all its waiters. The first time, it
 * returns the resource for the reader to describe, valid until the next call. After that it returns NULL. */
__attribute__((format(printf, 4, 5))) resource *wait_add(waiter *self, hash key, resource_kind kind,
                                                         const char *name_format, ...);

static inline hash resource_key(const char *sort, uint64_t first, uint64_t second)
{
    return hash_number(hash_number(hash_text(HASH_START, sort), first), second);
}

/* A `tid` of 0 is any thread of the process. */
void party_add(resource *awaited, party_role role, pid_t pid, pid_t tid, bool is_sure);

/* For a thread that sleeps between its tries to lock a file. False if nobody has a lock on it. */
bool polled_lock_wait_add(waiter *self, const char *path);

/* These give NULL for what is not in the tree. */
target *search_process(const wait_search *search, pid_t pid);
const tree_thread *search_thread(const wait_search *search, pid_t tid);

/* The live thread of this process that has that id in the process's own pid namespace, or NULL. */
const thread_sample *search_own_thread(const wait_search *search, const target *process, pid_t inner_tid);

/* Whether the process numbers pids differently from us. */
bool target_is_in_other_namespace(const target *process);

bool process_runs_a_shell(pid_t pid);

/* Its `mem` file, or a negative errno. There may be few descriptors, so it is valid only until another is asked for. */
int target_memory(const target *process);

/* Reads all of `size`, or fails. It never touches a GPU's memory. */
bool target_memory_read(const target *process, uint64_t address, void *buffer, size_t size);

/* The table's entry for the key; a new one has `size` zero bytes, and lasts as long as the program. */
void *lasting_entry(map *table, uint64_t key, size_t size);

/* A string that lasts as long as the program, for `name`, `way_out` or `advice`. */
__attribute__((format(printf, 1, 2))) const char *lasting_text(const char *format, ...);

#endif

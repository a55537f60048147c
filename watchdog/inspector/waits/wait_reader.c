#include "inspector/waits/wait_reader.h"

#include "base/array.h"
#include "inspector/access/send.h"
#include "inspector/waits/interrupters.h"
#include "inspector/waits/timers.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

/* The first that knows a wait describes it, so one that knows more stands before one that knows less. */
static wait_reader *const readers[] = {
    spin_wait_read,              // spin_locks.c
    python_gil_wait_read,        // python_gil.c
    python_thread_wait_read,     // python_threads.c
    python_semaphore_wait_read,  // python_processes.c
    python_descriptor_wait_read, // python_processes.c
    python_join_wait_read,       // python_processes.c
    python_file_lock_read,       // python_processes.c
    vfork_wait_read,             // children.c
    child_wait_read,             // children.c
    signal_wait_read,            // children.c
    stream_wait_read,            // descriptor_waits.c
    poll_wait_read,              // polls.c
    connection_wait_read,        // sockets.c
    file_lock_wait_read,         // file_locks.c
    polled_file_lock_read,       // file_locks.c
    system_v_wait_read,          // system_v.c
    message_queue_wait_read,     // message_queues.c
    join_wait_read,              // pthread_locks.c
    mutex_wait_read,             // pthread_locks.c
    rwlock_wait_read,            // pthread_locks.c
    libc_lock_wait_read,         // pthread_locks.c
    once_wait_read,              // pthread_locks.c
    gpu_wait_read,               // gpu_streams.c
    futex_wait_read,             // futexes.c
};

/* In a frozen cgroup a thread seems to sleep in its last call, which may have returned or be ready to. */
static bool is_frozen(const thread_sample *thread)
{
    return strstr(thread->wchan, "do_freezer_trap") || strstr(thread->wchan, "get_signal");
}

/* After a stop, a poll goes on as restart_syscall, with its arguments still in place. So do sleeps and timed waits for
 * a futex. */
static long call_of(const thread_sample *thread)
{
    if (thread->call_result != 0 || thread->stat.state != 'S' || is_frozen(thread))
        return -1;
    if (thread->call.number != SYS_restart_syscall)
        return thread->call.number;
#ifdef SYS_poll
    if (thread->wait.kind == WAIT_POLL)
        return SYS_poll;
#endif
    return thread->wait.kind == WAIT_FUTEX ? SYS_futex : thread->wait.kind == WAIT_TIMER ? SYS_nanosleep : -1;
}

/* A program that handles one of these may be waiting for it: its handler sets the event or writes to the pipe. */
static void outside_signals_note(const waiter *self)
{
    const uint32_t requests =
        1U << (SIGHUP - 1) | 1U << (SIGUSR1 - 1) | 1U << (SIGUSR2 - 1) | 1U << (SIGTERM - 1) | 1U << (SIGIO - 1);
    if (!(self->process->second.stat.caught_signals & requests) || self->wait.tid != self->wait.pid)
        return;
    VECTOR_FOREACH (index, &self->wait.resources) {
        resource *awaited = &self->search->graph.resources.items[*index];
        bool is_own_affair = awaited->kind != RESOURCE_ROOM && awaited->parties.count > 0;
        VECTOR_FOREACH (who, &awaited->parties)
            is_own_affair &= who->role == PARTY_ABLE;
        if (is_own_affair && !*awaited->way_out)
            awaited->way_out = lasting_text("%d handles signals, and may be waiting for one", self->wait.pid);
    }
}

static waiter thread_read(wait_search *search, target *process, thread_sample *thread)
{
    waiter self = {
        .search = search,
        .process = process,
        .thread = thread,
        .call = call_of(thread),
        .arguments = thread->call.arguments,
        .wait = {.pid = process->id.pid, .tid = thread->stat.id.pid, .progress = thread->sleeps + thread->preemptions},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(readers) && thread->stat.state != 'Z' && !readers[i](&self); i++) {
    }
    outside_signals_note(&self);
    return self;
}

static bool is_still(const waiter *self)
{
    const target *process = self->process;
    if (!process->has_native_stacks)
        return false;
    if (self->progress_read)
        return self->wait.progress >= 0 && self->progress_read(process) == self->wait.progress;
    return thread_sample_still_holds(process->id.pid, self->thread);
}

/* The thread's `wait` field names the processes at the other end of a plain system call. */
static void call_parties_report(const waiter *self)
{
    thread_wait call = self->thread->wait;
    const resource *awaited = &self->search->graph.resources.items[self->wait.resources.items[0]];
    if (awaited->kind == RESOURCE_PROCESS_EXIT && call.kind == WAIT_SIGNAL)
        call.kind = WAIT_CHILD;
    bool has_parties = call.kind == WAIT_CHILD || call.kind == WAIT_PIPE_READ || call.kind == WAIT_PIPE_WRITE ||
                       call.kind == WAIT_FILE_LOCK;
    bool is_own_affair =
        !self->wait.is_timed && (call.kind == WAIT_SIGNAL || (call.kind == WAIT_FUTEX && !awaited->is_shared));
    if (!has_parties && !is_own_affair)
        return;
    json_t *pids = json_array();
    VECTOR_FOREACH (who, &awaited->parties)
        if (has_parties && party_is_alive(who) &&
            json_integer_value(json_array_get(pids, json_array_size(pids) - 1)) != who->pid)
            json_array_append_new(pids, json_integer(who->pid));
    bool is_proven = is_own_affair || (!self->wait.is_timed && !*awaited->way_out && json_array_size(pids) > 0);
    send_thread(self->wait.pid, self->wait.tid, json_pack("{so}", "wait", wait_to_json(&call, pids, is_proven)));
}

static void threads_index(wait_search *search)
{
    VECTOR_FOREACH (each, &search->targets) {
        target *process = *each;
        if (!map_put(&search->targets_by_pid, (uint64_t)process->id.pid, process))
            abort();
        for (size_t i = 0; i < process->second.thread_count; i++) {
            thread_sample *thread = &process->second.threads[i];
            tree_thread *entry = lasting_entry(&search->threads_by_tid, (uint64_t)thread->stat.id.pid, sizeof *entry);
            *entry = (tree_thread){process, thread};
        }
    }
}

void wait_graph_report(target_list targets, nanos deadline)
{
    static wait_search search;
    search = (wait_search){.targets = targets, .deadline = deadline};
    threads_index(&search);
    AUTO_VECTOR VECTOR(waiter) waiters = {0};
    VECTOR_FOREACH (process, &targets) {
        for (size_t i = 0; i < (*process)->second.thread_count; i++) {
            waiter read = thread_read(&search, *process, &(*process)->second.threads[i]);
            if (read.wait.resources.count > 0 && !vector_append(&waiters, read))
                abort();
        }
        timers_report(*process);
    }
    interrupters_report(&search, waiters.items, waiters.count);
    VECTOR_FOREACH (each, &search.graph.resources)
        if (!send_packet(json_pack("{so}", "resource", resource_to_json(each))))
            return; /* the later ones would get the wrong numbers */
    /* Last, so that a thread which is still now was so while all else was read. */
    const target *counted = NULL;
    bool has_same_threads = false;
    VECTOR_FOREACH (each, &waiters) {
        proc_stat now;
        if (each->process != counted)
            has_same_threads =
                proc_stat_refresh(each->process->id, &now) == 0 && now.threads == each->process->second.stat.threads;
        counted = each->process;
        each->wait.is_still = has_same_threads && is_still(each);
        send_packet(json_pack("{so}", "wait", graph_wait_to_json(&each->wait)));
        call_parties_report(each);
    }
}

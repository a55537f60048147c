/* glibc's joins, mutexes, rwlocks and inner locks, whose memory names the thread that is waited for. The layouts are
 * those of bits/struct_mutex.h and bits/struct_rwlock.h, and are the same on x86-64 and arm64. */
#include "inspector/waits/futexes.h"

#include "diagnosis/known_frames.h"
#include "record/json_fields.h"

#include <linux/futex.h>

typedef struct glibc_mutex {
    uint32_t lock, count;
    int32_t owner;
    uint32_t users;
    int32_t kind;
} glibc_mutex;

enum {
    LOCKED_WITH_WAITERS = 2,
    MUTEX_TYPE_MASK = 0x7f, /* 0 for a plain one, which checks no owner */
    MUTEX_ROBUST_OR_INHERITING = 0x30,
    MUTEX_KIND_LIMIT = 0x400,
    RWLOCK_WRITER_OFFSET = 24,
};

/* musl lays its locks out differently. */
static bool uses_glibc(const waiter *self)
{
    const call_stack *stack = self->thread->native_stack;
    return !stack || stack->count == 0 || !strstr(path_last_part(stack->frames[0].module), "musl");
}

/* The kernel clears the word when the thread ends, and glibc does not call it private. */
bool join_wait_read(waiter *self)
{
    futex_call call;
    if (!futex_call_of(self, &call) || call.has_private_flag || call.shared_memory || call.command == FUTEX_LOCK_PI)
        return false;
    bool may_be_join = call.expected > LOCKED_WITH_WAITERS || waiter_is_in_libc_function(self, "join");
    const thread_sample *other =
        may_be_join ? search_own_thread(self->search, self->process, (pid_t)call.expected) : NULL;
    /* A counter, such as a std::latch's, can equal a thread's id by chance. Only libc's own frames rule that out. */
    const call_stack *stack = self->thread->native_stack;
    bool has_frame = waiter_is_in_libc_function(self, "join");
    if (!other || other == self->thread || !uses_glibc(self) || (!has_frame && *waiter_libc_function(self)))
        return false;
    bool is_sure = stack && stack->count > 0 && stack->frames[0].meaning & FRAME_OF_LIBC;
    FRAME_FOREACH (each, stack) /* a static program's libc is told only by its names */
        is_sure |= strstr(each->function, "pthread_clockjoin") != NULL;
    pid_t tid = other->stat.id.pid;
    self->wait.is_timed = call.is_timed;
    resource *awaited =
        wait_add(self, resource_key("thread exit", (uint64_t)tid, 0), RESOURCE_THREAD_EXIT, "thread %d to end", tid);
    if (awaited)
        party_add(awaited, PARTY_HOLDER, self->wait.pid, tid, is_sure);
    if (awaited && !is_sure)
        memory_sharers_add(self, awaited, NULL);
    return true;
}

static void other_process_owner_add(waiter *self, resource *awaited, pid_t tid, bool is_sure)
{
    const tree_thread *known = search_thread(self->search, tid);
    proc_stat owner;
    if (known && known->thread->stat.state != 'Z')
        party_add(awaited, PARTY_HOLDER, known->process->id.pid, tid, is_sure);
    else if (!known && proc_stat_read(tid, &owner) == 0 && owner.state != 'Z')
        party_add(awaited, PARTY_HOLDER, tid, 0, is_sure);
    else
        party_add(awaited, PARTY_ENDED, tid, 0, is_sure);
}

void lock_owner_add(waiter *self, resource *awaited, const mapping *range, pid_t inner_tid, bool is_sure)
{
    const proc_stat *process = &self->process->second.stat;
    const thread_sample *own = search_own_thread(self->search, self->process, inner_tid);
    const tree_thread *stranger = search_thread(self->search, inner_tid);
    /* Ids go up, so one below the process's own is from before its fork. */
    bool is_older =
        inner_tid < self->process->second.threads[0].inner_tid || (stranger && stranger->process != self->process);
    if (own)
        party_add(awaited, PARTY_HOLDER, self->wait.pid, own->stat.id.pid, is_sure);
    else if (range && !target_is_in_other_namespace(self->process))
        other_process_owner_add(self, awaited, inner_tid, is_sure);
    else if (!range && process->forked && is_older)
        party_add(awaited, PARTY_NOT_FORKED, process->ppid, 0, is_sure);
    else if (!range)
        party_add(awaited, PARTY_ENDED, self->wait.pid, inner_tid, is_sure);
    /* With no live owner, anyone may still reset it. */
    if (!is_sure || !resource_party(awaited, PARTY_HOLDER))
        memory_sharers_add(self, awaited, range);
}

static const frame *interrupted_frame(const waiter *self)
{
    FRAME_FOREACH (each, self->thread->native_stack)
        if (each->is_interrupted)
            return each;
    return NULL;
}

bool mutex_wait_read(waiter *self)
{
    futex_call call;
    glibc_mutex mutex;
    if (!futex_call_of(self, &call) || !target_memory_read(self->process, call.address, &mutex, sizeof mutex) ||
        mutex.kind < 0 || mutex.kind >= MUTEX_KIND_LIMIT || mutex.owner <= 0 || !uses_glibc(self))
        return false;
    /* A robust or a priority-inheriting one has its owner's id in the word too. libc's inner locks look like a plain
     * one, so that needs its frame, or else an owner that is really there. */
    bool repeats_owner =
        (mutex.lock & FUTEX_TID_MASK) == (uint32_t)mutex.owner && mutex.kind & MUTEX_ROBUST_OR_INHERITING;
    bool has_frame = waiter_is_in_libc_function(self, "mutex_") || waiter_is_in_libc_function(self, "mtx_");
    bool looks_so =
        mutex.users > 0 && mutex.count < 1U << 16 && search_own_thread(self->search, self->process, mutex.owner);
    if (!repeats_owner && !(call.expected == LOCKED_WITH_WAITERS && (has_frame || looks_so)))
        return false;
    resource *awaited = futex_wait_add(self, &call, RESOURCE_LOCK, "a mutex");
    if (awaited)
        lock_owner_add(self, awaited, call.shared_memory, mutex.owner, repeats_owner || has_frame);
    /* Programs do use a plain mutex as a signal: its owner locks it again, and another thread unlocks it. */
    awaited = &self->search->graph.resources.items[self->wait.resources.items[0]];
    if (mutex.owner == self->thread->inner_tid && !(mutex.kind & MUTEX_TYPE_MASK) && !interrupted_frame(self))
        memory_sharers_add(self, awaited, call.shared_memory);
    return true;
}

/* It sleeps on the word at offset 8 or 12 of a lock that is aligned to 8. Readers leave no id. */
bool rwlock_wait_read(waiter *self)
{
    futex_call call;
    if (!futex_call_of(self, &call) || !waiter_is_in_libc_function(self, "rwlock_") || !uses_glibc(self))
        return false;
    call.address = call.address / 8 * 8 - 8;
    int32_t writer = 0;
    target_memory_read(self->process, call.address + RWLOCK_WRITER_OFFSET, &writer, sizeof writer);
    resource *awaited = futex_wait_add(self, &call, RESOURCE_LOCK,
                                       writer > 0 ? "a read-write lock" : "a read-write lock that readers hold");
    if (awaited && writer > 0)
        lock_owner_add(self, awaited, call.shared_memory, writer, true);
    if (!awaited || writer > 0)
        return true;
    memory_sharers_add(self, awaited, call.shared_memory);
    if (!call.shared_memory && waiter_is_alone_after_fork(self) && waiter_parent_has_threads(self))
        party_add(awaited, PARTY_NOT_FORKED, self->process->second.stat.ppid, 0, false);
    else if (!call.shared_memory)
        awaited->advice = "release a read lock before you ask for the write lock, and do not take a read lock twice: a "
                          "waiting writer can block the second";
    return true;
}

/* The function that waits has no symbol in a stripped libc. Of the word's two low bits, the first says "in progress".
 */
static bool is_in_pthread_once(const waiter *self, const futex_call *call)
{
    const call_stack *stack = self->thread->native_stack;
    const char *function = waiter_libc_function(self);
    return stack && stack->count > 0 && stack->frames[0].meaning & FRAME_OF_LIBC && uses_glibc(self) &&
           call->command == FUTEX_WAIT && call->has_private_flag && !call->is_timed && (call->expected & 3) == 1 &&
           (!*function || strstr(function, "once"));
}

static bool is_in_static_guard(const waiter *self)
{
    const call_stack *stack = self->thread->native_stack;
    return stack && stack->count > 1 && strcmp(stack->frames[1].function, "__cxa_guard_acquire") == 0;
}

/* Code that is to run once is guarded by a lock that names no owner. */
bool once_wait_read(waiter *self)
{
    futex_call call;
    if (!futex_call_of(self, &call) || !(is_in_static_guard(self) || is_in_pthread_once(self, &call)))
        return false;
    resource *awaited = futex_wait_add(self, &call, RESOURCE_LOCK,
                                       is_in_static_guard(self) ? "the initializer of a static variable to return"
                                                                : "the function of a pthread_once to return");
    if (!awaited)
        return true;
    memory_sharers_add(self, awaited, call.shared_memory);
    if (is_in_static_guard(self) && waiter_is_alone_after_fork(self))
        party_add(awaited, PARTY_NOT_FORKED, self->process->second.stat.ppid, 0, false);
    else
        awaited->advice = "code that runs once must not lead back to itself, or wait for a thread that needs it";
    return true;
}

/* A stream's lock is followed by a count and its owner's pthread_t. That lies at the top of the owner's stack, for
 * every thread but the main one. */
static const thread_sample *stream_lock_owner(const waiter *self, const futex_call *call)
{
    struct {
        uint32_t lock, count;
        uint64_t owner;
    } stream_lock;
    const target *process = self->process;
    bool is_read =
        target_memory_read(process, call->address, &stream_lock, sizeof stream_lock) && stream_lock.count < 1U << 16;
    const mapping *stack = is_read ? maps_find(&process->space, stream_lock.owner) : NULL;
    for (size_t i = 1; stack && i < process->second.thread_count; i++) {
        const thread_sample *thread = &process->second.threads[i];
        if (thread != self->thread && thread->call_result == 0 && thread->call.sp >= stack->start &&
            thread->call.sp < stream_lock.owner)
            return thread;
    }
    return NULL;
}

bool libc_lock_wait_read(waiter *self)
{
    futex_call call;
    const char *function = waiter_libc_function(self);
    if (!futex_call_of(self, &call) || call.expected != LOCKED_WITH_WAITERS || !*function || !uses_glibc(self) ||
        strcmp(function, "syscall") == 0 || strstr(function, "barrier_") ||
        (strstr(function, "cond_") && call.command != FUTEX_WAIT))
        return false;
    bool is_mutex = strstr(function, "mutex_") || strstr(function, "cond_");
    const char *name = is_mutex ? "a mutex"
                       : text_starts_with(function, "lll_")
                           ? "a lock inside libc"
                           : lasting_text("a lock inside libc's %.40s",
                                          function + (text_starts_with(function, "IO_") ? strlen("IO_") : 0));
    resource *awaited = futex_wait_add(self, &call, RESOURCE_LOCK, name);
    if (!awaited)
        return true;
    const frame *interrupted = interrupted_frame(self);
    const thread_sample *owner = is_mutex ? NULL : stream_lock_owner(self, &call);
    if (owner)
        party_add(awaited, PARTY_HOLDER, self->wait.pid, owner->stat.id.pid, false);
    else if (interrupted && interrupted->meaning & FRAME_OF_LIBC)
        party_add(awaited, PARTY_HOLDER, self->wait.pid, self->wait.tid, false);
    else if (waiter_is_alone_after_fork(self) && !call.shared_memory)
        party_add(awaited, PARTY_NOT_FORKED, self->process->second.stat.ppid, 0, false);
    memory_sharers_add(self, awaited, call.shared_memory);
    return true;
}

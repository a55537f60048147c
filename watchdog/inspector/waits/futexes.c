/* Futexes that name no owner: semaphores, conditions, barriers, and those of other libraries. */
#include "inspector/waits/futexes.h"

#include "diagnosis/known_frames.h"
#include "inspector/waits/python_waits.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

#define GOMP_LOCKED_WITH_WAITERS UINT32_MAX

bool futex_call_of(const waiter *self, futex_call *ret_call)
{
    const int lock_pi2 = 13; /* older headers lack it */
    int operation = (int)self->arguments[1], command = operation & FUTEX_CMD_MASK;
    const mapping *range = self->call == SYS_futex && self->process->has_maps
                               ? maps_find(&self->process->space, self->arguments[0])
                               : NULL;
    if (!range ||
        (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET && command != FUTEX_LOCK_PI && command != lock_pi2))
        return false;
    *ret_call = (futex_call){
        .address = self->arguments[0],
        .expected = (uint32_t)self->arguments[2],
        .command = command,
        .is_timed = self->arguments[3] != 0,
        .has_private_flag = operation & FUTEX_PRIVATE_FLAG,
        .shared_memory = range->shared && !(operation & FUTEX_PRIVATE_FLAG) ? range : NULL,
    };
    return true;
}

hash memory_word_key(const target *process, const mapping *range, uint64_t address)
{
    return range ? hash_number(resource_key("shared word", range->device, range->inode),
                               address - range->start + range->offset)
                 : resource_key("private word", (uint64_t)process->id.pid, address);
}

resource *futex_wait_add(waiter *self, const futex_call *call, resource_kind kind, const char *name)
{
    self->wait.is_timed = call->is_timed;
    resource *awaited = wait_add(self, memory_word_key(self->process, call->shared_memory, call->address), kind, "%s%s",
                                 name, call->shared_memory ? " in shared memory" : "");
    if (awaited)
        awaited->is_shared = call->shared_memory != NULL;
    return awaited;
}

bool waiter_is_alone_after_fork(const waiter *self)
{
    return self->process->second.stat.forked && self->process->second.stat.threads == 1;
}

static bool is_in_libc(const frame *place)
{
    return place->meaning & FRAME_OF_LIBC && !place->is_interrupted;
}

const char *waiter_libc_function(const waiter *self)
{
    const call_stack *stack = self->thread->native_stack;
    const char *name = "";
    for (size_t i = 0; stack && i < stack->count && is_in_libc(&stack->frames[i]); i++)
        name = *stack->frames[i].function ? stack->frames[i].function : name;
    return name + strspn(name, "_");
}

bool waiter_is_in_libc_function(const waiter *self, const char *name_part)
{
    const call_stack *stack = self->thread->native_stack;
    for (size_t i = 0; stack && i < stack->count && is_in_libc(&stack->frames[i]); i++)
        if (strstr(stack->frames[i].function, name_part))
            return true;
    return false;
}

/* sem_wait leaves no frame of its own. A sem_t is its value, its count of waiters, and 0 or 128 for private or shared.
 */
static bool is_semaphore(const waiter *self, const futex_call *call)
{
    uint32_t words[3];
    return call->expected == 0 && call->command == FUTEX_WAIT_BITSET &&
           target_memory_read(self->process, call->address, words, sizeof words) && words[0] == 0 && words[1] > 0 &&
           words[1] < 1U << 20 && words[2] == (call->has_private_flag ? 0U : FUTEX_PRIVATE_FLAG);
}

/* Its parent's other threads, which made the condition or the pool, are the ones that it lacks. */
bool waiter_parent_has_threads(const waiter *self)
{
    proc_stat parent;
    return proc_stat_read(self->process->second.stat.ppid, &parent) == 0 && parent.threads > 1;
}

/* A fork copies a semaphore in private memory, so the parent's post never reaches the child. */
static bool was_posted_in_parent(const waiter *self, const futex_call *call)
{
    const target *parent = search_process(self->search, self->process->second.stat.ppid);
    uint32_t value = 0;
    return parent && parent->has_maps && target_memory_read(parent, call->address, &value, sizeof value) && value > 0;
}

/* Python's own locks are semaphores. Those that its threading module waits on may be signals. */
static bool is_lock_of_interpreter(const waiter *self)
{
    const call_stack *native = self->thread->native_stack, *python = self->thread->python_stack;
    if (!target_python(self->process) || !python || python->count == 0 || python->frames[0].meaning & FRAME_OF_RUNTIME)
        return false;
    FRAME_FOREACH (each, native)
        if (!is_in_libc(each))
            return strncmp(each->function, "PyThread_acquire_lock", strlen("PyThread_acquire_lock")) == 0;
    return false;
}

bool futex_wait_read(waiter *self)
{
    futex_call call;
    if (!futex_call_of(self, &call))
        return false;
    const call_stack *stack = self->thread->native_stack;
    bool is_of_pool = stack && stack->meaning & FRAME_OF_THREAD_POOL;
    bool is_openmp_lock = is_of_pool && call.expected == GOMP_LOCKED_WITH_WAITERS;
    resource_kind kind = RESOURCE_CONDITION;
    const char *name = is_of_pool ? "the threads of an OpenMP pool" : "a futex";
    if (waiter_is_in_libc_function(self, "cond_") || waiter_is_in_libc_function(self, "cnd_")) {
        name = "a condition variable";
    } else if (waiter_is_in_libc_function(self, "barrier_")) {
        name = "a barrier";
    } else if (is_openmp_lock) {
        kind = RESOURCE_LOCK;
        name = "an OpenMP lock or critical section";
    } else if (is_lock_of_interpreter(self)) {
        kind = RESOURCE_LOCK;
        name = "a lock inside a Python object, such as a file";
    } else if (is_semaphore(self, &call)) {
        kind = RESOURCE_SEMAPHORE;
        name = "a semaphore";
    }
    resource *awaited = futex_wait_add(self, &call, kind, name);
    if (!awaited)
        return true;
    if (waiter_is_alone_after_fork(self) && !call.shared_memory && !call.is_timed &&
        (is_of_pool || waiter_parent_has_threads(self) ||
         (kind == RESOURCE_SEMAPHORE && was_posted_in_parent(self, &call))))
        party_add(awaited, PARTY_NOT_FORKED, self->process->second.stat.ppid, 0, false);
    if (is_openmp_lock)
        awaited->advice = "release each OpenMP lock on every path, and do not take one again while you hold it";
    awaited->is_routine = is_of_pool && !is_openmp_lock && self->wait.tid != self->wait.pid;
    memory_sharers_add(self, awaited, call.shared_memory);
    return true;
}

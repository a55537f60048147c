#include "inspector/python/waits.h"

#include "inspector/python/dicts.h"
#include "inspector/python/known_calls.h"
#include "inspector/python/pools.h"
#include "inspector/python/semaphores.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    /* Of ThreadHandle in Modules/_threadmodule.c, from 3.13 on. A join parks on one of its bytes. */
    THREAD_HANDLE_SIZE = 72,
};

typedef struct reading {
    python_process *process;
    python_runtime *python;
    lock_holders holders;
    map threads_by_exit; /* by the address that a join of them waits for */
    int64_t reserve;     /* of the budget of reads */
} reading;

/* Looking through all threads for each of thousands of waiters would leave nothing for the rest. */
static bool may_search(const reading *all)
{
    return all->python->memory.budget > all->reserve;
}

__attribute__((format(printf, 3, 4))) static void wait_set(python_wait *wait, python_wait_kind kind, const char *format,
                                                           ...)
{
    wait->kind = kind;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(wait->name, sizeof wait->name, format, arguments);
    va_end(arguments);
}

/* Up to 3.12 a thread holds a lock for as long as it lives. Both that and a handle start with the pointer. */
static void exits_index(reading *all)
{
    int minor = all->python->layout.minor;
    const char *attribute = minor <= 12 ? "_tstate_lock" : minor == 13 ? "_handle" : "_os_thread_handle";
    VECTOR_FOREACH (thread, &all->process->threads) {
        uint64_t address = object_word(all->python, attribute_get(all->python, thread->object, attribute), 0);
        if (address && thread->tid)
            map_put(&all->threads_by_exit, address, thread);
    }
}

static bool join_read(reading *all, python_thread *thread)
{
    python_wait *wait = &thread->wait;
    uint64_t parked =
        frame_is(thread->stack.frames.items, "threading.py", NULL) ? parked_address(all->python, wait->futex) : 0;
    const python_thread *joined = NULL;
    for (uint64_t back = 0; parked && !joined && back < (all->python->layout.minor >= 13 ? THREAD_HANDLE_SIZE : 1);
         back++)
        joined = map_get(&all->threads_by_exit, parked - back);
    if (!joined)
        return false;
    wait_set(wait, PYTHON_WAIT_THREAD, "thread \"%s\" to end", joined->name.text);
    wait->object = joined->state;
    vector_append(&wait->actors, (python_actor){.tid = joined->tid, .is_sure = true});
    return true;
}

/* An owner of 0 has the lock, but has yet to say so. */
static void owner_set(reading *all, python_wait *wait, uint64_t ident)
{
    python_actor owner = lock_holder_in(&all->holders, wait->object, python_tid_of_ident(all->process, ident));
    owner.is_sure = true;
    if (owner.tid)
        vector_append(&wait->actors, owner);
    wait->actor_is_gone = ident && !owner.tid && all->process->complete;
}

static bool import_lock_read(reading *all, python_thread *thread)
{
    python_runtime *python = all->python;
    const python_frame *frame = thread->stack.frames.items;
    python_object lock =
        frame_matches(frame, "*importlib?_bootstrap*", "acquire") ? frame_local(python, frame, "self") : 0;
    if (!lock || attribute_get(python, lock, "wakeup") != thread->awaited_lock)
        return false;
    python_wait *wait = &thread->wait;
    wait_set(wait, PYTHON_WAIT_OWNED_LOCK, "the import lock of module %s",
             str_name(python, attribute_get(python, lock, "name")).text);
    wait->advice =
        "do not wait for a thread, and do not fork, while a module is being imported; do that work in a function";
    owner_set(all, wait, (uint64_t)int_or(python, attribute_get(python, lock, "owner"), 0));
    return true;
}

static void lock_name_set(reading *all, const python_thread *thread, const found_call *found, python_wait *wait,
                          python_wait_kind kind, const char *class_name)
{
    python_name variable = {""};
    if (found->caller == thread->stack.frames.items)
        variable = lock_variable(all->python, found->caller, thread->awaited_lock);
    if (found->call && !(found->call->traits & CALL_IS_IDLE))
        wait_set(wait, kind, "the lock of %s", found->call->subject);
    else if (*variable.text)
        wait_set(wait, kind, "the %s \"%s\"", class_name, variable.text);
    else
        wait_set(wait, kind, "a %s", class_name);
}

/* A child of multiprocessing has its parent's frames, but never returns to them. */
static bool is_from_before_fork(const reading *all, const python_actor *holder)
{
    const python_thread *thread = python_thread_by_tid(all->process, holder->tid);
    const python_frame *launch = thread ? stack_find(&thread->stack, "popen_fork.py", "_launch") : NULL;
    return launch && launch > thread->stack.frames.items && holder->frame > launch - thread->stack.frames.items;
}

static void plain_lock_read(reading *all, python_thread *thread, const found_call *found)
{
    python_wait *wait = &thread->wait;
    lock_name_set(all, thread, found, wait, PYTHON_WAIT_LOCK, "threading.Lock");
    if (!may_search(all) && !map_get(&all->holders.by_lock, wait->object))
        return;
    python_actors holders = lock_holders_guess(all->process, &all->holders, wait->object);
    wait->actor_is_gone = holders.count == 0 || (holders.count == 1 && is_from_before_fork(all, holders.items));
    if (holders.count == 1 && !wait->actor_is_gone)
        vector_append(&wait->actors, holders.items[0]);
}

/* What the call waits for when that is not one of its locks. */
static void awaited_name_set(const python_thread *thread, const found_call *found, python_wait *wait,
                             python_wait_kind kind)
{
    const known_call *call = found->call;
    bool is_feeder = strcmp(found->frame->code->name, "_feed") == 0;
    bool sends = stack_find(&thread->stack, "connection.py", "_send") != NULL;
    if (is_feeder && !sends) {
        wait_set(wait, kind, "an item to send into %s", call->subject);
        wait->is_routine = true;
        return;
    }
    wait_set(wait, kind, "%s%s", call->awaited ? call->awaited : sends ? "room in " : "a task from ", call->subject);
    wait->is_routine = found->traits & CALL_IS_IDLE && !sends;
    wait->advice = call->advice;
}

static void condition_read(reading *all, python_thread *thread, const found_call *found)
{
    python_wait *wait = &thread->wait;
    if (!found->call) {
        wait_set(wait, PYTHON_WAIT_CONDITION, "an item from a queue.SimpleQueue");
        return;
    }
    awaited_name_set(thread, found, wait, PYTHON_WAIT_CONDITION);
    /* Each waiter of a condition sleeps on a lock of its own. */
    if (lock_type_of(all->python, wait->object) != SIMPLE_QUEUE)
        wait->object = frame_local(all->python, thread->stack.frames.items, "self");
    if (may_search(all))
        result_source_find(all->process, found, thread);
    if (thread->loop && !wait->advice)
        wait->advice = "this call blocks the thread's asyncio loop, so no task can end the wait; use await instead";
}

/* Which of a queue's two locks it is, or NULL. */
static const char *queue_lock_name(python_runtime *python, const python_thread *thread)
{
    for (size_t i = 0; i < thread->stack.frames.count && i < 2; i++) {
        const python_frame *frame = &thread->stack.frames.items[i];
        if (frame_is(frame, "queues.py", "get"))
            return "read lock";
        if (frame_is(frame, "queues.py", "_feed") ||
            lock_inside(python, attribute_get(python, frame_local(python, frame, "self"), "_wlock")) ==
                thread->awaited_lock)
            return "write lock";
    }
    return NULL;
}

static bool condition_part_is(python_runtime *python, const python_thread *thread, const char *attribute)
{
    python_object condition = frame_local(python, thread->stack.frames.items, "self");
    return lock_inside(python, attribute_get(python, condition, attribute)) == thread->awaited_lock;
}

/* One that has woken and waits for the condition's lock has been counted. */
static uint64_t sleep_semaphore_read(python_runtime *python, const python_thread *thread)
{
    const python_frame *frame = thread->stack.frames.items;
    if (thread->stack.frames.count == 0 || !frame_is(frame, "synchronize.py", "wait") ||
        (thread->awaited_lock && !condition_part_is(python, thread, "_wait_semaphore")))
        return 0;
    return semaphore_address(python, attribute_get(python, frame_local(python, frame, "self"), "_wait_semaphore"));
}

static void shared_semaphore_read(reading *all, python_thread *thread, const found_call *found)
{
    python_runtime *python = all->python;
    python_wait *wait = &thread->wait;
    const char *subject = found->call ? found->call->subject : "a multiprocessing.Condition";
    const char *queue_lock = found->call ? queue_lock_name(python, thread) : NULL;
    bool is_room =
        found->call && strcmp(found->frame->code->name, "put") == 0 && condition_part_is(python, thread, "_sem");
    wait->is_signal = is_room || condition_part_is(python, thread, "_wait_semaphore");
    wait->is_lock = !wait->is_signal && semaphore_read(all->process, &all->holders, thread->awaited_lock).is_lock;
    if (condition_part_is(python, thread, "_woken_count")) {
        python_object condition = frame_local(python, thread->stack.frames.items, "self");
        wait->sleepers_semaphore = semaphore_address(python, attribute_get(python, condition, "_wait_semaphore"));
        wait->is_signal = true;
        wait->advice = "a process that is killed while it waits there blocks all others, also those with a timeout; do "
                       "not kill one that may be waiting";
        wait_set(wait, PYTHON_WAIT_SEMAPHORE, "a waiter of %s to wake up", subject);
    } else if (wait->is_signal && found->call) {
        awaited_name_set(thread, found, wait, PYTHON_WAIT_SEMAPHORE);
    } else if (found->call) {
        wait_set(wait, PYTHON_WAIT_SEMAPHORE, "the %s of %s", queue_lock ? queue_lock : "lock", subject);
        wait->is_routine = queue_lock && *queue_lock == 'r';
    } else {
        /* The word after `max_value` is 0 in a recursive one. */
        bool is_recursive = (uint32_t)object_word(python, thread->awaited_lock, 3) == 0;
        wait_set(wait, PYTHON_WAIT_SEMAPHORE, "a multiprocessing.%s",
                 wait->is_signal  ? "Condition"
                 : !wait->is_lock ? "Semaphore"
                 : is_recursive   ? "RLock"
                                  : "Lock");
    }
}

/* Its selector then watches only the socket through which other threads wake it. */
static bool idle_loop_read(reading *all, python_thread *thread)
{
    python_runtime *python = all->python;
    const python_frame *frames = thread->stack.frames.items;
    if (!thread->loop || thread->stack.frames.count < 2 || !frame_is(&frames[0], "selectors.py", "select") ||
        !frame_is(&frames[1], "asyncio/base_events.py", "_run_once") ||
        dict_length(python, attribute_get(python, thread->loop, "_selector._fd_to_key")) != 1 ||
        dict_length(python, attribute_get(python, thread->loop, "_signal_handlers")) > 0)
        return false;
    if (!object_is(python, frame_local(python, &frames[1], "timeout"), "NoneType")) {
        wait_set(&thread->wait, PYTHON_WAIT_DESCRIPTOR, "the next timer of its asyncio loop");
        return true;
    }
    wait_set(&thread->wait, PYTHON_WAIT_IDLE_LOOP, "work for an asyncio loop that has nothing scheduled");
    thread->wait.object = thread->loop;
    thread->wait.advice =
        "each task awaits something that only another task could finish; look at where the tasks are parked";
    return true;
}

static bool process_join_read(reading *all, python_thread *thread)
{
    const python_frame *frames = thread->stack.frames.items;
    if (thread->stack.frames.count < 3 || !frame_is(&frames[0], "selectors.py", "select") ||
        !(frame_is(&frames[2], "popen_fork.py", "wait") || frame_is(&frames[2], "popen_forkserver.py", "poll")))
        return false;
    python_object pid = attribute_get(all->python, frame_local(all->python, &frames[2], "self"), "pid");
    thread->wait.object = (uint64_t)int_or(all->python, pid, 0);
    thread->wait.is_timed = !object_is(all->python, frame_local(all->python, &frames[0], "timeout"), "NoneType");
    wait_set(&thread->wait, PYTHON_WAIT_PROCESS, "a process to exit");
    return true;
}

/* It closes the file between its tries, so the kernel shows nothing. */
static bool file_lock_read(reading *all, python_thread *thread)
{
    const python_frame *frame = thread->stack.frames.items;
    char path[PATH_MAX];
    if (!frame_matches(frame, "*/filelock/*", NULL) ||
        !str_read(all->python, frame_local(all->python, frame, "lock_filename"), path, sizeof path) ||
        !(thread->wait.lock_file = strdup(path)))
        return false;
    wait_set(&thread->wait, PYTHON_WAIT_FILE_LOCK, "a file lock");
    return true;
}

static void wait_read(reading *all, python_thread *thread)
{
    python_runtime *python = all->python;
    python_wait *wait = &thread->wait;
    wait->object = thread->awaited_lock;
    if (wait->futex ? join_read(all, thread) || (wait->object && import_lock_read(all, thread))
                    : idle_loop_read(all, thread) || process_join_read(all, thread) || file_lock_read(all, thread))
        return;
    found_call found = known_call_find(python, &thread->stack);
    const python_frame *innermost = thread->stack.frames.items;
    switch (lock_type_of(python, wait->object)) {
    case PLAIN_LOCK:
        if (found.call && frame_is(innermost, "threading.py", "wait"))
            condition_read(all, thread, &found);
        else if (!frame_is(innermost, "threading.py", "_wait_for_tstate_lock") &&
                 !frame_is(innermost, "threading.py", "_shutdown"))
            plain_lock_read(all, thread, &found);
        break;
    case RECURSIVE_LOCK:
        lock_name_set(all, thread, &found, wait, PYTHON_WAIT_OWNED_LOCK, "threading.RLock");
        owner_set(all, wait, object_word(python, wait->object, 1));
        break;
    case SIMPLE_QUEUE:
        condition_read(all, thread, &found);
        break;
    case SHARED_SEMAPHORE:
        shared_semaphore_read(all, thread, &found);
        break;
    case NOT_A_LOCK:
        if (!wait->futex && found.call &&
            (frame_is(innermost, "connection.py", NULL) || frame_is(innermost, "selectors.py", NULL)))
            awaited_name_set(thread, &found, wait, PYTHON_WAIT_DESCRIPTOR);
        break;
    }
}

/* The kernel shows no alarm that is armed. A Timer's function is on no stack until it is due. */
static void signal_sources_note(python_process *process)
{
    for (size_t i = 0; i < process->codes.by_address.capacity; i++) {
        const python_code *code = process->codes.by_address.slots[i].value;
        process->names_alarm |= code && (code->names | code->inner_names) & NAMES_ALARM;
        process->may_signal_itself |= code && code->names & NAMES_KILL;
    }
    VECTOR_FOREACH (thread, &process->threads) {
        thread->is_timer = object_is_instance(&process->runtime, thread->object, "Timer");
        process->may_signal_itself |= thread->is_timer;
    }
}

void python_waits_read(python_process *process, size_t mapped_semaphores)
{
    python_runtime *python = &process->runtime;
    reading all = {.process = process, .python = python, .holders = lock_holders_read(process)};
    all.reserve = python->memory.budget / 4 * 3;
    exits_index(&all);
    VECTOR_FOREACH (thread, &process->threads) {
        thread->awaited_lock = lock_awaited(python, thread);
        thread->job = worker_job_read(python, thread);
        thread->sleeps_on = sleep_semaphore_read(python, thread);
    }
    VECTOR_FOREACH (thread, &process->threads)
        if (thread->stack.frames.count > 0 && python->memory.budget > 0)
            wait_read(&all, thread);
    semaphores_find(process, &all.holders, mapped_semaphores);
    signal_sources_note(process);
    lock_holders_free(&all.holders);
    map_free(&all.threads_by_exit);

    /* Once the budget is spent everything reads as 0, which would say that nobody holds anything. */
    process->waits_are_known = python->memory.budget > 0;
}

#include "inspector/waits/interrupters.h"

#include "diagnosis/known_frames.h"
#include "inspector/access/send.h"
#include "inspector/waits/program_calls.h"
#include "inspector/waits/python_waits.h"
#include "record/json_fields.h"

#include <signal.h>
#include <sys/syscall.h>

enum {
    MAX_WRAPPERS = 16
};

static unsigned python_calls(const target *process, const thread_sample *sampled)
{
    const python_thread *thread = python_thread_by_tid(target_python(process), sampled->stat.id.pid);
    if (!thread)
        return sampled->python_stack ? CALLS_KILL : 0;
    unsigned names = thread->is_timer ? NAMES_KILL : 0;
    VECTOR_FOREACH (each, &thread->stack.frames)
        names |= each->code->names;
    /* It may yet call any function of a file that it is in. */
    const map *codes = &process->python->codes.by_address;
    for (size_t i = 0; i < codes->capacity; i++) {
        const python_code *code = codes->slots[i].value;
        if (code && code->inner_names & (NAMES_KILL | NAMES_EXIT | NAMES_PROGRAM))
            VECTOR_FOREACH (each, &thread->stack.frames)
                names |= strcmp(each->code->file, code->file) == 0 ? code->inner_names & ~(unsigned)NAMES_RUN : 0;
    }
    /* The program that it starts may be `kill`. */
    return (names & (NAMES_KILL | NAMES_PROGRAM | NAMES_RUN) ? CALLS_KILL : 0) | (names & NAMES_EXIT ? CALLS_EXIT : 0);
}

static bool is_of_python(const frame *place)
{
    const char *name = path_last_part(place->module);
    return text_starts_with(name, "python") || text_starts_with(name, "libpython");
}

static unsigned native_calls(const target *process, const thread_sample *thread)
{
    const call_stack *stack = thread->native_stack;
    if (!stack || stack->count == 0)
        return thread->python_stack ? 0 : CALLS_KILL;
    /* The only thread that the interpreter starts for itself is faulthandler's, which may end the process. */
    const frame *start = stack_thread_start(stack);
    if (start && is_of_python(start) && !thread->python_stack)
        return CALLS_EXIT;
    /* In a program that is installed, such as a shell, all is up to the script. */
    const char *program = process->space.count ? process->space.mappings[0].path : "";
    unsigned calls = 0;
    FRAME_FOREACH (each, stack)
        if (*each->module == '/' && !(each->meaning & (FRAME_OF_RUNTIME | FRAME_OF_PACKAGE)) &&
            (!file_is_installed(each->module) || strcmp(each->module, program) == 0))
            calls |= function_calls(process, each->module, strtoull(each->offset, NULL, 16));
    return calls;
}

static bool may_interrupt(const target *guarded, const target *process, const thread_sample *thread)
{
    const uint32_t of_cpu_time = 1U << (SIGVTALRM - 1) | 1U << (SIGPROF - 1) | 1U << (SIGXCPU - 1);
    uint32_t caught = guarded->second.stat.caught_signals;
    if (!process->has_maps)
        return true;
    unsigned calls = python_calls(process, thread) | native_calls(process, thread);
    if (process != guarded)
        return calls & CALLS_KILL || caught & 1U << (SIGCHLD - 1);
    /* If it only took an awaited mutex as usual, it would soon be stuck too, and then it no longer counts. */
    bool unlocks_for_others =
        calls & CALLS_UNLOCK && !(calls & CALLS_TRYLOCK) && (!(calls & CALLS_LOCK) || calls & USES_AWAITED_LOCK);
    return calls & (CALLS_KILL | CALLS_EXIT) || unlocks_for_others || caught & of_cpu_time;
}

/* In every other deadlock, any thread that goes on counts against the proof. */
static bool has_owned_lock(const wait_search *search, const target *guarded)
{
    VECTOR_FOREACH (awaited, &search->graph.resources)
        VECTOR_FOREACH (who, &awaited->parties)
            if (who->is_sure && (!party_is_alive(who) || (who->pid == guarded->id.pid && who->tid)))
                return true;
    return false;
}

/* Whether the target at that index only waits for the next one to exit, and all later ones are below that. */
static bool is_wrapper(const wait_search *search, size_t index, const waiter *its_waiter)
{
    const target *process = search->targets.items[index];
    if (its_waiter->process != process || process->second.stat.threads != 1 || its_waiter->wait.resources.count != 1 ||
        index + 1 == search->targets.count)
        return false;
    const target *child = search->targets.items[index + 1];
    const resource *awaited = &search->graph.resources.items[its_waiter->wait.resources.items[0]];
    if (awaited->kind != RESOURCE_PROCESS_EXIT || *awaited->way_out || awaited->parties.count != 1 ||
        awaited->parties.items[0].pid != child->id.pid || child->second.stat.ppid != process->id.pid)
        return false;
    for (size_t later = index + 2; later < search->targets.count; later++) {
        const target *parent = search_process(search, search->targets.items[later]->second.stat.ppid);
        if (!parent || parent == process)
            return false;
    }
    return true;
}

static bool waits_for_lock(const wait_search *search, const waiter *self)
{
    return self->call == SYS_futex && self->wait.resources.count == 1 &&
           search->graph.resources.items[self->wait.resources.items[0]].kind == RESOURCE_LOCK;
}

void interrupters_report(const wait_search *search, const waiter *waiters, size_t waiter_count)
{
    size_t first = 0;
    while (first < waiter_count && first < MAX_WRAPPERS && is_wrapper(search, first, &waiters[first]))
        first++;
    if (search->targets.count == 0 || !has_owned_lock(search, search->targets.items[first]))
        return;
    for (const waiter *each = waiters; each < waiters + waiter_count; each++)
        if (each->process == search->targets.items[first] && waits_for_lock(search, each))
            awaited_lock_note(each->process, each->arguments[0]);
    for (size_t index = 0; index < search->targets.count; index++) {
        const target *process = search->targets.items[index];
        if (index < first) {
            send_process(process->id.pid, json_pack("{sb}", "wrapper", true));
            continue;
        }
        for (size_t i = 0; i < process->second.thread_count; i++) {
            const thread_sample *thread = &process->second.threads[i];
            if (thread->stat.state != 'Z' && may_interrupt(search->targets.items[first], process, thread))
                send_thread(process->id.pid, thread->stat.id.pid, json_pack("{sb}", "may_interrupt", true));
        }
    }
}

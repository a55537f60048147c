#include "supervisor/core/stall_evidence.h"

#include "diagnosis/known_frames.h"
#include "record/json_fields.h"

#include <stdio.h>

enum {
    /* A thread with several timers wakes somewhat more often than any one of them says. */
    EARLY_WAKING_FACTOR = 3
};

typedef struct judgement {
    look_finding found;
    nanos since, now;
} judgement;

static void progress_note(judgement *self, nanos when, bool is_work)
{
    self->found.progress_at = nanos_max(self->found.progress_at, when);
    self->found.is_at_work |= is_work && when > self->since;
}

/* A dot stands for a value that changes all the time, which tells nothing. */
static bool spin_states_differ(const char *before, const char *now)
{
    for (; *before && *now; before++, now++)
        if (*before != *now && *before != '.' && *now != '.')
            return true;
    return *before != *now;
}

/* It may have computed until just before it was first seen to spin. And one that has since spun in another state has
 * been out of its loop in between. */
static void busy_thread_judge(judgement *self, thread_signs *signs, const char *spin_state)
{
    bool is_first = !*signs->spin_state || signs->looked_at < self->since;
    if (!*spin_state || is_first || spin_states_differ(signs->spin_state, spin_state))
        progress_note(self, signs->busy_at, !*spin_state || !is_first);
    snprintf(signs->spin_state, sizeof signs->spin_state, "%s", spin_state);
}

static hash lines_add(hash place, const call_stack *stack)
{
    FRAME_FOREACH (each, stack)
        place = hash_number(hash_text(place, each->file), (uint64_t)each->line);
    return place;
}

/* An asyncio loop always sleeps at the same line, and it is the tasks that move on. */
static hash place_of(const seen_thread *thread)
{
    hash place = lines_add(HASH_START, thread->python_stack);
    VECTOR_FOREACH (task, &thread->tasks)
        place = lines_add(place, task->stack);
    FRAME_FOREACH (each, thread->python_stack ? NULL : thread->native_stack)
        if (!(each->meaning & FRAME_OF_LIBC))
            place = hash_text(place, each->offset);
    return place;
}

static bool place_is_new(thread_signs *signs, hash place)
{
    for (size_t i = 0; i < signs->place_count && i < KNOWN_PLACES; i++)
        if (signs->places[i] == place)
            return false;
    signs->places[signs->place_count++ % KNOWN_PLACES] = place;
    return true;
}

/* It wakes and does next to nothing. That is polling if it wakes by its own timeouts, and at the same lines. */
static void waking_thread_judge(judgement *self, thread_signs *signs, const seen_thread *thread, const json_t *fields,
                                double tcp_quiet_s)
{
    nanos timeout = nanos_from_seconds(number_at(fields, "timeout_s")), elapsed = self->now - signs->looked_at;
    int64_t wakings = signs->counters.sleeps - signs->sleeps_at_look;
    bool woke_early = signs->looked_at > 0 && wakings > 0 && timeout > elapsed / wakings * EARLY_WAKING_FACTOR;
    bool was_seen_timed = signs->timed_at > self->since || strcmp(thread->call_kind, "timer") == 0 || timeout > 0;
    if (woke_early || !was_seen_timed)
        progress_note(self, signs->woke_at, true);
    /* The kernel counts no bytes for send and recv. */
    if (tcp_quiet_s >= 0)
        progress_note(self, nanos_min(signs->woke_at, self->now - nanos_from_seconds(tcp_quiet_s)), true);
    if (signs->looked_at == 0 || (thread->state == STATE_SLEEPING && place_is_new(signs, place_of(thread))))
        progress_note(self, signs->woke_at, signs->looked_at > 0);
}

static void thread_judge(judgement *self, thread_signs *signs, const seen_thread *thread, const json_t *fields,
                         double tcp_quiet_s)
{
    progress_note(self, signs->worked_at, true);
    if (signs->busy_at > self->since)
        busy_thread_judge(self, signs, text_at(fields, "spin_state"));
    else if (signs->woke_at <= self->since && thread_stays_in(thread, STATE_RUNNING))
        progress_note(self, self->now, false); /* it gets no processor */
    if (signs->woke_at > self->since)
        waking_thread_judge(self, signs, thread, fields, tcp_quiet_s);
    if (thread->state == STATE_SLEEPING)
        place_is_new(signs, place_of(thread));
    signs->looked_at = self->now;
    signs->sleeps_at_look = signs->counters.sleeps;
}

/* One that a library of ranks or GPUs started for itself has none but that library's frames. */
static bool is_service(const seen_thread *thread)
{
    const call_stack *stack = thread->native_stack;
    if (thread->owner != THREAD_OF_USER || thread_is_rank_agent(thread))
        return true;
    if (thread->tid == thread->process->pid || thread->python_stack || !stack || !stack->is_complete)
        return false;
    FRAME_FOREACH (each, stack)
        if (!(each->meaning & (FRAME_OF_RUNTIME | FRAME_POLLS | FRAME_OF_EVENT_LOOP)))
            return false;
    return stack->meaning & FRAME_POLLS;
}

/* Negative if it tells nothing: the kernel does not say which thread used a connection. */
static double tcp_quiet_s_of(const seen_process *process, const json_t *fields)
{
    THREAD_FOREACH (thread, process)
        if (thread_meaning_of(thread) & FRAME_HAS_HEARTBEATS || thread_is_rank_agent(thread))
            return -1;
    const json_t *quiet = json_object_get(fields, "tcp_quiet_s");
    return json_is_number(quiet) ? json_number_value(quiet) : -1;
}

static void process_judge(judgement *self, const progress_signs *all, const seen_process *process, const json_t *fields)
{
    const json_t *gpu = json_object_get(fields, "gpu");
    double tcp_quiet_s = tcp_quiet_s_of(process, fields);
    const char *activity = text_at(gpu, "activity");
    bool uses_gpu = json_is_object(gpu);
    THREAD_FOREACH (thread, process) {
        thread_signs *signs = progress_signs_thread(all, thread->tid);
        const json_t *thread_fields =
            json_array_get(json_object_get(fields, "threads"), (size_t)(thread - process->threads));
        uses_gpu |= *thread->gpu_call != '\0';
        if (signs && !signs->is_service && !is_service(thread))
            thread_judge(self, signs, thread, thread_fields, tcp_quiet_s);
    }
    self->found.has_gpu |= uses_gpu;
    if ((uses_gpu && (!*activity || strcmp(activity, "working") == 0)) || !process->has_all_threads)
        progress_note(self, self->now, true);
}

look_finding stall_evidence_judge(progress_signs *signs, const json_t *evidence, nanos since, nanos now)
{
    judgement self = {.found.progress_at = since, .since = since, .now = now};
    AUTO_SNAPSHOT snapshot seen = {0};
    if (!text_at_is(json_object_get(evidence, "evidence"), "status", "complete") || !snapshot_read(evidence, &seen))
        return (look_finding){.progress_at = now, .is_at_work = true};
    for (size_t i = 0; i < seen.processes.count; i++)
        if (seen.processes.items[i].owner != PROCESS_OF_HANGGUARD && seen.processes.items[i].state != STATE_ENDED)
            process_judge(&self, signs, &seen.processes.items[i],
                          json_array_get(json_object_get(evidence, "processes"), i));
    return self.found;
}

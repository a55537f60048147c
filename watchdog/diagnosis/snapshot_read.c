/* The one place where the diagnosis meets the keys of a record's evidence. */
#include "diagnosis/snapshot.h"

#include "base/array.h"
#include "record/json_fields.h"

static run_state state_at(const json_t *fields, const char *key)
{
    static const struct {
        const char *word;
        run_state state;
    } states[] = {
        {"running", STATE_RUNNING}, {"sleeping", STATE_SLEEPING}, {"uninterruptible", STATE_UNINTERRUPTIBLE},
        {"stopped", STATE_STOPPED}, {"zombie", STATE_ENDED},      {"exited", STATE_ENDED},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(states); i++)
        if (text_at_is(fields, key, states[i].word))
            return states[i].state;
    return STATE_UNKNOWN;
}

static const call_stack *stack_at(const snapshot *seen, const json_t *fields, const char *key)
{
    size_t index = (size_t)integer_at(fields, key);
    return index < seen->stacks.count ? &seen->stacks.items[index] : NULL;
}

static bool thread_add(snapshot *seen, const json_t *fields)
{
    const json_t *call = json_object_get(fields, "wait"), *pids = json_object_get(call, "pids");
    seen_thread thread = {
        .tid = (pid_t)integer_at(fields, "tid"),
        .name = text_at(fields, "name"),
        .python_name = text_at(fields, "python_name"),
        .state = state_at(fields, "state"),
        .first_state = state_at(fields, "first_state"),
        .is_sampled = json_is_boolean(json_object_get(fields, "busy")),
        .is_busy = true_at(fields, "busy"),
        .motion = text_at_is(fields, "motion", "computes") ? MOTION_COMPUTES
                  : text_at_is(fields, "motion", "spins")  ? MOTION_SPINS
                                                           : MOTION_UNKNOWN,
        .syscall = text_at(fields, "syscall"),
        .wchan = text_at(fields, "wchan"),
        .gpu_call = text_at(fields, "gpu_call"),
        .is_driver_thread = true_at(fields, "driver_thread"),
        .may_interrupt = true_at(fields, "may_interrupt"),
        .native_stack = stack_at(seen, fields, "stack"),
        .python_stack = stack_at(seen, fields, "python_stack"),
        .call_kind = text_at(call, "kind"),
    };
    if (!vector_append(&seen->threads, thread))
        return false;
    seen_thread *added = &seen->threads.items[seen->threads.count - 1];
    const json_t *tasks = json_object_get(fields, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i);
        if (!vector_append(&added->tasks, (seen_task){text_at(task, "name"), stack_at(seen, task, "stack")}))
            return false;
    }
    for (size_t i = 0; i < json_array_size(pids); i++)
        if (!vector_append(&added->call_pids, (pid_t)json_integer_value(json_array_get(pids, i))))
            return false;
    return true;
}

static bool process_add(snapshot *seen, const json_t *fields)
{
    const json_t *threads = json_object_get(fields, "threads"), *argv = json_object_get(fields, "argv");
    seen_process process = {
        .pid = pid_of(fields),
        .ppid = (pid_t)integer_at(fields, "ppid"),
        .first_ppid = (pid_t)integer_at(fields, "first_ppid"),
        .name = text_at(fields, "name"),
        .state = state_at(fields, "state"),
        .rank = (int)integer_at(fields, "rank"),
        .is_forked = true_at(fields, "forked"),
        .has_libcuda = true_at(fields, "libcuda"),
        .is_odd = true_at(fields, "odd"),
        .gpu_bytes = integer_at(fields, "gpu_bytes"),
        .timer = text_at(fields, "timer"),
        .stop_signal = text_at(fields, "stop_signal"),
        .is_in_background = true_at(fields, "background"),
        .python_error = text_at(fields, "python_error"),
        .thread_count = json_array_size(threads),
        .is_wrapper = true_at(fields, "wrapper"),
        .has_all_threads = (json_int_t)json_array_size(threads) == integer_at(fields, "thread_count"),
    };
    bool is_whole = vector_append(&seen->processes, process) &&
                    gpu_facts_read(fields, &seen->processes.items[seen->processes.count - 1].gpu);
    for (size_t i = 0; is_whole && i < json_array_size(argv); i++) {
        const char *argument = json_string_value(json_array_get(argv, i));
        is_whole = vector_append(&seen->processes.items[seen->processes.count - 1].argv, argument ? argument : "");
    }
    for (size_t i = 0; is_whole && i < json_array_size(threads); i++)
        is_whole = thread_add(seen, json_array_get(threads, i));
    return is_whole;
}

seen_death death_read(const json_t *fields)
{
    return (seen_death){
        .pid = pid_of(fields),
        .ppid = (pid_t)integer_at(fields, "ppid"),
        .name = text_at(fields, "name"),
        .signal = text_at(fields, "signal"),
        .exit_code = (int)integer_at(fields, "exit_code"),
        .is_forked = true_at(fields, "forked"),
        .was_ended_by_us = true_at(fields, "ended_by_us"),
        .ended_ago_s = number_at(fields, "ended_ago_s"),
    };
}

bool snapshot_read(const json_t *fields, snapshot *ret_seen)
{
    const json_t *outcome = json_object_get(fields, "evidence"), *stacks = json_object_get(fields, "stacks");
    const json_t *processes = json_object_get(fields, "processes"), *deaths = json_object_get(fields, "earlier");
    *ret_seen = (snapshot){
        .is_evidence_off = text_at_is(outcome, "status", "off"),
        .evidence_error = text_at(outcome, "error"),
        .ptrace_hint = text_at(fields, "ptrace_hint"),
    };
    bool is_whole = wait_graph_read(json_object_get(fields, "graph"), &ret_seen->graph) &&
                    nccl_facts_read(json_object_get(fields, "nccl"), &ret_seen->nccl) &&
                    vector_reserve(&ret_seen->stacks, json_array_size(stacks));
    for (size_t i = 0; is_whole && i < json_array_size(stacks); i++)
        is_whole = call_stack_read(json_array_get(stacks, i), &ret_seen->stacks.items[ret_seen->stacks.count++]);
    for (size_t i = 0; is_whole && i < json_array_size(processes); i++)
        is_whole = process_add(ret_seen, json_array_get(processes, i));
    for (size_t i = 0; is_whole && i < json_array_size(deaths); i++)
        is_whole = vector_append(&ret_seen->deaths, death_read(json_array_get(deaths, i)));
    return is_whole && snapshot_link(ret_seen);
}

#include "diagnosis/cause.h"

#include "base/array.h"
#include "diagnosis/activity.h"
#include "diagnosis/known_frames.h"

static const struct {
    const char *name;
    bool can_be_proven;
    const char *advice;
} mechanisms[MECHANISM_COUNT] = {
    [MECHANISM_UNKNOWN] = {"unknown", false, NULL},
    [MECHANISM_LOCK_CYCLE] =
        {"lock_cycle", true,
         "take locks in one order everywhere, and hold none while you wait for another thread or process"},
    [MECHANISM_DEAD_HOLDER] = {"dead_holder", true,
                               "find out why the holder ended; a lock is not released when its holder dies, so never "
                               "kill a process that may hold one"},
    [MECHANISM_INHERITED_LOCK] = {"inherited_lock", true,
                                  "fork before any thread starts, or start children with spawn or exec"},
    [MECHANISM_HELD_LOCK] = {"held_lock", true,
                             "release the lock on every path, and do not sleep or wait while you hold it"},
    [MECHANISM_DEAD_PEER] =
        {"dead_peer", true,
         "find out why that process ended, and wait with a timeout so that you can check whether it lives"},
    [MECHANISM_CHANNEL_CYCLE] =
        {"channel_cycle", true,
         "each side waits for the other; check who should send first, and close the ends that a process does not use"},
    [MECHANISM_INHERITED_DESCRIPTOR] =
        {"inherited_descriptor", true,
         "close it in the process that inherited it; give a daemon its own output, and open files close-on-exec"},
    [MECHANISM_EXIT_WAIT] = {"exit_wait", true,
                             "tell threads and workers to stop before the program ends, or make them daemons"},
    [MECHANISM_NO_WAKER] =
        {"no_waker", true,
         "check that whoever should signal it does so on every path, and not before the waiter is ready"},
    [MECHANISM_RANK_MISMATCH] = {"rank_mismatch", false,
                                 "every rank must make the same collective calls in the same order"},
    [MECHANISM_GPU_KERNEL] = {"gpu_kernel", false, NULL},
    [MECHANISM_GPU_EVENT] = {"gpu_event", false, NULL},
    [MECHANISM_STOPPED] = {"stopped", false,
                           "find what sent the stop signal, or detach the debugger; SIGCONT lets it go on"},
    [MECHANISM_TERMINAL] = {"terminal", false,
                            "give it no terminal (redirect its input from /dev/null), or turn off what prompts"},
    [MECHANISM_UNINTERRUPTIBLE] = {"uninterruptible", false,
                                   "look at the device, driver or file server that it waits for; dmesg may tell"},
    [MECHANISM_SPIN] = {"spin", false, "check what should end that loop"},
    [MECHANISM_SLOW] = {"slow", false, "raise the limit if this is normal; if not, look for a loop that never ends"},
};

/* The first that applies to a thread of the nearest sort is the cause. */
static cause_rule *const rules[] = {
    rule_inherited_lock, rule_dead_holder,   rule_lock_cycle,
    rule_terminal,       rule_stopped,       rule_uninterruptible,
    rule_dead_peer,      rule_dying_workers, rule_inherited_descriptor,
    rule_nccl,           rule_ranks,         rule_gpu_wait,
    rule_other_cycle,    rule_slow,          rule_held_lock,
};

/* A thread that spins often only waits for another, in which the rules above may find more. */
static cause_rule *const last_rules[] = {rule_spin, rule_unread_output, rule_unowned_lock};

const char *mechanism_name(mechanism which)
{
    return mechanisms[which].name;
}

bool inquiry_open(const snapshot *seen, inquiry *ret_inquiry)
{
    *ret_inquiry = (inquiry){.seen = seen};
    return proof_make(seen, &ret_inquiry->proof) && blame_make(seen, &ret_inquiry->blame);
}

void inquiry_free(inquiry *open)
{
    proof_free(&open->proof);
    blame_free(&open->blame);
}

static bool rules_try(const inquiry *open, cause_rule *const *table, size_t count, cause *found)
{
    const blame *graph = &open->blame;
    for (nearness near = AWAITED; near < NEARNESS_COUNT; near++) {
        for (cause_rule *const *rule = table; rule < table + count; rule++) {
            for (size_t i = near ? graph->ends[near - 1] : 0; i < graph->ends[near]; i++) {
                const seen_thread *thread = thread_of_node(open->seen, graph->paths.order[i]);
                /* A side thread that nobody waits for is most likely idle, unless it is at work or in a deadlock. */
                bool is_aside = near == ANYWHERE && thread && thread->wait && *rule != rule_lock_cycle &&
                                *rule != rule_dead_holder && thread != process_main_thread(thread->process);
                if (!thread || is_aside || thread->process->owner != PROCESS_OF_USER || !(*rule)(open, thread, found))
                    continue;
                found->subject = thread;
                return true;
            }
        }
    }
    return false;
}

/* A rank is often late because a child of its own is stuck, such as a worker that loads its data. */
static void awaited_children_show(const inquiry *open, cause *found, const seen_process *rank)
{
    const seen_thread *late = rank ? process_main_thread(rank) : NULL;
    AUTO_SEARCH digraph_search awaited = digraph_search_new(&open->blame.graph);
    if (!late || !awaited.order)
        return;
    digraph_search_from(&awaited, &open->blame.graph, node_of_thread(open->seen, late), FORWARD);
    for (size_t i = 0; i < awaited.count; i++) {
        const seen_thread *thread = thread_of_node(open->seen, awaited.order[i]);
        if (thread && thread->process != rank && process_is_below(thread->process, rank) &&
            thread_runs_user_code(thread))
            cause_show(found, thread);
    }
}

cause cause_find(const inquiry *open)
{
    cause found = {0};
    if (!rules_try(open, rules, ARRAY_LENGTH(rules), &found) &&
        !rules_try(open, last_rules, ARRAY_LENGTH(last_rules), &found))
        cause_say_unknown(open, &found);
    if (found.is_usual_at_exit && found.subject)
        cause_check_for_exit(open, &found);
    if (found.mechanism == MECHANISM_UNKNOWN)
        cause_show_overview(open->seen, &found);
    if (found.mechanism == MECHANISM_RANK_MISMATCH && found.culprits.count > 0)
        awaited_children_show(open, &found, snapshot_process(open->seen, found.culprits.items[0]));

    found.certainty = found.mechanism == MECHANISM_UNKNOWN ? CERTAINTY_UNKNOWN : CERTAINTY_LIKELY;
    if (mechanisms[found.mechanism].can_be_proven && open->proof.is_proven)
        found.certainty = CERTAINTY_PROVEN;
    else if (mechanisms[found.mechanism].can_be_proven)
        found.doubt = open->proof.doubt;
    if (!found.advice || !*found.advice)
        found.advice = mechanisms[found.mechanism].advice;
    return found;
}

void cause_free(cause *found)
{
    vector_free(&found->culprits);
    vector_free(&found->threads);
    map_free(&found->listed);
}

/* Pids are small numbers and threads are addresses, so one table serves both. */
static bool is_new(cause *found, uint64_t key)
{
    if (map_get(&found->listed, key))
        return false;
    map_put(&found->listed, key, found);
    return true;
}

void cause_blame(const inquiry *open, cause *found, pid_t pid)
{
    const seen_process *process = snapshot_process(open->seen, pid);
    if (pid > 0 && (!process || process->owner == PROCESS_OF_USER) && is_new(found, (uint64_t)pid))
        vector_append(&found->culprits, pid);
}

void cause_show(cause *found, const seen_thread *thread)
{
    if (thread && thread->process->owner != PROCESS_OF_HANGGUARD && is_new(found, (uintptr_t)thread))
        vector_append(&found->threads, thread);
}

void cause_show_path(const inquiry *open, cause *found, const seen_thread *thread)
{
    const snapshot *seen = open->seen;
    AUTO_VECTOR thread_list backwards = {0};
    PATH_FOREACH (node, &open->blame.paths, node_of_thread(seen, thread)) {
        const seen_thread *step = thread_of_node(seen, node);
        if (step && map_get(&found->listed, (uintptr_t)step))
            break;
        if (step && (step == thread || (step->process->owner == PROCESS_OF_USER && !thread_is_rank_agent(step))))
            vector_append(&backwards, step);
    }
    const seen_thread *first = process_main_thread(seen->processes.items);
    if (first && !thread_is_rank_agent(first))
        cause_show(found, first);
    for (size_t i = backwards.count; i-- > 0;)
        cause_show(found, backwards.items[i]);
}

void cause_show_waiters(const inquiry *open, cause *found, const seen_thread *thread, size_t resource_index)
{
    const digraph *graph = &open->blame.graph;
    cause_show_path(open, found, thread);
    EDGE_FOREACH (edge, graph, node_of_resource(open->seen, resource_index), BACKWARD)
        cause_show(found, thread_of_node(open->seen, digraph_end(graph, edge, BACKWARD)));
}

/* A line of the user's says more than the busiest thread of a library. NULL if it only runs other processes' work. */
static const seen_thread *overview_thread(const snapshot *seen, const seen_process *process)
{
    const seen_thread *telling = process_telling_thread(seen, process);
    if (!telling || thread_runs_user_code(telling))
        return telling;
    THREAD_FOREACH (thread, process)
        if (thread->owner == THREAD_OF_USER && stack_user_frame(thread->python_stack, NULL))
            return thread;
    return thread_awaits_runner(process->threads) || thread_is_rank_agent(process->threads) ? NULL : telling;
}

void cause_show_overview(const snapshot *seen, cause *found)
{
    /* Beside a line of the user's, the idle workers of a library say nothing. */
    bool wants_user_code = found->subject && thread_runs_user_code(found->subject);
    for (int wants_odd = 1; wants_odd >= 0; wants_odd--) {
        VECTOR_FOREACH (process, &seen->processes) {
            const seen_thread *thread = overview_thread(seen, process);
            if (thread && process->owner == PROCESS_OF_USER && process->is_odd == wants_odd &&
                (!wants_user_code || !thread->python_stack || thread_runs_user_code(thread)))
                cause_show(found, thread);
        }
    }
}

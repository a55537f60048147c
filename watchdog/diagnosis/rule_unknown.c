/* Where no rule applies: the threads at which the waits of the guarded process end. */
#include "diagnosis/cause.h"

#include "diagnosis/activity.h"
#include "diagnosis/known_frames.h"
#include "diagnosis/thread_text.h"

/* Higher for the thread that a person should look at first. */
static int interest_of(const inquiry *open, const seen_thread *thread, size_t position)
{
    if (!thread || thread->owner != THREAD_OF_USER || thread->process->owner != PROCESS_OF_USER)
        return -1;
    if (thread_awaits_runner(thread) || thread_is_rank_agent(thread) ||
        thread_meaning_of(thread) & FRAME_AWAITS_SHUTDOWN)
        return 0;
    const blame *graph = &open->blame;
    bool goes_on_by_itself = false, names_nobody = true;
    EDGE_FOREACH (edge, &graph->graph, node_of_thread(open->seen, thread), FORWARD) {
        size_t next = digraph_end(&graph->graph, edge, FORWARD);
        const resource *awaited = resource_of_node(open->seen, next);
        goes_on_by_itself |= !awaited || awaited->parties.count == 0 || thread_waits_for_outsider(open->seen, thread);
        names_nobody &= !awaited;
    }
    bool is_users = thread_runs_user_code(thread);
    /* The guarded process itself, when it only sleeps, most likely polls its children. All the more so if it is a
     * Python tool, with no line of the user's. */
    bool is_main = thread->tid == thread->process->pid && !(position == 0 && thread->python_stack && !is_users);
    bool is_awaited = position > 0 && position < graph->ends[AWAITED];
    return 32 * (goes_on_by_itself && (is_users || is_main)) + 16 * thread->process->is_odd + 8 * is_awaited +
           4 * is_users + 2 * names_nobody + (position > 0);
}

static const char *missing_evidence(const snapshot *seen)
{
    bool is_missing = seen->processes.count == 0;
    VECTOR_FOREACH (process, &seen->processes)
        is_missing |= process->state != STATE_ENDED && process_activity(seen, process) == ACTIVITY_UNKNOWN;
    if (!is_missing)
        return NULL;
    if (seen->is_evidence_off)
        return "evidence is turned off";
    if (*seen->evidence_error)
        return seen->evidence_error;
    return seen->processes.count ? "not every process could be sampled" : "no process was left to look at";
}

void cause_say_unknown(const inquiry *open, cause *found)
{
    const snapshot *seen = open->seen;
    int best = -1;
    for (size_t i = 0; i < open->blame.ends[MAYBE_AWAITED]; i++) {
        const seen_thread *thread = thread_of_node(seen, open->blame.paths.order[i]);
        int interest = interest_of(open, thread, i);
        if (interest > best) {
            best = interest;
            found->subject = thread;
        }
    }
    const char *reason = missing_evidence(seen);
    if (reason || !found->subject) {
        found->subject = NULL;
        short_text_add(&found->text, "unknown: %s", reason ? reason : "none of the job's own processes was left");
        return;
    }
    found->is_usual_at_exit = true;
    cause_show_path(open, found, found->subject);
    cause_blame(open, found, found->subject->process->pid);
    short_text_add(&found->text, "%s%s; no deadlock is proven", thread_sentence(seen, found->subject).text,
                   found->subject->process->is_odd ? ", unlike its peers" : "");
}

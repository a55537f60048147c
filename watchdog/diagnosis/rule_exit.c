/* A program that is done, and whose exit waits for a thread or a child that has not been told so. */
#include "diagnosis/cause.h"

#include "diagnosis/known_frames.h"
#include "diagnosis/thread_text.h"

/* The one nearest to the subject, on the path that leads to it. */
static const seen_thread *exiting_thread(const inquiry *open, const seen_thread *subject)
{
    PATH_FOREACH (node, &open->blame.paths, node_of_thread(open->seen, subject)) {
        const seen_thread *thread = thread_of_node(open->seen, node);
        if (thread && thread->tid == thread->process->pid &&
            (thread_meaning_of(thread) & (FRAME_WAITS_AT_EXIT | FRAME_WORKS_AT_EXIT)) == FRAME_WAITS_AT_EXIT)
            return thread;
    }
    return NULL;
}

/* The nearest thread that the exit needs. One that runs the user's code comes before a library's. */
static const seen_thread *awaited_thread(const snapshot *seen, const digraph_search *needed, const seen_thread *exiting)
{
    const seen_thread *nearest = NULL;
    for (size_t i = 0; i < needed->count; i++) {
        const seen_thread *thread = thread_of_node(seen, needed->order[i]);
        if (!thread || thread == exiting || !process_is_below(thread->process, exiting->process))
            continue;
        if (thread_runs_user_code(thread))
            return thread;
        nearest = nearest ? nearest : thread;
    }
    return nearest;
}

void cause_check_for_exit(const inquiry *open, cause *found)
{
    const snapshot *seen = open->seen;
    const seen_thread *exiting = exiting_thread(open, found->subject);
    AUTO_SEARCH digraph_search needed = digraph_search_new(&open->blame.graph);
    if (!exiting || !needed.order)
        return;
    digraph_search_from(&needed, &open->blame.graph, node_of_thread(seen, exiting), FORWARD);
    const seen_thread *awaited = awaited_thread(seen, &needed, exiting);
    cause_free(found);
    *found = (cause){.mechanism = MECHANISM_EXIT_WAIT, .subject = found->subject};
    cause_show_path(open, found, exiting);
    for (size_t i = 0; i < needed.count; i++) {
        const seen_thread *thread = thread_of_node(seen, needed.order[i]);
        if (!thread || !process_is_below(thread->process, exiting->process))
            continue;
        bool is_users = thread_runs_user_code(thread);
        const resource *wanted = thread_resource(seen, thread);
        bool is_idle_worker = wanted && wanted->is_routine && awaited && thread_runs_user_code(awaited);
        if (is_users || thread == awaited || (thread->tid == thread->process->pid && !is_idle_worker)) {
            cause_show(found, thread);
            cause_blame(open, found, thread->process->pid);
        }
    }
    const resource *last = awaited ? thread_resource(seen, awaited) : NULL;
    if (last && last->kind == RESOURCE_ROOM)
        found->advice = last->advice;
    short_text_add(&found->text, "%s is done, but its exit waits: %s", thread_name_text(exiting).text,
                   thread_sentence(seen, awaited ? awaited : exiting).text);
}

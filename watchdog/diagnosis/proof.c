/* An edge leads from each waiter to whatever could end its wait. What leads to the node of progress may go on. */
#include "diagnosis/proof.h"

#include "diagnosis/known_frames.h"
#include "diagnosis/thread_text.h"

#include <string.h>

static const char by_timer[] = "may be woken by a timer or by the kernel";

static bool releases_for_user(const seen_thread *thread)
{
    return thread->state != STATE_ENDED && thread->owner != THREAD_OF_SERVICE;
}

/* Whether each party is one known thread of the waiter's own process, or has ended. No other thread can then help, and
 * neither can the death of another process. */
static bool has_own_holders(const snapshot *seen, const seen_thread *thread)
{
    if (!thread->wait)
        return false;
    VECTOR_FOREACH (index, &thread->wait->resources) {
        const resource *awaited = &seen->graph.resources.items[*index];
        VECTOR_FOREACH (who, &awaited->parties)
            if (!who->is_sure || (party_is_alive(who) && (who->pid != thread->process->pid || who->tid == 0)))
                return false;
        if (awaited->parties.count == 0)
            return false;
    }
    return true;
}

/* Why the thread may go on whatever the others do, to follow its name; or NULL. */
static const char *own_way_out(const snapshot *seen, const seen_thread *thread)
{
    if (thread->state == STATE_STOPPED)
        return "may be continued";
    if (!thread->wait)
        return thread->is_busy                           ? "is running"
               : strcmp(thread->call_kind, "timer") == 0 ? "will wake from its sleep"
                                                         : "is in a wait that could not be followed";
    if (thread->wait->is_timed)
        return "waits with a timeout";
    if (!thread->wait->is_still)
        return "ran while the evidence was taken";
    if (*thread->process->timer)
        return by_timer;
    if (!thread->process->has_all_threads)
        return "has threads that could not be seen";
    if (thread_may_await_service(thread) && !has_own_holders(seen, thread))
        return "waits inside a library whose own threads may end that wait";
    return NULL;
}

static size_t node_of_party(const snapshot *seen, const party *who)
{
    const seen_thread *thread = who->tid ? snapshot_thread(seen, who->tid) : NULL;
    const seen_process *process = who->tid ? NULL : snapshot_process(seen, who->pid);
    return thread ? node_of_thread(seen, thread) : process ? node_of_process(seen, process) : node_of_progress(seen);
}

/* A script that only waits for a command is as stuck as that command's main thread. NULL for any other thread. */
static const seen_thread *wrapped_thread(const snapshot *seen, const seen_thread *thread)
{
    const resource *awaited = thread->process->is_wrapper ? thread_resource(seen, thread) : NULL;
    const party *child = awaited ? resource_party(awaited, PARTY_HOLDER) : NULL;
    const seen_process *process = child ? snapshot_process(seen, child->pid) : NULL;
    return process ? process_main_thread(process) : NULL;
}

static void edges_add(const snapshot *seen, digraph *graph)
{
    size_t progress = node_of_progress(seen);
    VECTOR_FOREACH (thread, &seen->threads) {
        size_t node = node_of_thread(seen, thread);
        if (releases_for_user(thread))
            digraph_add(graph, node_of_process(seen, thread->process), node);
        const seen_thread *wrapped = wrapped_thread(seen, thread);
        if (own_way_out(seen, thread))
            digraph_add(graph, node, progress);
        else if (wrapped)
            digraph_add(graph, node, node_of_thread(seen, wrapped));
        else
            VECTOR_FOREACH (index, &thread->wait->resources)
                digraph_add(graph, node, node_of_resource(seen, *index));
    }
    VECTOR_FOREACH (process, &seen->processes)
        if (!process->has_all_threads || !process_main_thread(process))
            digraph_add(graph, node_of_process(seen, process), progress);
    VECTOR_FOREACH (awaited, &seen->graph.resources) {
        size_t node = node_of_resource(seen, (size_t)(awaited - seen->graph.resources.items));
        if (*awaited->way_out || awaited->kind == RESOURCE_OTHER)
            digraph_add(graph, node, progress);
        VECTOR_FOREACH (who, &awaited->parties) {
            if (party_is_alive(who))
                digraph_add(graph, node, node_of_party(seen, who));
            /* The stream may really be waiting for a value in memory, which any thread could write. */
            if (awaited->kind == RESOURCE_HOST_CALLBACK)
                digraph_add(graph, node, node_of_party(seen, &(party){.pid = who->pid}));
        }
    }
}

bool proof_is_stuck(const proof *made, const snapshot *seen, const seen_thread *thread)
{
    return !digraph_search_has(&made->may_go_on, node_of_thread(seen, thread));
}

/* Follows the shortest way from `node` to progress, and says what its last step is. */
static short_text way_out_text(const proof *made, const snapshot *seen, size_t node)
{
    while (made->may_go_on.came_from[node] != node_of_progress(seen))
        node = made->may_go_on.came_from[node];
    const seen_thread *thread = thread_of_node(seen, node);
    const resource *awaited = resource_of_node(seen, node);
    short_text words = {""};
    if (thread && own_way_out(seen, thread) == by_timer)
        short_text_add(&words, "%s %s, since it may use %s", thread_name_text(thread).text, by_timer,
                       thread->process->timer);
    else if (thread)
        short_text_add(&words, "%s %s", thread_name_text(thread).text, own_way_out(seen, thread));
    else if (awaited && *awaited->way_out)
        short_text_add(&words, "%s", awaited->way_out);
    else if (awaited)
        short_text_add(&words, "a process outside the tree could end the wait for %s", awaited->name);
    else
        short_text_add(&words, "%d could not be read in full", process_of_node(seen, node)->pid);
    return words;
}

static bool waits_for_signal(const snapshot *seen, const seen_thread *thread)
{
    const resource *awaited = thread_resource(seen, thread);
    return awaited && awaited->kind == RESOURCE_SIGNAL && thread->wait->resources.count == 1 &&
           !thread->wait->is_timed && thread->wait->is_still && !*thread->process->timer;
}

/* Any thread that goes on may yet kill a stuck child, as a test's own timeout does, or send a signal that a handler
 * turns into a way out. Says so in `doubt`. Against a cycle of owned locks, only one whose code can do that counts. */
static bool signaller_find(proof *made, const snapshot *seen, bool is_self_contained)
{
    VECTOR_FOREACH (process, &seen->processes) {
        if (process->owner != PROCESS_OF_USER)
            continue;
        if (!process->has_all_threads) {
            made->doubt = way_out_text(made, seen, node_of_process(seen, process));
            return true;
        }
        THREAD_FOREACH (thread, process) {
            if (releases_for_user(thread) && (thread->may_interrupt || !is_self_contained) &&
                !proof_is_stuck(made, seen, thread) && !waits_for_signal(seen, thread)) {
                short_text_add(&made->doubt, "%s may go on, and could end the wait by force",
                               thread_name_text(thread).text);
                return true;
            }
        }
    }
    return false;
}

/* A guard inside the tree has limits of its own, and may end just one test. */
static bool inner_guard_find(proof *made, const snapshot *seen)
{
    VECTOR_FOREACH (process, &seen->processes) {
        if (process->owner == PROCESS_OF_HANGGUARD) {
            short_text_add(&made->doubt, "a guard inside the tree, %d, may end the wait", process->pid);
            return true;
        }
    }
    return false;
}

static bool guarded_thread_judge(proof *made, const snapshot *seen, const seen_thread *guarded)
{
    if (!proof_is_stuck(made, seen, guarded)) {
        made->doubt = way_out_text(made, seen, node_of_thread(seen, guarded));
        return true;
    }
    AUTO_SEARCH digraph_search needed = digraph_search_new(&made->graph);
    if (!needed.order)
        return false;
    digraph_search_from(&needed, &made->graph, node_of_thread(seen, guarded), FORWARD);
    bool is_self_contained = true;
    made->state = HASH_START;
    for (size_t i = 0; i < needed.count; i++) {
        const seen_thread *thread = thread_of_node(seen, needed.order[i]);
        if (!thread)
            continue;
        is_self_contained &= wrapped_thread(seen, thread) || has_own_holders(seen, thread);
        made->state = hash_number(hash_number(made->state, (uint64_t)thread->tid), (uint64_t)thread->wait->progress);
    }
    made->is_proven = !inner_guard_find(made, seen) && !signaller_find(made, seen, is_self_contained);
    return true;
}

bool proof_make(const snapshot *seen, proof *ret_proof)
{
    *ret_proof = (proof){.graph = digraph_new(node_count_of(seen))};
    edges_add(seen, &ret_proof->graph);
    ret_proof->may_go_on = digraph_search_new(&ret_proof->graph);
    if (!ret_proof->may_go_on.order)
        return false;
    digraph_search_from(&ret_proof->may_go_on, &ret_proof->graph, node_of_progress(seen), BACKWARD);
    const seen_thread *guarded = seen->processes.count ? process_main_thread(seen->processes.items) : NULL;
    return !guarded || guarded_thread_judge(ret_proof, seen, guarded);
}

void proof_free(proof *made)
{
    digraph_free(&made->graph);
    digraph_search_free(&made->may_go_on);
}

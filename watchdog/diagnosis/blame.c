#include "diagnosis/blame.h"

#include "diagnosis/known_frames.h"

#include <string.h>

static bool is_lock(resource_kind kind)
{
    return kind == RESOURCE_LOCK || kind == RESOURCE_FILE_LOCK;
}

static bool has_busy_thread(const seen_process *process)
{
    THREAD_FOREACH (thread, process)
        if (thread->is_busy && !thread->wait && thread->owner == THREAD_OF_USER)
            return true;
    return false;
}

/* A parent has inherited or made most of what its children share, and sleeps only to look after them. */
static bool party_is_at_work(const snapshot *seen, const party *who, const seen_process *waiter, const bool *is_busy)
{
    const seen_process *process = snapshot_process(seen, who->pid);
    if (!process)
        return who->role != PARTY_ABLE;
    const seen_thread *main_thread = process_main_thread(process);
    if (process->owner != PROCESS_OF_USER || !main_thread)
        return false;
    if (is_busy[process - seen->processes.items])
        return true;
    return process != waiter && !main_thread->wait && !(who->role == PARTY_ABLE && process_is_below(waiter, process));
}

static resource_facts facts_of(const snapshot *seen, const resource *awaited, const seen_thread *waiter,
                               const bool *is_busy)
{
    resource_facts facts = {
        .waiter = waiter,
        .holder = resource_party(awaited, PARTY_HOLDER),
        .inheritor = resource_party(awaited, PARTY_INHERITOR),
        .ended = resource_party(awaited, PARTY_ENDED),
        .not_forked = resource_party(awaited, PARTY_NOT_FORKED),
    };
    VECTOR_FOREACH (who, &awaited->parties) {
        if (!party_is_alive(who))
            continue;
        facts.has_other_party |= who->pid != waiter->process->pid;
        facts.has_party_at_work = facts.has_party_at_work || party_is_at_work(seen, who, waiter->process, is_busy);
    }
    return facts;
}

/* Another process acts through its main thread, so that a side thread which merely ticks does not hide a cycle. */
static void party_edges_add(digraph *graph, const snapshot *seen, size_t node, const party *who,
                            const resource_facts *facts, const bool *is_busy)
{
    const seen_process *process = snapshot_process(seen, who->pid);
    const seen_thread *thread = who->tid  ? snapshot_thread(seen, who->tid)
                                : process ? process_main_thread(process)
                                          : NULL;
    if (process && !who->tid && !facts->has_other_party)
        digraph_add(graph, node, node_of_process(seen, process));
    else if (thread)
        digraph_add(graph, node, node_of_thread(seen, thread));
    if (!thread || (process && !who->tid && is_busy[process - seen->processes.items]))
        digraph_add(graph, node, node_of_progress(seen));
}

/* Whoever captures a job's output waits for each of its processes. But the story goes from parent to child. */
static bool writes_through_its_parent(const snapshot *seen, const resource *awaited, const party *who,
                                      const map *writers)
{
    const seen_process *process = snapshot_process(seen, who->pid);
    return awaited->kind == RESOURCE_DATA && process && map_get(writers, (uint64_t)process->ppid);
}

static void resource_edges_add(blame *made, const snapshot *seen, size_t index, const bool *is_busy)
{
    const resource *awaited = &seen->graph.resources.items[index];
    const resource_facts *facts = &made->resources[index];
    size_t node = node_of_resource(seen, index);
    bool knows_who_should = false;
    AUTO_MAP map writers = {0};
    VECTOR_FOREACH (who, &awaited->parties) {
        knows_who_should |= who->role != PARTY_ABLE;
        if (who->role == PARTY_EXPECTED)
            map_put(&writers, (uint64_t)who->pid, made);
    }
    VECTOR_FOREACH (who, &awaited->parties)
        if (party_is_alive(who) && (who->role != PARTY_ABLE || !knows_who_should))
            party_edges_add(writes_through_its_parent(seen, awaited, who, &writers) ? &made->shortcuts : &made->graph,
                            seen, node, who, facts, is_busy);
    if (awaited->parties.count == 0)
        digraph_add(&made->graph, node,
                    awaited->kind == RESOURCE_CONNECTION ? node_of_tree(seen) : node_of_progress(seen));
    if (awaited->kind == RESOURCE_OTHER)
        digraph_add(&made->graph, node, node_of_progress(seen));
}

/* A timed wait for nobody in particular is how many programs sleep. A worker with no test to run is as idle. */
static bool only_passes_time(const blame *made, const snapshot *seen, const seen_thread *thread)
{
    const graph_wait *wait = thread->wait;
    bool may_end = wait->is_timed || thread_awaits_runner(thread);
    VECTOR_FOREACH (index, &wait->resources) {
        resource_kind kind = seen->graph.resources.items[*index].kind;
        if (!may_end || made->resources[*index].has_other_party || is_lock(kind) || kind == RESOURCE_THREAD_EXIT)
            return false;
    }
    return true;
}

/* Any other is part of the story only if some wait names it. */
static bool may_matter(const seen_thread *thread)
{
    return thread->owner == THREAD_OF_USER && thread->state != STATE_ENDED && !thread_is_abandoned(thread);
}

static void thread_edges_add(blame *made, const snapshot *seen, const seen_thread *thread, const bool *is_busy)
{
    size_t node = node_of_thread(seen, thread);
    if (may_matter(thread))
        digraph_add(&made->graph, node_of_process(seen, thread->process), node);
    if (thread->wait && thread->state != STATE_STOPPED) {
        VECTOR_FOREACH (index, &thread->wait->resources) {
            digraph_add(&made->graph, node, node_of_resource(seen, *index));
            if (made->resources[*index].waiter)
                continue;
            made->resources[*index] = facts_of(seen, &seen->graph.resources.items[*index], thread, is_busy);
            resource_edges_add(made, seen, *index, is_busy);
        }
        if (!only_passes_time(made, seen, thread))
            return;
    }
    digraph_add(&made->graph, node, node_of_progress(seen));
}

static bool edges_add(blame *made, const snapshot *seen)
{
    AUTO_FREE bool *is_busy = calloc(seen->processes.count + 1, sizeof *is_busy);
    if (!is_busy)
        return false;
    VECTOR_FOREACH (process, &seen->processes) {
        is_busy[process - seen->processes.items] = has_busy_thread(process);
        if (process->owner == PROCESS_OF_USER && process_main_thread(process))
            digraph_add(&made->graph, node_of_tree(seen), node_of_thread(seen, process_main_thread(process)));
    }
    VECTOR_FOREACH (thread, &seen->threads)
        thread_edges_add(made, seen, thread, is_busy);
    return true;
}

static void groups_describe(blame *made, const snapshot *seen)
{
    for (size_t node = 0; node < made->graph.node_count; node++) {
        wait_group *group = &made->groups[made->group_of[node]];
        EDGE_FOREACH (edge, &made->graph, node, FORWARD)
            group->leads_elsewhere |= made->group_of[digraph_end(&made->graph, edge, FORWARD)] != made->group_of[node];
        const seen_thread *thread = thread_of_node(seen, node);
        const resource *awaited = resource_of_node(seen, node);
        if (thread && group->thread_count++ == 0)
            group->first_pid = thread->process->pid;
        if (thread)
            group->has_several_processes |= thread->process->pid != group->first_pid;
        if (awaited)
            group->kinds |= KIND_BIT(awaited->kind);
        if (awaited && !awaited->is_routine && resource_party(awaited, PARTY_HOLDER))
            group->held_kinds |= KIND_BIT(awaited->kind);
    }
}

static void path_continue(blame *made, const snapshot *seen, const seen_thread *to, const seen_thread *from)
{
    size_t node = node_of_thread(seen, to);
    if (digraph_search_has(&made->paths, node))
        return;
    digraph_search_from(&made->paths, &made->graph, node, FORWARD);
    if (from)
        made->paths.came_from[node] = node_of_thread(seen, from);
}

/* They join the graph only now, so that a path takes one only to what it cannot reach otherwise. */
static void shortcuts_add(blame *made)
{
    VECTOR_FOREACH (edge, &made->shortcuts.edges)
        digraph_add(&made->graph, edge->end[BACKWARD], edge->end[FORWARD]);
    VECTOR_FOREACH (edge, &made->shortcuts.edges) {
        size_t from = edge->end[BACKWARD], to = edge->end[FORWARD];
        if (digraph_search_has(&made->paths, from) && !digraph_search_has(&made->paths, to)) {
            digraph_search_from(&made->paths, &made->graph, to, FORWARD);
            made->paths.came_from[to] = from;
        }
    }
}

/* Processes come parents first, so one pass goes down the whole tree. */
static void paths_find(blame *made, const snapshot *seen)
{
    const seen_thread *guarded = seen->processes.count ? process_main_thread(seen->processes.items) : NULL;
    if (guarded)
        path_continue(made, seen, guarded, NULL);
    shortcuts_add(made);
    made->ends[AWAITED] = made->paths.count;

    VECTOR_FOREACH (process, &seen->processes) {
        const seen_thread *child = process_main_thread(process);
        const seen_thread *parent = process->parent ? process_main_thread(process->parent) : NULL;
        if (child && parent && digraph_search_has(&made->paths, node_of_thread(seen, parent)))
            path_continue(made, seen, child, parent);
    }
    made->ends[MAYBE_AWAITED] = made->paths.count;

    VECTOR_FOREACH (thread, &seen->threads)
        if (may_matter(thread))
            path_continue(made, seen, thread, NULL);
    made->ends[ANYWHERE] = made->paths.count;
}

bool blame_make(const snapshot *seen, blame *ret_blame)
{
    blame *made = ret_blame;
    *made = (blame){
        .graph = digraph_new(node_count_of(seen)),
        .shortcuts = digraph_new(node_count_of(seen)),
        .groups = calloc(node_count_of(seen), sizeof(wait_group)),
        .resources = calloc(seen->graph.resources.count + 1, sizeof(resource_facts)),
    };
    if (!made->groups || !made->resources || !edges_add(made, seen))
        return false;
    made->may_go_on = digraph_search_new(&made->graph);
    made->paths = digraph_search_new(&made->graph);
    if (!made->may_go_on.order || !made->paths.order || made->shortcuts.lacks_memory)
        return false;
    paths_find(made, seen);
    made->group_of = made->graph.lacks_memory ? NULL : digraph_components(&made->graph);
    if (!made->group_of)
        return false;
    digraph_search_from(&made->may_go_on, &made->graph, node_of_progress(seen), BACKWARD);
    groups_describe(made, seen);
    return true;
}

void blame_free(blame *made)
{
    digraph_free(&made->graph);
    digraph_free(&made->shortcuts);
    digraph_search_free(&made->may_go_on);
    digraph_search_free(&made->paths);
    free(made->group_of);
    free(made->groups);
    free(made->resources);
}

const wait_group *blame_final_group(const blame *made, const snapshot *seen, const seen_thread *thread)
{
    const wait_group *group = &made->groups[made->group_of[node_of_thread(seen, thread)]];
    return group->leads_elsewhere ? NULL : group;
}

bool death_is_related(const seen_death *death, const seen_process *process)
{
    return death->ppid == process->pid || death->pid == process->first_ppid ||
           (death->ppid > 0 && (death->ppid == process->ppid || death->ppid == process->first_ppid));
}

/* A program that was merely run, such as a compiler, shared nothing unless it is another copy of the waiter's. */
static int death_weight(const seen_death *death, const seen_process *waiter, const resource *awaited)
{
    const double clock_slack_s = 0.25;
    bool ended_before_it_was_made = awaited->age_s > 0 && death->ended_ago_s > awaited->age_s + clock_slack_s;
    bool is_alike = death->is_forked || hash_name(HASH_START, death->name) == hash_name(HASH_START, waiter->name);
    /* What we ended belonged to an earlier test, so it takes more than kinship to blame it. */
    bool is_old_kill = death->was_ended_by_us && awaited->age_s <= 0 && awaited->kind != RESOURCE_LOCK;
    if (ended_before_it_was_made || is_old_kill || !death_is_related(death, waiter))
        return 0;
    if (death_is_failure(death))
        return is_alike ? 4 : awaited->kind == RESOURCE_DATA || awaited->kind == RESOURCE_CONNECTION ? 2 : 0;
    return !is_alike ? 0 : death->exit_code < 0 ? 3 : 1;
}

const seen_death *resource_related_death(const blame *made, const snapshot *seen, size_t index)
{
    resource_facts *facts = &made->resources[index];
    const resource *awaited = &seen->graph.resources.items[index];
    if (facts->is_death_known || !facts->waiter || !awaited->is_shared)
        return facts->death;
    facts->is_death_known = true;
    int best = 1;
    VECTOR_FOREACH (death, &seen->deaths) {
        int weight = death_weight(death, facts->waiter->process, awaited);
        if (weight >= best) {
            best = weight;
            facts->death = death;
        }
    }
    return facts->death;
}

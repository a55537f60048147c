/* Threads that wait for each other and for nothing else. What they wait for tells the mechanism. */
#include "diagnosis/cause.h"

#include "diagnosis/known_frames.h"
#include "diagnosis/thread_text.h"

#define LOCKS (KIND_BIT(RESOURCE_LOCK) | KIND_BIT(RESOURCE_FILE_LOCK) | KIND_BIT(RESOURCE_SEMAPHORE))
#define EXITS (KIND_BIT(RESOURCE_THREAD_EXIT) | KIND_BIT(RESOURCE_PROCESS_EXIT))

static bool is_in_group(const inquiry *open, size_t node, const wait_group *group)
{
    return &open->blame.groups[open->blame.group_of[node]] == group;
}

/* Nearest first. The caller frees it. */
static thread_list members_of(const inquiry *open, const wait_group *group)
{
    thread_list members = {0};
    for (size_t i = 0; i < open->blame.paths.count; i++) {
        size_t node = open->blame.paths.order[i];
        if (thread_of_node(open->seen, node) && is_in_group(open, node, group))
            vector_append(&members, thread_of_node(open->seen, node));
    }
    return members;
}

/* Takes the advice of a full channel, or else of the first resource that has any. */
static void members_tell(const inquiry *open, const thread_list *members, cause *found)
{
    enum {
        MAX_TOLD = 3
    };
    size_t told = 0;
    VECTOR_FOREACH (member, members) {
        cause_show_path(open, found, *member);
        cause_blame(open, found, (*member)->process->pid);
        const resource *awaited = thread_resource(open->seen, *member);
        if (!found->advice || !*found->advice || awaited->kind == RESOURCE_ROOM)
            found->advice = awaited->advice;
        if (told == (members->count > MAX_TOLD ? MAX_TOLD - 1 : MAX_TOLD))
            continue;
        short_text_add(&found->text, "%s%s %s", told++ ? "; " : "", thread_name_text(*member).text,
                       thread_doing_text(open->seen, *member).text);
    }
    if (told < members->count)
        short_text_add(&found->text, "; and %zu more", members->count - told);
}

static bool is_in_signal_handler(const seen_thread *thread)
{
    FRAME_FOREACH (each, thread->native_stack)
        if (each->is_interrupted)
            return true;
    return false;
}

static void unheld_lock_tell(cause *found)
{
    short_text_add(&found->text, ", and no other thread is left to release it");
    if (!found->advice || !*found->advice)
        found->advice = "this thread holds it already, or one that has ended did; release it on every path";
}

static void lock_cycle_tell(const inquiry *open, const wait_group *group, const seen_thread *thread, cause *found)
{
    AUTO_VECTOR thread_list members = members_of(open, group);
    found->mechanism = MECHANISM_LOCK_CYCLE;
    members_tell(open, &members, found);
    if (group->thread_count > 1)
        return;
    if (is_in_signal_handler(thread)) {
        short_text_add(&found->text, ", in a signal handler that interrupted the holder");
        found->advice = "call only async-signal-safe functions in a handler; set a flag there, and act on it later";
    } else if (!group->held_kinds) {
        unheld_lock_tell(found);
    } else if (!found->advice || !*found->advice) {
        found->advice = "do not take the lock again while you hold it, or use one that is re-entrant";
    }
}

bool rule_lock_cycle(const inquiry *open, const seen_thread *thread, cause *found)
{
    const wait_group *group = blame_final_group(&open->blame, open->seen, thread);
    if (!group || group->kinds & ~(LOCKS | KIND_BIT(RESOURCE_THREAD_EXIT) | KIND_BIT(RESOURCE_HOST_CALLBACK)))
        return false;
    /* A lock whose holder is not known counts too. A semaphore with none may well be a signal, but no
     * handler would wait for that. */
    if (group->kinds & ~group->held_kinds & KIND_BIT(RESOURCE_SEMAPHORE) && !is_in_signal_handler(thread))
        return false;
    lock_cycle_tell(open, group, thread, found);
    return true;
}

/* Of a group with no lock and no channel between processes, the waits for exits are only consequences. */
static void no_waker_tell(const inquiry *open, const thread_list *members, cause *found)
{
    const seen_thread *first = NULL;
    VECTOR_FOREACH (member, members) {
        const resource *awaited = thread_resource(open->seen, *member);
        /* A library's own threads idle on conditions of theirs all day. */
        bool is_users = thread_runs_user_code(*member);
        if (KIND_BIT(awaited->kind) & EXITS || awaited->is_routine || (first && !is_users))
            continue;
        first = first ? first : *member;
        cause_show_path(open, found, *member);
        cause_blame(open, found, (*member)->process->pid);
    }
    first = first ? first : members->items[0];
    const resource *awaited = thread_resource(open->seen, first);
    cause_show_path(open, found, first);
    found->mechanism = MECHANISM_NO_WAKER;
    found->advice = awaited->advice;
    if (!*found->advice && awaited->kind == RESOURCE_SEMAPHORE)
        found->advice = "release the semaphore on every path; if several serve as locks, take them in one order";
    short_text_add(&found->text, "%s waits for %.120s, and nobody is left to end that wait",
                   thread_name_text(first).text, awaited->name);
}

/* Any process could connect or open a FIFO, so a shell or a `tee` that only waits for the job is in the group too. */
static void wrappers_drop(const inquiry *open, thread_list *members)
{
    size_t kept = 0;
    bool has_users = false;
    VECTOR_FOREACH (member, members)
        has_users |= thread_runs_user_code(*member);
    VECTOR_FOREACH (member, members)
        if (!has_users || thread_runs_user_code(*member) ||
            thread_resource(open->seen, *member)->kind == RESOURCE_CONNECTION)
            members->items[kept++] = *member;
    members->count = kept;
}

/* Any thread may release a plain lock or set an event, so an idle pool and the threads that serve it join the group of
 * one that waits for such a thing. Returns that one, if the group has nothing else. */
static const seen_thread *only_member_beside_idle_pools(const inquiry *open, const thread_list *members)
{
    const seen_thread *only = NULL;
    VECTOR_FOREACH (member, members) {
        const resource *awaited = thread_resource(open->seen, *member);
        bool is_of_library = *member != process_main_thread((*member)->process) && !thread_runs_user_code(*member);
        if (awaited->is_routine || (is_of_library && awaited->kind == RESOURCE_DATA))
            continue;
        if (only || (awaited->kind != RESOURCE_LOCK && awaited->kind != RESOURCE_CONDITION) || awaited->is_shared)
            return NULL;
        VECTOR_FOREACH (who, &awaited->parties)
            if (who->role != PARTY_ABLE || who->pid != (*member)->process->pid)
                return NULL;
        only = *member;
    }
    return only;
}

static void lone_waiter_tell(const inquiry *open, const seen_thread *only, cause *found)
{
    const thread_list members = {.items = &only, .count = 1};
    if (thread_resource(open->seen, only)->kind == RESOURCE_CONDITION) {
        found->is_usual_at_exit = true;
        no_waker_tell(open, &members, found);
        return;
    }
    found->mechanism = MECHANISM_LOCK_CYCLE;
    members_tell(open, &members, found);
    unheld_lock_tell(found);
}

bool rule_other_cycle(const inquiry *open, const seen_thread *thread, cause *found)
{
    const wait_group *group = blame_final_group(&open->blame, open->seen, thread);
    if (!group)
        return false;
    AUTO_VECTOR thread_list members = members_of(open, group);
    const seen_thread *only = members.count > 1 ? only_member_beside_idle_pools(open, &members) : NULL;
    if (only) {
        lone_waiter_tell(open, only, found);
        return true;
    }
    bool has_full_channel = group->kinds & KIND_BIT(RESOURCE_ROOM);
    bool has_channel = has_full_channel || (group->kinds & KIND_BIT(RESOURCE_DATA) && group->has_several_processes);
    if (!has_channel && (group->held_kinds & LOCKS || !(group->kinds & ~(EXITS | KIND_BIT(RESOURCE_LOCK))))) {
        lock_cycle_tell(open, group, thread, found);
        return true;
    }
    if (group->kinds & KIND_BIT(RESOURCE_CONNECTION) && !has_full_channel)
        wrappers_drop(open, &members);
    found->is_usual_at_exit = !has_full_channel || !group->has_several_processes;
    if (has_channel) {
        found->mechanism = MECHANISM_CHANNEL_CYCLE;
        members_tell(open, &members, found);
        if (has_full_channel && (!found->advice || !*found->advice))
            found->advice = "read what a process writes before you wait for it or write to it, as communicate() does";
    } else if (members.count > 0) {
        no_waker_tell(open, &members, found);
    }
    return true;
}

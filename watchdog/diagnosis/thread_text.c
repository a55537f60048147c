#include "diagnosis/thread_text.h"

#include "diagnosis/host_callbacks.h"
#include "diagnosis/known_frames.h"
#include "record/json_fields.h"

/* Python adds the function to a name that it makes up, as in "Thread-1 (work)". A row shows that function anyway. */
static int python_name_length(const char *name)
{
    const char *function = text_starts_with(name, "Thread-") ? strstr(name, " (") : NULL;
    return (int)strnlen(name, function && function - name < 32 ? (size_t)(function - name) : 32);
}

short_text thread_own_name_text(const seen_thread *thread)
{
    short_text words = {""};
    if (thread->tid == thread->process->pid)
        short_text_add(&words, "the main thread");
    else if (*thread->python_name)
        short_text_add(&words, "thread %.*s", python_name_length(thread->python_name), thread->python_name);
    else
        short_text_add(&words, "thread %d", thread->tid);
    return words;
}

short_text thread_name_text(const seen_thread *thread)
{
    const seen_process *process = thread->process;
    short_text words = {""};
    if (stack_is_of_host_callback(thread->native_stack))
        short_text_add(&words, "the host callback in ");
    if (thread->tid != process->pid)
        short_text_add(&words, "%s of ", thread_own_name_text(thread).text);
    short_text_add(&words, "%d", process->pid);
    return words;
}

/* Those in the most telling role. Its own process is named only if there is no other. */
static void parties_add(short_text *words, const snapshot *seen, const seen_thread *thread, const resource *awaited)
{
    static const char *const introductions[RESOURCE_KIND_COUNT] = {
        [RESOURCE_LOCK] = " held by ", [RESOURCE_FILE_LOCK] = " held by ", [RESOURCE_SEMAPHORE] = " held by ",
        [RESOURCE_DATA] = " from ",    [RESOURCE_ROOM] = " read by ",      [RESOURCE_GPU_EVENT] = " of ",
    };
    const party *first = NULL;
    int others[4];
    size_t count = 0;
    VECTOR_FOREACH (who, &awaited->parties) {
        if (who->role == PARTY_ABLE || !party_is_alive(who))
            continue;
        first = first ? first : who;
        if (who->pid != thread->process->pid && count++ < 4)
            others[count - 1] = who->pid;
    }
    if (!first || !introductions[awaited->kind])
        return;
    const seen_thread *holder = first->tid ? snapshot_thread(seen, first->tid) : NULL;
    bool is_itself = holder ? holder == thread : count == 0 && thread->process->thread_count == 1;
    bool is_beside = holder && holder->process == thread->process && !stack_is_of_host_callback(holder->native_stack);
    short_text_add(words, "%s%s", introductions[awaited->kind],
                   is_itself    ? "itself"
                   : is_beside  ? thread_own_name_text(holder).text
                   : holder     ? thread_name_text(holder).text
                   : count == 0 ? "its own process"
                                : short_text_of_numbers(others, count).text);
}

/* Of several, the one that names another process. */
static const resource *telling_resource(const snapshot *seen, const seen_thread *thread)
{
    VECTOR_FOREACH (index, &thread->wait->resources) {
        const resource *awaited = &seen->graph.resources.items[*index];
        VECTOR_FOREACH (who, &awaited->parties)
            if (who->role != PARTY_ABLE && who->pid != thread->process->pid)
                return awaited;
    }
    return thread_resource(seen, thread);
}

static void system_call_add(short_text *words, const seen_thread *thread)
{
    const char *call = *thread->syscall ? thread->syscall : thread->wchan;
    if (strcmp(thread->call_kind, "timer") == 0)
        short_text_add(words, "sleeps");
    else if (*call)
        short_text_add(words, "waits in %.40s", call);
    else
        short_text_add(words, "%s",
                       thread->state == STATE_RUNNING ? "runs"
                       : thread->state == STATE_ENDED ? "has ended"
                                                      : "waits");
    if (thread->call_pids.count > 0)
        short_text_add(words, " for %s", short_text_of_numbers(thread->call_pids.items, thread->call_pids.count).text);
}

short_text thread_doing_text(const snapshot *seen, const seen_thread *thread)
{
    short_text words = {""};
    rank_call call = thread_rank_call(thread);
    if (thread->state == STATE_STOPPED) {
        const char *signal = thread->process->stop_signal;
        short_text_add(&words, "is stopped%s%.16s", *signal ? " by " : "", signal);
    } else if (*call.name) {
        short_text_add(&words, "waits in %s", call.name);
    } else if (thread->wait) {
        const resource *awaited = telling_resource(seen, thread);
        short_text_add(&words, "%s%.60s for %.120s",
                       *thread->gpu_call ? "waits in "
                       : thread->is_busy ? "spins"
                                         : "waits",
                       thread->gpu_call, awaited->name);
        parties_add(&words, seen, thread, awaited);
        if (thread->wait->resources.count > 1)
            short_text_add(&words, ", or %zu more", thread->wait->resources.count - 1);
    } else if (*thread->gpu_call) {
        short_text_add(&words, "waits in %.60s", thread->gpu_call);
    } else if (thread->is_busy) {
        short_text_add(&words, "%s",
                       thread->motion == MOTION_COMPUTES ? "computes"
                       : thread->motion == MOTION_SPINS  ? "spins"
                                                         : "is busy");
    } else {
        system_call_add(&words, thread);
    }
    return words;
}

/* Every package has an __init__.py, so that one goes with its folder. */
static const char *file_name_of(const char *path)
{
    const char *name = path_last_part(path);
    if (name == path || strcmp(name, "__init__.py") != 0)
        return name;
    const char *slash = memrchr(path, '/', (size_t)(name - 1 - path));
    return slash ? slash + 1 : path;
}

short_text frame_place_text(const frame *place)
{
    short_text words = {""};
    if (place && *place->file)
        short_text_add(&words, "%.48s:%d", file_name_of(place->file), place->line);
    if (place && *place->function && strcmp(place->function, "<module>") != 0)
        short_text_add(&words, "%s%.48s", *words.text ? " in " : "", place->function);
    return words;
}

short_text thread_sentence(const snapshot *seen, const seen_thread *thread)
{
    short_text words = thread_name_text(thread), place = frame_place_text(thread_place(thread));
    short_text_add(&words, " %s%s%s", thread_doing_text(seen, thread).text, *place.text ? " at " : "", place.text);
    return words;
}

short_text death_text(const seen_death *death)
{
    short_text words = {""};
    short_text_add(&words, "%d (%.40s) ", death->pid, death->name);
    if (death->was_ended_by_us)
        short_text_add(&words, "was ended by hangguard");
    else if (*death->signal)
        short_text_add(&words, "died of %.16s", death->signal);
    else if (death->exit_code >= 0)
        short_text_add(&words, "exited with %d", death->exit_code);
    else
        short_text_add(&words, "ended");
    return words;
}

short_text ended_process_text(const snapshot *seen, pid_t pid)
{
    const seen_death *death = snapshot_death(seen, pid);
    short_text words = {"a process ended"};
    if (pid > 0)
        snprintf(words.text, sizeof words.text, "%d ended", pid);
    return death ? death_text(death) : words;
}

#include "supervisor/core/progress_signs.h"

#include "base/vector.h"
#include "diagnosis/known_frames.h"
#include "evidence/inspector_process.h"
#include "proc/formats.h"
#include "proc/sleeping_call.h"
#include "proc/tasks.h"
#include "record/json_fields.h"

/* A thread that only checks something and sleeps again needs far less. When it wakes often its caches are warm, and it
 * needs less still. */
#define WORK_PER_WAKING MILLISECOND
#define WORK_PER_FREQUENT_WAKING (MILLISECOND / 4)
#define FREQUENT_WAKING_GAP (5 * MILLISECOND)
/* The CPU time of a thread that is running is up to a tick behind that of its process. */
#define CPU_LAG (10 * MILLISECOND)

enum {
    BUSY_PERCENT = 80,
    MIN_BUSY_RUNS = 3, /* for a thread that yields, and so gets hardly any time on a crowded machine */
};

typedef struct process_counters {
    uint64_t seen_in;
    uint64_t start_ticks;
    nanos cpu;
    uint64_t child_faults; /* these grow with each child that it reaps, however short its life was */
    VECTOR(pid_t) tids;
} process_counters;

/* What one thread did between two samples. */
typedef struct thread_change {
    pid_t tid;
    thread_signs *signs;
    thread_counters by;
    bool is_known; /* the kernel has the counters */
} thread_change;

thread_signs *progress_signs_thread(const progress_signs *self, pid_t tid)
{
    return map_get(&self->threads, (uint64_t)tid);
}

static void *entry_add(map *table, pid_t id, size_t size)
{
    void *entry = calloc(1, size);
    if (entry && map_put(table, (uint64_t)id, entry))
        return entry;
    free(entry);
    return NULL;
}

/* False if it has not run. Without schedstat, which is optional in kernels, that cannot be told. */
static bool change_read(pid_t pid, thread_change *change)
{
    thread_counters before = change->signs->counters, now = before;
    char text[4096], *end = text;
    bool has_times = task_file_read(pid, change->tid, "schedstat", text, sizeof text) > 0;
    now.cpu = strtoll(end, &end, 10);
    now.waited = strtoll(end, &end, 10);
    now.runs = strtoll(end, &end, 10);
    if (now.cpu > 0 && now.cpu == before.cpu && now.runs == before.runs)
        return false;
    task_file_read(pid, change->tid, "status", text, sizeof text);
    now.sleeps = proc_labelled_number(text, "voluntary_ctxt_switches:");
    const char *name = proc_labelled_text(text, "Name:");
    change->signs->is_service = change->tid != pid && thread_name_is_of_service(name);
    change->signs->needs_look = change->tid != pid || thread_name_may_be_rank_agents(name);
    task_file_read(pid, change->tid, "io", text, sizeof text);
    now.read = proc_labelled_number(text, "rchar:");
    now.written = proc_labelled_number(text, "wchar:");
    now.storage = proc_labelled_number(text, "read_bytes:") + proc_labelled_number(text, "write_bytes:");
    change->is_known = has_times && now.cpu > 0 && now.sleeps >= 0 && now.read >= 0;
    change->by = (thread_counters){
        now.cpu - before.cpu,   now.waited - before.waited,   now.runs - before.runs,      now.sleeps - before.sleeps,
        now.read - before.read, now.written - before.written, now.storage - before.storage};
    change->signs->counters = now;
    return true;
}

static void waking_note(pid_t pid, const thread_change *change, nanos now)
{
    thread_signs *signs = change->signs;
    sleep_sort sort = thread_sleep_sort(pid, change->tid);
    signs->woke_at = now;
    if (sort == SLEEP_NOT_SEEN)
        return;
    signs->reads_timer = sort == SLEEP_ON_TIMER;
    *(sort == SLEEP_FOR_EVENT ? &signs->worked_at : &signs->timed_at) = now;
}

/* Threads that take turns at one lock, such as Python's, sleep often and are busy only together. Returns whether it
 * has surely made progress. */
static bool change_note(pid_t pid, const thread_change *change, bool is_process_busy, nanos elapsed, nanos now)
{
    const thread_counters *by = &change->by;
    thread_signs *signs = change->signs;
    nanos usual = by->sleeps * FREQUENT_WAKING_GAP > elapsed ? WORK_PER_FREQUENT_WAKING : WORK_PER_WAKING;
    bool has_worked =
        by->sleeps == 0 ? by->cpu >= WORK_PER_WAKING || by->runs >= MIN_BUSY_RUNS : by->cpu >= by->sleeps * usual;
    if (change->is_known && !has_worked)
        waking_note(pid, change, now);
    else if (change->is_known && (by->sleeps == 0 || is_process_busy))
        signs->busy_at = now;
    else
        signs->worked_at = now;
    bool has_read = by->read > (signs->reads_timer ? (by->sleeps + 1) * (int64_t)sizeof(uint64_t) : 0);
    return has_read || by->written > 0 || by->storage > 0 || (!signs->needs_look && signs->worked_at == now);
}

static void threads_forget(progress_signs *self, process_counters *process, bool only_unseen)
{
    VECTOR_FOREACH (tid, &process->tids) {
        const thread_signs *signs = progress_signs_thread(self, *tid);
        if (signs && (!only_unseen || signs->seen_in != self->samples))
            free(map_remove(&self->threads, (uint64_t)*tid));
    }
    vector_free(&process->tids);
}

static bool threads_sample(progress_signs *self, pid_t pid, process_counters *process, nanos process_cpu, nanos now)
{
    AUTO_VECTOR VECTOR(thread_change) changes = {0};
    pid_t *tids = NULL;
    size_t count = (size_t)nanos_max(0, tasks_list(pid, &tids));
    bool has_progress = count != process->tids.count;
    nanos runnable = 0, explained = 0, elapsed = now - self->sampled_at;
    for (size_t i = 0; i < count; i++) {
        thread_change change = {.tid = tids[i], .signs = progress_signs_thread(self, tids[i])};
        has_progress |= !change.signs;
        if (!change.signs && !(change.signs = entry_add(&self->threads, tids[i], sizeof *change.signs)))
            continue;
        change.signs->seen_in = self->samples;
        if (!change_read(pid, &change))
            continue;
        change.signs->is_service |= tids[i] == self->waiting_tid;
        explained += change.by.cpu;
        runnable += change.by.cpu + change.by.waited;
        has_progress |= !change.signs->is_service && !vector_append(&changes, change);
    }
    threads_forget(self, process, true);
    process->tids.items = tids;
    process->tids.count = process->tids.capacity = count;
    VECTOR_FOREACH (change, &changes)
        has_progress |= change_note(pid, change, runnable * 100 >= elapsed * BUSY_PERCENT, elapsed, now);
    /* The rest was used by threads that came and went in between. */
    return has_progress || process_cpu - explained > CPU_LAG + explained / 2;
}

static bool process_sample(progress_signs *self, proc_id id, nanos now)
{
    process_counters *process = map_get(&self->processes, (uint64_t)id.pid);
    if (!process && !(process = entry_add(&self->processes, id.pid, sizeof *process)))
        return true;
    bool is_new = process->seen_in == 0 || process->start_ticks != id.start_ticks;
    nanos cpu_before = process->cpu;
    process->seen_in = self->samples;
    process->start_ticks = id.start_ticks;
    process->cpu = proc_cpu_time(id.pid);
    if (!is_new && process->cpu == cpu_before && process->cpu >= 0)
        return false;
    proc_stat stat;
    if (proc_stat_refresh(id, &stat) != 0)
        return true;
    bool has_reaped = stat.child_faults != process->child_faults;
    process->child_faults = stat.child_faults;
    /* A guard inside the job reads /proc all the time. */
    bool has_progress =
        !process_name_is_hangguards(stat.name) && threads_sample(self, id.pid, process, process->cpu - cpu_before, now);
    return is_new || has_reaped || has_progress;
}

/* Returns whether there were any. */
static bool unseen_processes_forget(progress_signs *self)
{
    AUTO_VECTOR VECTOR(uint64_t) gone = {0};
    for (size_t i = 0; i < self->processes.capacity; i++) {
        const process_counters *process = self->processes.slots[i].value;
        if (process && process->seen_in != self->samples)
            vector_append(&gone, self->processes.slots[i].key);
    }
    VECTOR_FOREACH (pid, &gone) {
        AUTO_FREE process_counters *process = map_remove(&self->processes, *pid);
        threads_forget(self, process, false);
    }
    return gone.count > 0;
}

bool progress_signs_sample(progress_signs *self, const tree_watch *tree, nanos now)
{
    bool has_progress = self->samples++ == 0;
    const watched_process *process;
    TAILQ_FOREACH (process, &tree->all, link)
        if (process->stat.id.pid != tree->supervisor && strcmp(process->stat.name, INSPECTOR_PROCESS_NAME) != 0)
            has_progress |= process_sample(self, process->stat.id, now);
    self->sampled_at = now;
    return unseen_processes_forget(self) || has_progress;
}

void progress_signs_free(progress_signs *self)
{
    self->samples++;
    unseen_processes_forget(self);
    map_free(&self->processes);
    map_free(&self->threads);
    *self = (progress_signs){0};
}

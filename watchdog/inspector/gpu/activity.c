#include "inspector/gpu/activity.h"

#include "inspector/gpu/completions.h"
#include "inspector/gpu/nvml.h"
#include "record/json.h"
#include "record/json_fields.h"

/* "Now" is the last second. A longer window would take a hang that has just begun for work. */
#define WINDOW SECOND
/* The driver samples a GPU every 200 ms. */
#define SETTLING_TIME (250 * MILLISECOND)
#define NVML_TIME (100 * MILLISECOND)
#define POLL_INTERVAL (20 * MILLISECOND)
/* Each sample goes to one process only, so it takes this long to see most of those who share a GPU. */
#define SHARED_WINDOW (3 * SECOND)

enum {
    /* A kernel that polls a flag gets it from the cache, and shows 0. */
    WORKING_MEMORY_PERCENT = 2
};

typedef struct device_view {
    json_t *charges;
    bool tells_uses;
    nvml_uses uses, earlier_uses;
} device_view;

typedef VECTOR(device_view) device_views;

static device_views devices_view(bool has_nvml)
{
    device_views views = {0};
    for (int index = 0, count = has_nvml ? nvml_count(NULL) : 0; index < count; index++) {
        nvml_device device = nvml_device_at(index, NULL);
        device_view view = {.charges = device ? nvml_charges(device) : NULL};
        view.tells_uses = device && nvml_uses_read(device, WINDOW, &view.uses);
        if (view.uses.count > 0)
            nvml_uses_read(device, SHARED_WINDOW, &view.earlier_uses);
        if (!vector_append(&views, view))
            abort();
    }
    return views;
}

/* In a container, older drivers give the host's pids. These can be matched to ours only if there is one of each.
 * Returns 0 if NVML's pid for the process is not known. */
static pid_t nvml_pid_of(pid_t pid, size_t process_count, const device_views *views)
{
    pid_t only = 0;
    bool is_only = process_count == 1;
    VECTOR_FOREACH (view, views) {
        if (element_with(view->charges, "pid", pid))
            return pid;
        for (size_t i = 0; i < json_array_size(view->charges); i++) {
            pid_t charged = pid_of(json_array_get(view->charges, i));
            is_only &= !only || only == charged;
            only = charged;
        }
    }
    /* A pid that exists here is another process's, and ours has no context. */
    proc_stat other;
    return is_only && only && proc_stat_read(only, &other) == -ESRCH ? only : 0;
}

static const nvml_use *use_of(const nvml_uses *uses, pid_t pid)
{
    VECTOR_FOREACH (use, uses)
        if (use->pid == pid)
            return use;
    return NULL;
}

/* Where its GPUs are not known, it could be on any. */
static void uses_add(gpu_activity *measured, pid_t pid, pid_t nvml_pid, const device_views *views)
{
    bool is_complete = views->count > 0;
    VECTOR_FOREACH (view, views) {
        const json_t *charge = element_with(view->charges, "pid", nvml_pid);
        if (nvml_pid && !charge)
            continue;
        if (nvml_pid == pid && integer_at(charge, "bytes") > 0)
            measured->bytes += integer_at(charge, "bytes");
        const nvml_use *use = nvml_pid ? use_of(&view->uses, nvml_pid) : NULL;
        bool has_company = view->uses.count > (use ? 1 : 0);
        if (nvml_pid && !use && has_company)
            use = use_of(&view->earlier_uses, nvml_pid);
        measured->has_company |= has_company;
        is_complete &= view->tells_uses && !has_company;
        if (use && use->sm_percent > measured->sm_percent)
            measured->sm_percent = use->sm_percent;
        if (use && use->memory_percent > measured->memory_percent)
            measured->memory_percent = use->memory_percent;
    }
    if (measured->sm_percent < 0 && is_complete)
        measured->sm_percent = measured->memory_percent = 0;
}

/* The GPU's clock may have drifted, and then only a change between the two looks shows. */
static void completions_compare(gpu_activity *measured, const gpu_process *process)
{
    nanos latest = completions_latest(&process->target->space, process->memory);
    nanos age = clock_read(CLOCK_REALTIME) - latest;
    measured->shows_completions = latest > 0;
    measured->finishes_work = latest != process->first_completion || (age >= 0 && age < WINDOW);
}

/* Work that finished just before the first look may have been the last before a hang. That shows only when more
 * follows, or when it has left the window, and NVML's last sample of it too. */
static bool needs_watching(const gpu_process *process)
{
    nanos age = clock_read(CLOCK_REALTIME) - process->first_completion;
    return clock_now() < process->looked_at + SETTLING_TIME ||
           (age >= 0 && age < WINDOW + SETTLING_TIME &&
            completions_latest(&process->target->space, process->memory) == process->first_completion);
}

/* Only then does it mean anything that a process has no counters: another driver may keep them elsewhere. */
static bool driver_shows_completions(const gpu_process_list *all)
{
    VECTOR_FOREACH (each, all)
        if ((*each)->first_completion > 0)
            return true;
    return false;
}

gpu_activity *activities_measure(const gpu_process_list *all, nanos deadline)
{
    gpu_activity *activities = calloc(all->count, sizeof *activities);
    bool has_nvml = nvml_open(NULL) == 0;
    VECTOR_FOREACH (each, all)
        while (clock_now() + POLL_INTERVAL < deadline - NVML_TIME && needs_watching(*each))
            usleep(POLL_INTERVAL / 1000);
    nanos now = clock_now();

    AUTO_VECTOR device_views views = devices_view(has_nvml);
    bool has_counters = driver_shows_completions(all);
    for (size_t i = 0; activities && i < all->count; i++) {
        pid_t pid = all->items[i]->target->id.pid, nvml_pid = nvml_pid_of(pid, all->count, &views);
        bool is_settled = now >= all->items[i]->looked_at + SETTLING_TIME;
        activities[i] = (gpu_activity){.sm_percent = -1, .memory_percent = -1, .is_settled = is_settled};
        uses_add(&activities[i], pid, nvml_pid, &views);
        completions_compare(&activities[i], all->items[i]);
        activities[i].lacks_context =
            has_counters && all->items[i]->memory >= 0 && !activities[i].shows_completions && !nvml_pid;
    }
    return activities;
}

static const char *activity_name(const gpu_activity *measured)
{
    /* On a shared GPU, the memory traffic in a process's samples may be its neighbour's. */
    bool moves_memory =
        measured->memory_percent >= WORKING_MEMORY_PERCENT && !(measured->has_company && measured->shows_completions);
    if (measured->finishes_work || moves_memory)
        return "working";
    if (measured->sm_percent > 0)
        return "spinning";
    if ((measured->sm_percent == 0 && measured->is_settled) || measured->lacks_context)
        return "idle";
    return measured->shows_completions ? "stalled" : NULL;
}

json_t *activity_describe(const gpu_activity *measured)
{
    return json_pack("{s:s?, s:o, s:o}", "activity", activity_name(measured), "sm_percent",
                     json_known_integer(measured->sm_percent), "memory_percent",
                     json_known_integer(measured->memory_percent));
}

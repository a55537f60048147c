/* The `gpu` field: what the GPU does for a process, and what that shares with others. */
#include "gpu_jobs.h"

GPU_SUITE(activity);

/* In `facts`, each @ is the job's pid. */
static void assert_activity(pid_t job, const char *facts, const char *filter)
{
    const char *machine = ONE_GPU;
    for (; *facts; facts++)
        machine = *facts == '@' ? text_format("%s%d", machine, job) : text_format("%s%c", machine, *facts);
    nvml_stage(machine);
    assert_has(gpu_of(inspect_fields(job), job), filter);
}

Test(activity, nvml_tells_spinning_from_working_and_from_idle)
{
    pid_t job = job_start("", "sleep");
    assert_activity(job, "compute @ 518\nuse @ 99 0\n", "{'activity': 'spinning', 'sm_percent': 99}");
    assert_activity(job, "compute @ 518\nuse @ 99 20\n", "{'activity': 'working', 'memory_percent': 20}");
    assert_activity(job, "compute @ 518\n", "{'activity': 'idle', 'sm_percent': 0}");
    assert_activity(job, "compute @ 518\nbusy yes\n", "{'activity': 'stalled', 'sm_percent': null}");
}

Test(activity, kernels_that_finish_are_work_though_they_move_no_memory_and_whatever_the_gpu_s_clock_says)
{
    assert_activity(job_start("work=0", "sleep"), "compute @ 518\nuse @ 100 0\n", "{'activity': 'working'}");
    assert_activity(job_start("work=5000", "sleep"), "compute @ 518\nuse @ 100 0\n", "{'activity': 'working'}");
}

Test(activity, a_hang_that_has_just_begun_is_not_taken_for_work)
{
    assert_activity(job_start("finish", "sleep"), "compute @ 518\nuse @ 60 0\n", "{'activity': 'spinning'}");
}

Test(activity, a_busy_neighbour_makes_a_process_neither_idle_nor_working)
{
    pid_t job = job_start("", "sleep");
    assert_activity(job, "compute @ 518\nuse 5000000 100 30\n", "{'activity': 'stalled', 'sm_percent': null}");
    assert_activity(job, "compute @ 518\nuse @ 50 30\nuse 5000000 50 30\n", "{'activity': 'spinning'}");
    assert_activity(job, "compute @ 518\ngpu GPU-bbbb 1 8192 600\nuse 5000000 100 30\n", "{'activity': 'idle'}");
}

Test(activity, the_host_s_pids_are_matched_only_where_there_is_no_choice)
{
    pid_t job = job_start("", "sleep");
    assert_activity(job, "compute 5000000 518\nuse 5000000 100 0\n", "{'activity': 'spinning'}");
    assert_activity(job, "compute 5000000 518\ncompute 5000001 518\nuse 5000000 100 0\n", "{'activity': 'stalled'}");
    assert_activity(job, "compute 5000000 518\ncompute 5000001 518\n", "{'activity': 'idle'}");
    assert_activity(job, "compute 1 518\nuse 1 100 0\n", "{'activity': 'stalled'}");
}

Test(activity, under_mig_or_without_nvml_only_finished_work_shows)
{
    static const char mig[] = "container yes\ngpu MIG-1 0 1024 600\ncompute @ 518\n";
    pid_t job = job_start("", "sleep");
    assert_activity(job, mig, "{'activity': 'stalled', 'sm_percent': null}");
    assert_activity(job, "fail nvmlInit_v2 9\n", "{'activity': 'stalled'}");
    assert_activity(job_start("work=0", "sleep"), mig, "{'activity': 'working'}");
}

Test(activity, a_launcher_with_no_context_is_idle_beside_its_busy_worker)
{
    pid_t root = tree_start("gpu_job contextless ready=launcher sleep & gpu_job ready=worker sleep; :");
    pid_t launcher = role_pid("launcher"), worker = role_pid("worker");
    const char *busy = text_format(ONE_GPU "compute %d 518\nuse %d 100 0\n", worker, worker);
    nvml_stage(busy);
    assert_has(gpu_of(inspect_fields(root), launcher), "{'activity': 'idle'}");
    /* Alone, it may as well be on a driver whose counters we cannot read. */
    assert_has(gpu_of(inspect_fields(launcher), launcher), "{'activity': null}");
    nvml_stage(text_format("%scompute %d 518\n", busy, launcher));
    assert_has(gpu_of(inspect_fields(root), launcher), "{'activity': null}");
    nvml_stage("fail nvmlInit_v2 9\n");
    assert_has(gpu_of(inspect_fields(root), launcher), "{'activity': 'idle'}");
}

static json_t *shared_of(pid_t root, pid_t pid)
{
    return json_object_get(gpu_of(inspect_fields(root), pid), "shared");
}

Test(activity, an_event_is_followed_to_its_maker_alive_or_dead)
{
    pid_t root = tree_start("gpu_job record ready=maker sleep & until test -s maker.pid; do sleep 0.01; done\n"
                            "gpu_job import=$! import=5000000 ready=user sleep; :");
    pid_t maker = role_pid("maker");
    json_t *shared = shared_of(root, role_pid("user"));
    records_only(shared, text_format("{'kind': 'event', 'maker': %d, 'maker_ended': false, 'pending': 1, 'pids': [%d]}",
                                     maker, maker));
    records_only(shared, "{'kind': 'event', 'maker': 5000000, 'maker_ended': true, 'pending': 0, 'pids': []}");
}

Test(activity, a_pool_s_descriptor_is_matched_across_processes)
{
    pid_t root = tree_start("gpu_job pool ready=exporter fork ready=importer sleep & gpu_job ready=other sleep; :");
    pid_t importer = role_pid("importer"), other = role_pid("other");
    records_only(shared_of(root, role_pid("exporter")), text_format("{'kind': 'pool', 'pids': [%d]}", importer));
    cr_assert_eq(json_array_size(shared_of(root, other)), 0);
}

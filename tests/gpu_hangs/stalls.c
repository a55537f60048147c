/* --stall, for a job that waits for its GPU. */
#include "gpu_jobs.h"

GPU_SUITE(stalls);

static void assert_ended_by(const char *trigger, const char *limit, const char *job)
{
    gpu_devices_stage();
    const char *run = "exec hangguard run --report r.jsonl --gpu-dump off --stall 0.5";
    assert_status(shell_run(text_format("%s --timeout %s %s", run, limit, job)), 124);
    records_only(records_read("r.jsonl"), text_format("{'event': 'hang', 'trigger': '%s'}", trigger));
}

Test(stalls, a_kernel_that_spins_is_no_progress)
{
    assert_ended_by("stall", "1h", "gpu_job kernel sync");
}

Test(stalls, a_gpu_that_works_is_progress)
{
    assert_ended_by("limit", "3", "gpu_job kernel work=0 sleep");
}

Test(stalls, a_launcher_that_has_only_counted_the_gpus_is_no_progress)
{
    assert_ended_by("stall", "20", "sh -c 'gpu_job contextless sleep & gpu_job kernel sync'");
}

Test(stalls, a_gpu_about_which_nothing_is_known_is_progress)
{
    nvml_stage("fail nvmlInit_v2 9\n");
    assert_ended_by("limit", "3", "gpu_job contextless sleep");
}

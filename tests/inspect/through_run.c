/* Evidence and the GPU's verdict as `hangguard run` gives them. */
#include "stuck_processes.h"

#include <signal.h>

#define RUN "hangguard", "run", "--report", "report"
/* Long enough for a fixture to get stuck on a loaded machine. */
#define TIME_OUT "--timeout", "2s", "--evidence", AMPLE

SANDBOXED_SUITE(through_run);

static json_t *record_of(const char *event)
{
    return records_only(records_read("report"), text_format("{'event': '%s'}", event));
}

Test(through_run, a_timeout_names_the_cause_and_leaves_the_stacks_to_the_report)
{
    command_result result = command_run(ARGV(RUN, TIME_OUT, "stuck", "full-pipe"));
    assert_status(result, 124);
    json_t *hang = record_of("hang");
    pid_t child = role_pid("child");
    assert_cause(hang, "deadlock", PIDS(role_pid("parent"), child));
    assert_contains(functions_of(hang, main_thread_in(hang, role_pid("parent")), "stack"), " wait_for_child ");
    assert_contains(result.err, "likely cause: deadlock");
    assert_lacks(result.err, "native");
    cr_assert_leq(text_count(result.err, "\n"), 8, "%s", result.err);
    /* The evidence did not free the writer, and the inspector is no part of the job. */
    records_only(records_read("report"), text_format("{'event': 'exit', 'pid': %d, 'outcome': 'timed_out'}", child));
    cr_assert_eq(records_count(records_read("report"), "{'event': 'exit'}"), 2);
    assert_nothing_left();
}

Test(through_run, with_no_report_the_stacks_go_to_a_private_file_that_the_message_names)
{
    command_result result =
        shell_run("TMPDIR=$PWD hangguard run --junit junit --timeout 2s --evidence " AMPLE " stuck spin");
    assert_status(result, 124);
    const char *line = text_format("  full stacks: %s", shell_run("ls $PWD/hangguard-stacks-*").out);
    assert_contains(result.err, line);
    assert_contains(file_read("junit"), line);
    assert_lacks(result.err, "      spinner (");
    assert_contains(shell_run("cat hangguard-stacks-*").out, "      spinner (");
    cr_assert_str_eq(shell_run("stat -c %a hangguard-stacks-*").out, "600\n");
}

Test(through_run, stacks_that_cannot_be_written_go_to_the_log)
{
    command_result result = shell_run("TMPDIR=$PWD/missing hangguard run --timeout 2s --evidence " AMPLE " stuck spin");
    assert_status(result, 124);
    assert_contains(result.err, "No such file or directory; these are the stacks");
    assert_contains(result.err, "      spinner (");
}

Test(through_run, the_first_line_comes_before_the_evidence)
{
    inspector_replace("cat err >seen.new; mv seen.new seen; exit 1");
    command_result result = shell_run("./hangguard run --timeout 0.1 --evidence " AMPLE " sleep 1000 2>err");
    assert_status(result, 124);
    assert_contains(file_read("seen"), "timed out after 100ms");
    assert_contains(file_read("err"), "ended before it was done");
}

Test(through_run, an_inspector_that_hangs_is_given_up_and_is_neither_a_leak_nor_an_exit)
{
    inspector_replace("trap '' TERM; sleep 1000 & wait");
    command_result result =
        command_run(ARGV("./hangguard", "run", "--report=report", "--timeout=0.1", "--evidence=0.5", "sleep", "1000"));
    assert_status(result, 124);
    cr_assert_str_eq(field_text(json_object_get(record_of("hang"), "evidence"), "status"), "timed_out");
    cr_assert_str_eq(field_text(record_of("exit"), "name"), "sleep");
    records_summary(records_read("report"), "{'leaked': 0, 'survivors': 0}");
    EVENTUALLY(descendants_alive() == 0);
}

Test(through_run, orphans_and_zombies_that_died_earlier_are_listed)
{
    file_write("job", "(sh -c 'echo $$ >orphan.pid; sleep 0.1; kill -USR1 $$' &); exec stuck dead-peer");
    command_result result = command_run(ARGV(RUN, TIME_OUT, "sh", "job"));
    json_t *earlier = json_object_get(record_of("hang"), "earlier");
    records_only(earlier, text_format("{'pid': %d, 'signal': 'SIGUSR1'}", role_pid("orphan")));
    records_only(earlier, text_format("{'pid': %d, 'signal': 'SIGKILL'}", role_pid("dead")));
    assert_contains(result.err, text_format("earlier: %d (stuck) died of SIGKILL", role_pid("dead")));
}

Test(through_run, an_orphan_that_keeps_a_pipeline_open_is_named)
{
    assert_status(command_run(ARGV(RUN, TIME_OUT, "sh", "-c", "(sleep 1000 & echo $! >child.pid) | cat")), 124);
    json_t *cause = json_object_get(record_of("hang"), "cause");
    cr_assert_str_eq(field_text(cause, "mechanism"), "inherited_descriptor");
    cr_assert_str_eq(json_text(json_object_get(cause, "culprits")), text_format("[%d]", role_pid("child")));
}

static const char *mechanism_of(const char *script)
{
    remove("report");
    assert_status(command_run(ARGV(RUN, TIME_OUT, "bash", "-c", script)), 124);
    return field_text(json_object_get(record_of("hang"), "cause"), "mechanism");
}

Test(through_run, a_program_that_captures_its_own_output_is_still_the_writer_of_its_pipeline)
{
    cr_assert_str_eq(mechanism_of("(exec 3>&1 >log; exec sleep 1000) | cat"), "unknown");
    file_write("job.py", "import os, time\nos.dup(1)\nos.close(1)\ntime.sleep(1000)\n");
    cr_assert_str_eq(mechanism_of("exec 3> >(cat); python3 job.py >&3 3>&- & exec 3>&-; wait"), "unknown");
}

Test(through_run, a_command_that_got_the_pipe_by_accident_is_not)
{
    cr_assert_str_eq(mechanism_of("exec 3> >(cat); sleep 1000 & exec 3>&-; wait"), "inherited_descriptor");
}

Test(through_run, the_tail_of_relayed_output_is_kept)
{
    file_write("job", "seq 5000; echo last words API_KEY=hunter2; exec sleep 1000");
    cr_assert_eq(command_run(ARGV(RUN, "--idle", "2s", "sh", "job")).status, 124);
    assert_contains(field_text(record_of("hang"), "output_tail"), "5000\nlast words API_KEY=***\n");
}

Test(through_run, under_yama_the_reaper_takes_no_signal_from_a_job_that_goes_on)
{
    obstacle_set("yama signal-race");
    command wrapper = command_start(ARGV(RUN, TIME_OUT, "--observe", "stuck", "count-signals"));
    pid_t child = role_pid("child");
    EVENTUALLY(strstr(file_read("report"), "\"hang\""));
    cr_assert(file_exists("refused") && file_exists("raced"));
    json_t *hang = record_of("hang");
    assert_contains(functions_of(hang, main_thread_in(hang, child), "stack"), " spin ");

    kill(child, SIGRTMIN + 1);
    EVENTUALLY(strchr(file_read("signals"), '\n'));
    cr_assert_str_eq(file_read("signals"), "1\n");
    kill(child, SIGKILL);
    cr_assert_eq(command_finish(wrapper).status, 128 + SIGKILL);
}

Test(through_run, only_a_hang_loads_libdw_and_only_a_gpu_job_nvml)
{
    nvml_stage("gpu GPU-aaaa 0 8192 0\n");
    const char *loaded = shell_run("LD_DEBUG=files LD_DEBUG_OUTPUT=pass hangguard run true; cat pass.*").out;
    assert_contains(loaded, "libc.so");
    assert_lacks(loaded, "libdw");
    assert_lacks(loaded, "libnvidia-ml");
    loaded = shell_run("LD_DEBUG=files LD_DEBUG_OUTPUT=hang hangguard run --timeout 0.1 sleep 9; cat hang.*").out;
    assert_contains(loaded, "libdw");
    assert_lacks(loaded, "libnvidia-ml");
}

static void assert_gpu(const char *verdict, pid_t holder)
{
    json_t *gpu = records_only(records_read("report"), text_format("{'event': 'gpu', 'verdict': '%s'}", verdict));
    cr_assert_str_eq(field_text(gpu, "device"), "GPU-aaaa");
    records_only(json_object_get(gpu, "holders"), text_format("{'pid': %d}", holder));
}

Test(through_run, a_killed_job_has_released_the_gpu_that_a_neighbour_still_holds)
{
    gpu_devices_stage();
    pid_t neighbour = holder_start("nvidiactl nvidia0");
    command_result result = command_run(ARGV(RUN, TIME_OUT, "stuck", "mapper", "/dev/nvidia0"));
    assert_status(result, 124);
    assert_gpu("released", role_pid("child"));
    assert_contains(result.err, "GPU 0 released");
    cr_assert(process_is_alive(neighbour) && !process_is_alive(role_pid("child")));
}

Test(through_run, so_has_a_cancelled_one)
{
    gpu_devices_stage();
    command wrapper = command_start(ARGV(RUN, "stuck", "mapper", "/dev/nvidia0"));
    pid_t holder = role_blocked("child");
    kill(wrapper.pid, SIGTERM);
    cr_assert_eq(command_finish(wrapper).status, 128 + SIGTERM);
    assert_gpu("released", holder);
}

#define LEAK_HOLDER "stuck mapper /dev/nvidia0 & until [ -s child.pid ]; do sleep 0.01; done"

Test(through_run, so_has_a_leak)
{
    gpu_devices_stage();
    cr_assert_eq(command_run(ARGV(RUN, "sh", "-c", LEAK_HOLDER)).status, 0);
    assert_gpu("released", role_pid("child"));
}

Test(through_run, a_holder_that_is_kept_on_purpose_does_not_fail_the_job)
{
    gpu_devices_stage();
    cr_assert_eq(command_run(ARGV(RUN, "--keep", "stuck", "sh", "-c", LEAK_HOLDER)).status, 0);
    cr_assert(process_is_alive(role_pid("child")));
    cr_assert_eq(records_count(records_read("report"), "{'event': 'gpu'}"), 0);
}

Test(through_run, a_holder_that_cannot_be_ended_gives_held_and_122)
{
    gpu_devices_stage();
    file_write("job", "cp \"$BUILD/tests/fixtures/stuck\" .; PATH=.:$PATH; setpriv --reuid=65534 " LEAK_HOLDER);
    command_result result =
        command_run(ARGV("setpriv", "--bounding-set=-kill", RUN, "--outer-guard", "0.5", "sh", "job"));
    assert_status(result, 122);
    assert_gpu("held", role_pid("child"));
    assert_contains(result.err, text_format("GPU 0 still held by %d", role_pid("child")));
}

Test(through_run, a_kill_under_mps_is_warned_of)
{
    setenv("CUDA_MPS_PIPE_DIRECTORY", ".", 1);
    command_result result = command_run(ARGV(RUN, "--timeout", "0.1", "sleep", "1000"));
    assert_lacks(result.err, "MPS");
    file_write("control", "");
    result = command_run(ARGV(RUN, "--timeout", "0.1", "sleep", "1000"));
    assert_contains(result.err, "MPS");
}

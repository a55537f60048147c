/* --stall, on the jobs of pacer.c. */
#include "guarded.h"

#include <linux/perf_event.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

SANDBOXED_SUITE(stall);

/* A healthy job of pacer.c lasts four times as long. */
#define STALLING "hangguard", "run", "--report", REPORT, "--timeout", "1h", "--deadlock", "ignore", "--stall", "0.5"

static json_t *assert_stalled(command_result result)
{
    assert_status(result, 124);
    assert_contains(result.err, " made no progress for 500ms and is stalled after ");
    assert_nothing_left();
    json_t *hang = records_only(report(), "{'event': 'hang', 'trigger': 'stall', 'stall_s': 0.5, 'layer': 'child'}");
    cr_assert_geq(field_number(hang, "elapsed_s"), 0.5);
    return hang;
}

static void assert_progress(const char *way)
{
    command_result result = command_run(ARGV(STALLING, "pacer", way));
    assert_status(result, 0);
    cr_assert_str_eq(result.err, "");
}

static void skip_without_samples(void)
{
    struct perf_event_attr clock = {.size = sizeof clock, .type = PERF_TYPE_SOFTWARE, .exclude_kernel = true};
    if (syscall(SYS_perf_event_open, &clock, 0, -1, -1, PERF_FLAG_FD_CLOEXEC) < 0)
        cr_skip_test("perf_event_open is forbidden here, so a running thread cannot be seen");
}

Test(stall, a_long_sleep_is_one)
{
    assert_stalled(command_run(ARGV(STALLING, "sh", "-c", "sleep 1000; true")));
}

Test(stall, polling_is_no_progress)
{
    assert_stalled(command_run(ARGV(STALLING, "pacer", "polls")));
}

Test(stall, the_reads_of_a_timerfd_are_no_progress)
{
    assert_stalled(command_run(ARGV(STALLING, "pacer", "ticks-by-timerfd")));
}

Test(stall, the_heartbeats_of_nccl_are_no_progress)
{
    assert_stalled(command_run(ARGV(STALLING, "pacer", "polls-beside-tcp-heartbeats")));
}

/* Runs a worker under a stand-in for torchrun's agent, which talks to its store by TCP. The worker is forked, so it has
 * the agent's frames below its own. */
static command_result agent_run(const char *work)
{
    assert_status(shell_run("mkdir -p site-packages/torch/distributed/elastic/agent"), 0);
    file_write("site-packages/torch/distributed/elastic/agent/api.py",
               "import multiprocessing, pathlib, socket, time\n"
               "def step(store):\n"
               "    store.send(b'x')\n"
               "    sum(range(200000))\n"
               "    time.sleep(0.05)\n"
               "def run(work):\n"
               "    pathlib.Path('/proc/self/comm').write_text('pt_elastic')\n"
               "    listener = socket.create_server(('127.0.0.1', 0))\n"
               "    store = socket.create_connection(listener.getsockname())\n"
               "    worker = multiprocessing.get_context('fork').Process(target=work, args=(store,))\n"
               "    worker.start()\n"
               "    while worker.is_alive(): step(store)\n");
    file_write("job.py", text_format("import time\n"
                                     "from torch.distributed.elastic.agent import api\n"
                                     "def work(store):\n"
                                     "    %s\n"
                                     "api.run(work)\n",
                                     work));
    return command_run(ARGV(STALLING, "env", "PYTHONPATH=site-packages", "python3", "job.py"));
}

Test(stall, the_agent_of_torchrun_makes_no_progress)
{
    assert_stalled(agent_run("store.close(); time.sleep(1000)"));
}

Test(stall, a_worker_that_this_agent_forked_does)
{
    assert_status(agent_run("for _ in range(40): store.send(b'x'); time.sleep(0.05)"), 0);
}

Test(stall, so_does_one_that_only_computes_under_its_name)
{
    assert_status(agent_run("for _ in range(40): sum(range(200000)); time.sleep(0.05)"), 0);
}

Test(stall, spinning_is_no_progress)
{
    skip_without_samples();
    assert_stalled(command_run(ARGV(STALLING, "pacer", "spins")));
}

Test(stall, the_counting_of_a_library_that_polls_is_no_progress)
{
    skip_without_samples();
    assert_stalled(command_run(ARGV(STALLING, "pacer", "stays-in-library")));
}

Test(stall, io_is_progress)
{
    assert_progress("writes");
}

Test(stall, a_thread_that_is_woken_is_progress)
{
    assert_progress("posts");
}

Test(stall, a_wait_that_ends_before_its_timeout_is_progress)
{
    assert_progress("sends");
}

Test(stall, data_on_a_tcp_connection_is_progress)
{
    assert_progress("sends-by-tcp");
}

Test(stall, work_between_sleeps_is_progress)
{
    assert_progress("computes-between-sleeps");
}

Test(stall, children_too_short_to_be_seen_are_progress)
{
    assert_progress("starts-children");
}

Test(stall, one_call_of_a_library_after_another_is_progress)
{
    assert_progress("passes-through-library");
}

Test(stall, spinning_for_one_message_after_another_is_progress)
{
    assert_progress("spins-for-each-message");
}

Test(stall, a_loop_that_reads_the_clock_may_end)
{
    assert_progress("spins-until-a-time");
}

static command_result coroutine_run(const char *body)
{
    file_write("job.py", text_format("import asyncio\nasync def main():\n%sasyncio.run(main())\n", body));
    return command_run(ARGV(STALLING, "python3", "job.py"));
}

Test(stall, an_asyncio_task_that_moves_on_to_other_lines_is_progress)
{
    const char *body = "";
    for (int i = 0; i < 30; i++)
        body = text_format("%s    await asyncio.sleep(0.1)\n", body);
    assert_status(coroutine_run(body), 0);
}

Test(stall, one_that_polls_is_not)
{
    assert_stalled(coroutine_run("    while True: await asyncio.sleep(0.05)\n"));
}

Test(stall, a_computation_in_registers_is_left_to_the_limit)
{
    assert_status(command_run(ARGV(STALLING, "--timeout", "2", "busy2", "integers")), 124);
    records_only(report(), "{'event': 'hang', 'trigger': 'limit'}");
}

Test(stall, an_observer_records_it_once_and_ends_nothing)
{
    command wrapper = command_start(ARGV(STALLING, "--observe", "sh", "-c", "echo $$ >ready; exec sleep 1000"));
    EVENTUALLY(strstr(command_err(wrapper), "only observing"));
    kill(file_await_pid("ready"), SIGUSR1);
    assert_status(command_finish(wrapper), 128 + SIGUSR1);
    records_only(report(), "{'event': 'hang', 'trigger': 'stall', 'observed': true}");
}

Test(stall, it_waits_for_a_debugger_to_leave)
{
    command wrapper = command_start(
        ARGV(STALLING, "sh", "-c", "echo $$ >ready; until [ -e traced ]; do sleep 0.01; done; exec sleep 1000"));
    pid_t pid = file_await_pid("ready");
    if (ptrace(PTRACE_SEIZE, pid, NULL, NULL) < 0)
        cr_skip_test("ptrace is forbidden here");
    file_write("traced", "");
    sleep_seconds(2);
    cr_assert_str_eq(command_err(wrapper), "");
    cr_assert(ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) == 0 && waitpid(pid, NULL, __WALL) == pid &&
              ptrace(PTRACE_DETACH, pid, NULL, NULL) == 0);
    assert_stalled(command_finish(wrapper));
}

Test(stall, it_needs_evidence)
{
    command_result result = command_run(ARGV(STALLING, "--evidence", "0", "true"));
    assert_status(result, 125);
    assert_contains(result.err, "--stall cannot be used with --evidence 0");
}

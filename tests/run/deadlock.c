/* --deadlock and --slow: what happens before the limit. */
#include "guarded.h"

#include "base/array.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

SANDBOXED_SUITE(deadlock);

/* No test can last until this limit, and a loaded machine does not run into this time box. */
#define RUN "hangguard", "run", "--report", REPORT, "--timeout", "1h", "--evidence", "15s"
#define ENDING RUN, "--deadlock", "end"
/* For a test that something does not happen: more than a proof and its confirmation take. */
#define TIME_TO_PROVE_S 2.5

static json_t *assert_ended_as_deadlock(command_result result)
{
    assert_status(result, 124);
    assert_contains(result.err, " is deadlocked after ");
    assert_contains(result.err, "(its limit is 1h)");
    assert_nothing_left();
    records_summary(report(), "{'outcome': 'timed_out', 'layer': 'child'}");
    return records_only(report(), "{'event': 'hang', 'trigger': 'deadlock', 'cause': {'certainty': 'proven'}}");
}

static void assert_passes_in_silence(command_result result)
{
    assert_status(result, 0);
    cr_assert_str_eq(result.err, "");
}

Test(deadlock, end_makes_it_a_timeout_at_once)
{
    command_result result = command_run(ARGV(ENDING, "deadlocker", "after-a-sleep"));
    json_t *hang = assert_ended_as_deadlock(result);
    cr_assert_geq(field_number(hang, "elapsed_s"), 1);
    cr_assert_eq(field_number(hang, "limit_s"), 3600);
    assert_exit(file_await_pid("ready"), "'outcome': 'timed_out', 'signal': 'SIGTERM'");
    assert_contains(command_run(ARGV("hangguard", "report", "--json", REPORT)).out, "deadlocker is deadlocked after ");
}

Test(deadlock, it_may_be_partial)
{
#ifndef __x86_64__
    cr_skip_test("a function's calls are followed only on x86-64");
#endif
    assert_ended_as_deadlock(command_run(ARGV(ENDING, "deadlocker", "beside-a-ticking-thread")));
    remove(REPORT);
    const char *script = "bash -c 'deadlocker beside-a-ticking-thread; true'; true";
    assert_ended_as_deadlock(command_run(ARGV(ENDING, "sh", "-c", script)));
}

/* Each script has a way to go on that lies outside the deadlocked process. */
Test(deadlock, a_partial_one_is_left_to_a_script_that_will_end_it)
{
    const char *const killers[] = {"(sleep 3; kill $(cat ready)) &", "( (sleep 3; kill $(cat ready)) & );",
                                   "timeout 3"};
    for (size_t i = 0; i < ARRAY_LENGTH(killers); i++) {
        const char *script = text_format("exec 2>log; %s deadlocker beside-a-ticking-thread; sleep 0.2", killers[i]);
        assert_passes_in_silence(command_run(ARGV(ENDING, "sh", "-c", script)));
    }
}

Test(deadlock, it_may_span_processes_below_a_shell)
{
    assert_ended_as_deadlock(command_run(ARGV(ENDING, "sh", "-c", "deadlocker on-a-full-pipe; true")));
}

Test(deadlock, it_is_ended_in_a_job_with_no_limit_and_tried_again)
{
    const char *script = "[ $HANGGUARD_ATTEMPT = 2 ] || exec deadlocker for-itself";
    command_result result = command_run(ARGV(ENDING, "--timeout", "0", "--retries", "1", "sh", "-c", script));
    assert_status(result, 0);
    assert_contains(result.err, "(it has no limit)");
}

Test(deadlock, by_default_it_is_reported_once_and_changes_nothing)
{
    command wrapper = command_start(ARGV(RUN, "deadlocker", "for-itself"));
    EVENTUALLY(strstr(command_err(wrapper), "full stacks: "));
    sleep_seconds(TIME_TO_PROVE_S);
    kill(file_await_pid("ready"), SIGUSR1);
    command_result result = command_finish(wrapper);
    assert_status(result, 128 + SIGUSR1);
    cr_assert_eq(text_count(result.err, "deadlocker is deadlocked after "), 1, "%s", result.err);
    assert_contains(result.err, "--deadlock end would end it now");
    cr_assert_eq(records_count(report(), "{'event': 'hang'}"), 0);
}

Test(deadlock, ignore_leaves_it_to_the_limit)
{
    command_result result =
        command_run(ARGV(RUN, "--deadlock", "ignore", "--timeout", "4.5", "deadlocker", "for-itself"));
    assert_status(result, 124);
    assert_lacks(result.err, "is deadlocked");
    records_only(report(), "{'event': 'hang', 'trigger': 'limit'}");
}

Test(deadlock, an_observer_records_it_and_ends_nothing)
{
    command wrapper = command_start(ARGV(ENDING, "--observe", "deadlocker", "for-itself"));
    EVENTUALLY(strstr(command_err(wrapper), "only observing"));
    kill(file_await_pid("ready"), SIGUSR1);
    assert_status(command_finish(wrapper), 128 + SIGUSR1);
    records_only(report(), "{'event': 'hang', 'trigger': 'deadlock', 'observed': true}");
}

Test(deadlock, a_slow_holder_is_none)
{
    assert_passes_in_silence(command_run(ARGV(ENDING, "deadlocker", "for-a-slow-holder")));
}

Test(deadlock, nor_is_a_wait_that_an_alarm_ends)
{
    assert_passes_in_silence(command_run(ARGV(ENDING, "deadlocker", "until-an-alarm")));
}

Test(deadlock, nor_a_stuck_child_that_its_parent_will_kill)
{
    const char *script = "deadlocker for-itself & sleep 3; kill -INT $! && kill -KILL $!; wait";
    assert_passes_in_silence(command_run(ARGV(ENDING, "sh", "-c", script)));
}

Test(deadlock, nor_one_that_a_guard_inside_the_job_will_end)
{
    const char *script = "hangguard run --timeout 3 deadlocker for-itself 2>inner; [ $? = 124 ]";
    assert_passes_in_silence(command_run(ARGV(ENDING, "sh", "-c", script)));
}

Test(deadlock, a_process_under_a_debugger_is_left_alone_until_that_lets_go)
{
    command wrapper = command_start(ARGV(ENDING, "deadlocker", "after-a-sleep"));
    pid_t deadlocker = file_await_pid("ready");
    if (ptrace(PTRACE_SEIZE, deadlocker, NULL, NULL) < 0)
        cr_skip_test("ptrace is refused here");
    sleep_seconds(TIME_TO_PROVE_S);
    cr_assert_str_eq(command_err(wrapper), "");
    cr_assert(ptrace(PTRACE_INTERRUPT, deadlocker, NULL, NULL) == 0 && waitpid(deadlocker, NULL, __WALL) == deadlocker);
    cr_assert(ptrace(PTRACE_DETACH, deadlocker, NULL, NULL) == 0);
    assert_ended_as_deadlock(command_finish(wrapper));
}

Test(deadlock, looks_interrupt_no_call)
{
    command_result result = command_run(ARGV(ENDING, "--slow", "50ms", "deadlocker", "counting-interruptions"));
    assert_status(result, 0);
    assert_contains(result.err, "is still running");
}

/* As ./hangguard, with an inspector that notes each start and then runs `script`. */
static void inspector_replace(const char *script)
{
    file_write("hangguard-inspector", text_format("#!/bin/sh\necho >>looks; %s\n", script));
    cr_assert_eq(shell_run("chmod +x hangguard-inspector; cp \"$BUILD/bin/hangguard\" .").status, 0);
}

Test(deadlock, a_job_that_sleeps_or_computes_gets_no_look)
{
    inspector_replace("");
    const char *script = "sleep 1.5; timeout 1.5 sh -c 'while :; do :; done'; true";
    assert_passes_in_silence(command_run(ARGV("./hangguard", "run", "--deadlock", "end", "sh", "-c", script)));
    cr_assert_not(file_exists("looks"));
}

Test(deadlock, a_look_that_hangs_holds_up_neither_the_job_nor_its_end)
{
    inspector_replace("exec sleep 1000");
    command wrapper =
        command_start(ARGV("./hangguard", "run", "--timeout=2h", "--evidence=1h", "deadlocker", "for-itself"));
    EVENTUALLY(file_exists("looks"));
    kill(file_await_pid("ready"), SIGUSR1);
    command_result result = command_finish(wrapper);
    assert_status(result, 128 + SIGUSR1);
    cr_assert_str_eq(result.err, "");
    assert_nothing_left();
}

Test(deadlock, nor_its_limit)
{
    inspector_replace("[ $(wc -l <looks) = 1 ] && exec sleep 1000");
    command_result result = command_run(ARGV("./hangguard", "run", "--deadlock=end", "--timeout=3", "--evidence=1h",
                                             "--outer-guard=4", "deadlocker", "for-itself"));
    assert_status(result, 124);
    assert_contains(result.err, "timed out after 3s");
    assert_nothing_left();
}

Test(deadlock, slow_prints_a_line_each_time_and_changes_nothing)
{
    command wrapper = command_start(GUARDED_SCRIPT("echo $$ >ready; exec sleep 99", "--timeout=1h", "--slow=0.4"));
    EVENTUALLY(text_count(command_err(wrapper), "\n") >= 3);
    kill(file_await_pid("ready"), SIGUSR1);
    command_result result = command_finish(wrapper);
    assert_status(result, 128 + SIGUSR1);
    cr_assert_eq(text_count(result.err, "hangguard: sh is still running after "), text_count(result.err, "\n"));
    cr_assert_leq(text_count(result.err, "\n"), result.seconds / 0.4);
    assert_contains(result.err, "(its limit is 1h): ");
    cr_assert_eq(records_count(report(), "{'event': 'hang'}"), 0);
}

Test(deadlock, slow_needs_no_evidence)
{
    command_result result = command_run(ARGV("hangguard", "run", "--slow=0.1", "--evidence=0", "sleep", "1"));
    assert_status(result, 0);
    assert_contains(result.err, "(its limit is 30s)\n");
}

Test(deadlock, bad_options_are_refused)
{
    command_result result = command_run(ARGV("hangguard", "run", "--deadlock", "kill", "true"));
    assert_status(result, 125);
    assert_contains(result.err, "'kill' is not report, end or ignore");
    result = command_run(ARGV("hangguard", "run", "--deadlock", "end", "--evidence", "0", "true"));
    assert_status(result, 125);
    assert_contains(result.err, "a proof needs evidence");
}

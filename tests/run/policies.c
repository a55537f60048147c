/* --signal, --observe, --retries and --lock. */
#include "run/guarded.h"

#include <sys/stat.h>

SANDBOXED_SUITE(first_signal);

Test(first_signal, goes_to_the_command_alone_one_grace_before_the_rest)
{
    const char *script = "misbehave note-signals child & exec misbehave note-signals command";
    command_result result = command_run(GUARDED_SCRIPT(script, "--timeout", "1", "--grace", "0.5", "--signal", "INT"));
    assert_status(result, 124);
    cr_assert_geq(result.seconds, 2);
    cr_assert_str_eq(file_read("command"), "2\n15\n");
    cr_assert_str_eq(file_read("child"), "15\n");
    assert_nothing_left();
}

Test(first_signal, a_command_that_obeys_does_not_use_up_the_grace)
{
    const char *script = "trap ': >saved; exit 0' USR1; sleep 99 & wait";
    assert_status(command_run(GUARDED_SCRIPT(script, "--timeout", "1", "--grace", "1h", "--outer-guard", "3h",
                                             "--signal", "USR1")),
                  124);
    cr_assert(file_exists("saved"));
    assert_nothing_left();
}

SANDBOXED_SUITE(observe);

Test(observe, a_timeout_is_reported_but_nothing_is_signalled)
{
    command running = command_start(GUARDED_SCRIPT("misbehave note-signals signals; exit 3", "--observe", "--timeout",
                                                   "1", "--grace", "0", "--signal", "INT", "--retries", "1"));
    EVENTUALLY(strstr(command_err(running), "would have stopped 2 processes"));
    sleep_seconds(0.3);
    file_write("done", "");
    assert_status(command_finish(running), 3);
    cr_assert_str_empty(file_read("signals"));
    records_only(report(), "{'event': 'hang', 'layer': 'child', 'observed': true}");
    records_only(report(), "{'event': 'exit', 'outcome': 'exited', 'exit_code': 3}");
    records_summary(report(), "{'reason': 'command', 'attempts': 1}");
}

Test(observe, a_leak_is_reported_and_changes_no_status)
{
    command_result result = command_run(GUARDED_SCRIPT("sleep 99 & echo $! >leak", "--observe", "--leaks", "fail"));
    assert_status(result, 0);
    assert_contains(result.err, "would have been ended");
    cr_assert(process_is_alive(file_await_pid("leak")));
    records_only(report(), "{'event': 'leak', 'action': 'observed'}");
    assert_status(command_run(ARGV("hangguard", "run", "--observe", "--report", "/dev/full", "true")), 0);
}

Test(observe, a_signal_for_the_wrapper_still_reaches_the_command)
{
    command running = command_start(GUARDED_SCRIPT("exec misbehave named x", "--observe"));
    file_await_pid("ready");
    kill(running.pid, SIGTERM);
    assert_status(command_finish(running), 143);
}

SANDBOXED_SUITE(retries);

Test(retries, a_pass_after_a_failure_and_a_timeout_is_flaky)
{
    const char *script = "case $HANGGUARD_ATTEMPT in 1) sleep 99 & exit 1;; 2) misbehave deaf ready & wait;; "
                         "*) ! kill -0 $(cat ready);; esac";
    command_result result = command_run(GUARDED_SCRIPT(script, "--retries", "5", "--timeout", "1", "--grace", "0.2"));
    assert_status(result, 0);
    assert_contains(result.err, "flaky: passed on attempt 3 of 6");
    json_t *records = report();
    records_only(records, "{'event': 'hang', 'attempt': 2}");
    cr_assert_eq(records_count(records, "{'event': 'start'}"), 3);
    records_only(records, "{'event': 'summary'}");
    records_summary(records,
                    text_format("{'outcome': 'passed', 'flaky': true, 'attempts': 3, 'leaked': 1, 'layer': null, "
                                "'seq': %zu}",
                                json_array_size(records)));
}

Test(retries, our_own_int_is_not_taken_for_ctrl_c)
{
    command_result result =
        command_run(GUARDED_SCRIPT("exec sleep 99", "--timeout", "0.3", "--signal", "INT", "--retries", "1"));
    assert_status(result, 124);
    cr_assert_eq(text_count(result.err, "stopped 1 process, none left"), 2, "%s", result.err);
    records_summary(report(), "{'attempts': 2}");
}

Test(retries, run_out)
{
    assert_status(command_run(GUARDED_SCRIPT("exit $((HANGGUARD_ATTEMPT + 10))", "--retries", "2")), 13);
    records_summary(report(), "{'outcome': 'failed', 'flaky': false, 'attempts': 3}");
}

Test(retries, are_not_made_where_they_cannot_help)
{
    static const int statuses[] = {0, 122, 125, 126, 127};
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++) {
        assert_status(command_run(GUARDED_SCRIPT(text_format("exit %d", statuses[i]), "--retries", "2")), statuses[i]);
        records_summary(report(), "{'attempts': 1, 'flaky': false}");
    }
}

static void lock_suite_enter(void)
{
    sandbox_enter();
    cr_assert(mkdir("locks", 0) == 0 && chmod("locks", 01777) == 0);
    setenv("HANGGUARD_LOCK_DIR", "locks", 1);
}

SANDBOXED_SUITE_WITH(lock, lock_suite_enter);

Test(lock, jobs_with_one_name_never_overlap)
{
    command_result result = shell_run(
        "for i in 1 2 3 4 5 6; do hangguard run --lock gpu sh -c 'echo in; sleep 0.05; echo out' & done; wait");
    cr_assert_eq(text_count(result.out, "in\nout\n"), 6, "%s", result.out);
}

Test(lock, waiting_is_announced_and_is_not_part_of_the_timeout)
{
    command holder = command_start(ARGV("hangguard", "run", "--lock", "gpu", "misbehave", "note-signals", "signals"));
    file_await_pid("ready");
    assert_status(command_run(ARGV("hangguard", "run", "--lock", "other", "true")), 0);
    command waiter = command_start(GUARDED_SCRIPT("true", "--lock", "gpu", "--timeout", "1"));
    EVENTUALLY(strstr(command_err(waiter), "waiting up to 1h for the lock gpu"));
    sleep_seconds(1.5);
    file_write("done", "");
    assert_status(command_finish(holder), 0);
    assert_status(command_finish(waiter), 0);
}

Test(lock, waiting_ends_at_its_limit_or_by_a_cancellation)
{
    command_start(ARGV("hangguard", "run", "--lock", "gpu", "misbehave", "named", "x"));
    file_await_pid("ready");
    command_result result = command_run(GUARDED_SCRIPT("touch ran", "--lock", "gpu", "--lock-wait", "0.2"));
    assert_status(result, 125);
    assert_contains(result.err, "--lock-wait");
    records_summary(report(), "{'reason': 'watchdog'}");

    command waiter = command_start(GUARDED_SCRIPT("touch ran", "--lock", "gpu"));
    EVENTUALLY(*command_err(waiter));
    kill(waiter.pid, SIGTERM);
    assert_status(command_finish(waiter), 143);
    cr_assert_not(file_exists("ran"));
}

Test(lock, is_freed_only_when_a_killed_holders_tree_is_gone)
{
    const char *script = "echo $PPID >supervisor; setsid misbehave deaf ready & wait";
    for (int kills_supervisor = 0; kills_supervisor < 2; kills_supervisor++) {
        unlink("ready");
        command holder = command_start(GUARDED_SCRIPT(script, "--lock", "gpu", "--grace", "0.5"));
        pid_t daemon = file_await_pid("ready");
        kill(kills_supervisor ? file_await_pid("supervisor") : -holder.pid, SIGKILL);
        assert_status(command_run(GUARDED_SCRIPT(text_format("! kill -0 %d", (int)daemon), "--lock", "gpu")), 0);
    }
}

Test(lock, is_not_held_by_what_was_kept)
{
    assert_status(command_run(GUARDED_SCRIPT("sleep 99 &", "--lock", "gpu", "--leaks", "keep")), 0);
    assert_status(command_run(GUARDED_SCRIPT("true", "--lock", "gpu", "--lock-wait", "0")), 0);
}

Test(lock, holds_across_users)
{
    REQUIRE_ROOT();
    const char *as_other_user = "setpriv --reuid=65534 --regid=65534 --clear-groups ./hangguard run --lock gpu";
    command_start(
        ARGV("sh", "-c", "cp $BUILD/bin/hangguard .; umask 077; hangguard run --lock gpu misbehave note-signals s"));
    file_await_pid("ready");
    assert_contains(shell_run(text_format("%s --lock-wait 0.1 true", as_other_user)).err, "is still held");
    file_write("done", "");
    assert_status(shell_run(text_format("%s true", as_other_user)), 0);
}

#include "run/guarded.h"

SANDBOXED_SUITE(leaks);

#define LEAK "setsid misbehave named server & " AWAIT_READY

Test(leaks, are_ended_and_named_with_the_pattern_that_would_spare_them)
{
    command_result result = command_run(GUARDED_SCRIPT(LEAK, "--"));
    assert_status(result, 0);
    assert_nothing_left();
    pid_t leak = file_await_pid("ready");
    cr_assert_str_eq(result.err, text_format("hangguard: leaked process %d (misbehave named server), ending it; "
                                             "--keep server would spare it\n",
                                             (int)leak));
    assert_exit(leak, "'outcome': 'leaked', 'signal': 'SIGTERM'");
    records_summary(report(), "{'outcome': 'passed', 'leaked': 1}");
}

Test(leaks, the_suggested_pattern_works_for_any_name)
{
    file_write("job", "rm -f ready; misbehave named \"it's [a] *$(printf '\\377')\" &\n" AWAIT_READY "\n");
    command_result result =
        shell_run("flag=$(hangguard run sh job 2>&1 | sed 's/.*; \\(--keep .*\\) would spare it/\\1/'); "
                  "eval \"hangguard run --leaks fail $flag sh job\"");
    assert_status(result, 0);
    cr_assert(process_is_alive(file_await_pid("ready")));
}

Test(leaks, fail_a_pass_but_do_not_hide_a_failure)
{
    assert_status(command_run(GUARDED_SCRIPT(LEAK, "--leaks", "fail")), 123);
    records_summary(report(), "{'outcome': 'failed', 'reason': 'leak', 'leaked': 1}");
    assert_status(command_run(GUARDED_SCRIPT("sleep 99 & exit 3", "--leaks", "fail")), 3);
    assert_nothing_left();
}

Test(leaks, what_finishes_just_after_the_command_is_none)
{
    const char *script = "mkfifo gate; cat gate & exec 3>gate";
    command_result result = command_run(GUARDED_SCRIPT(script, "--leaks", "fail"));
    assert_status(result, 0);
    cr_assert_str_empty(result.err);
    assert_nothing_left();
}

Test(leaks, do_not_hold_the_output_pipe)
{
    command_result result = shell_run("hangguard run sh -c 'setsid sleep 99 & echo done' | cat");
    cr_assert_str_eq(result.out, "done\n");
}

Test(leaks, can_be_kept_and_are_still_recorded)
{
    command_result result = command_run(GUARDED_SCRIPT(LEAK, "--leaks", "keep"));
    assert_status(result, 0);
    assert_contains(result.err, "left running");
    pid_t leak = file_await_pid("ready");
    cr_assert(process_is_alive(leak));
    records_only(report(), text_format("{'event': 'leak', 'pid': %d, 'action': 'kept'}", (int)leak));
    records_summary(report(), "{'leaked': 1, 'survivors': 0}");
}

Test(leaks, keeping_them_does_not_keep_a_hang)
{
    assert_status(command_run(GUARDED_SCRIPT(LEAK "; wait", "--leaks", "keep", "--timeout", "1")), 124);
    assert_nothing_left();
}

Test(leaks, a_pattern_spares_a_match_with_its_descendants_and_no_other)
{
    const char *script = "misbehave crowd 3 & sleep 99 & echo $! >other; " AWAIT_READY;
    command_result result = command_run(GUARDED_SCRIPT(script, "--keep", "nothing", "--keep", "* crowd ?"));
    assert_status(result, 0);
    cr_assert_eq(descendants_alive(), 4);
    cr_assert_not(process_is_alive(file_await_pid("other")));
    records_only(report(), "{'event': 'spared', 'name': 'misbehave', 'pattern': '* crowd ?'}");
    records_summary(report(), "{'leaked': 1, 'survivors': 0}");
}

/* A named pipe stands in for the command line of a process whose memory lock a driver holds. */
Test(leaks, a_command_line_that_never_comes_does_not_cost_a_later_match_its_life)
{
    sandbox_own_mounts();
    const char *script = "mkfifo never; sleep 99 & echo $! >stuck; mount --bind never /proc/$!/cmdline; "
                         "misbehave named server & " AWAIT_READY;
    assert_status(command_run(GUARDED_SCRIPT(script, "--keep", "* named server")), 0);
    cr_assert(process_is_alive(file_await_pid("ready")));
    cr_assert_not(process_is_alive(file_await_pid("stuck")));
}

Test(leaks, shared_daemons_are_spared_even_by_a_timeout)
{
    const char *script = "(misbehave named sccache &); setsid misbehave named nvidia-cuda-mps-control & sleep 99";
    assert_status(command_run(GUARDED_SCRIPT(script, "--timeout", "1")), 124);
    cr_assert_eq(descendants_alive(), 2);
    cr_assert_eq(records_count(report(), "{'event': 'spared'}"), 2);
}

Test(leaks, a_match_that_is_no_daemon_is_not_spared_by_a_timeout)
{
    assert_times_out_cleanly("trap '' TERM; misbehave named sccache; true");
    assert_status(command_run(GUARDED_SCRIPT("exec sleep 99", "--keep", "sleep", "--timeout", "0.2")), 124);
    assert_nothing_left();
}

Test(leaks, a_match_that_our_own_first_signal_orphans_is_no_daemon)
{
    const char *script = "trap 'exit 1' INT; misbehave named sccache & wait";
    assert_status(command_run(GUARDED_SCRIPT(script, "--timeout", "1", "--signal", "INT")), 124);
    assert_nothing_left();
}

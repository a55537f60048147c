/* Sweeps, cancellation and the leak check. */
#include "library/harness.h"

#include <sys/resource.h>

LIBRARY_SUITE(sweep);

static pid_t daemon_start(const char *program)
{
    unlink("daemon");
    child_run(SPAWN(.argv = SHELL(text_format("setsid %s 600 & echo $! >daemon", program))));
    pid_t pid = file_await_pid("daemon");
    proc_stat stat;
    EVENTUALLY(proc_stat_read(pid, &stat) == 0 && strcmp(stat.name, basename(program)) == 0);
    return pid;
}

Test(sweep, all_are_dead_and_reaped_when_it_returns)
{
    scope_open(OPTIONS(.grace_s = 0.2));
    assert_result(hangguard_sweep(scope), 0);
    pid_t daemon = daemon_start("sleep");
    hangguard_process deaf = child_start(SPAWN(.argv = DEAF), NULL);
    pid_t pid = file_await_pid("deaf");
    double began = seconds_now();
    assert_result(hangguard_sweep(scope), 2);
    cr_assert_geq(seconds_now() - began, 0.25 + 0.2);
    cr_assert(kill(pid, 0) < 0 && kill(daemon, 0) < 0);
    hangguard_exit end = child_wait(deaf);
    cr_assert(end.outcome == HANGGUARD_LEAKED && end.signal == SIGKILL);
    records_only(report(), "{'event': 'exit', 'role': 'descendant', 'outcome': 'leaked'}");
    assert_result(hangguard_sweep(scope), 0);
    hangguard_summary summary = scope_close(NULL);
    cr_assert(summary.exit_status == 0 && summary.leaked == 2);
}

Test(sweep, closing_sweeps_and_a_leak_can_fail_the_scope)
{
    scope_open(OPTIONS(.leaks = HANGGUARD_LEAKS_FAIL, .keep_setting = "--spare"));
    daemon_start("sleep");
    cr_assert_eq(scope_close(NULL).exit_status, HANGGUARD_STATUS_LEAK);
    assert_contains(messages(), "--spare sleep would spare it");
    assert_nothing_left();
}

Test(sweep, kept_leaks_outlive_the_scope)
{
    scope_open(OPTIONS(.leaks = HANGGUARD_LEAKS_KEEP));
    pid_t pid;
    child_start(SPAWN(.argv = SLEEPER), &pid);
    cr_assert_eq(scope_close(NULL).leaked, 1);
    records_only(report(), "{'event': 'leak', 'action': 'kept'}");
    kill(pid, SIGUSR1);
    cr_assert_eq(own_child_reap(pid), SIGUSR1);
}

Test(sweep, a_keep_pattern_spares_its_daemon_only)
{
    scope_open(OPTIONS(.keep = ARGV("other", "cache*"), .leaks = HANGGUARD_LEAKS_FAIL));
    cr_assert_eq(symlink("/bin/sleep", "cached"), 0);
    pid_t kept = daemon_start("./cached");
    daemon_start("sleep");
    cr_assert_eq(scope_close(NULL).leaked, 1);
    kill(kept, SIGUSR1);
    cr_assert_eq(own_child_reap(kept), SIGUSR1);
}

Test(sweep, cancelling_is_no_leak_and_the_scope_goes_on)
{
    scope_open(OPTIONS(.leaks = HANGGUARD_LEAKS_FAIL));
    pid_t own = own_child_start(SLEEPER);
    assert_result(hangguard_adopt(scope, own, 0, NULL), 0);
    child_start(SPAWN(.argv = SLEEPER), NULL);
    assert_result(hangguard_cancel(scope), 0);
    cr_assert(!process_is_alive(own));
    for (int i = 0; i < 2; i++)
        cr_assert_eq(child_wait(HANGGUARD_ANY).outcome, HANGGUARD_CANCELLED);
    cr_assert_eq(child_run(SPAWN(.argv = ARGV("true"))).outcome, HANGGUARD_EXITED);
    hangguard_summary summary = scope_close(NULL);
    cr_assert(summary.exit_status == 0 && summary.leaked == 0);
}

Test(sweep, a_long_grace_is_cut_to_end_before_the_outer_deadline)
{
    scope_open(OPTIONS(.grace_s = 100, .outer_guard_s = 3));
    child_start(SPAWN(.argv = DEAF), NULL);
    file_await_pid("deaf");
    assert_result(hangguard_renew(scope, NULL, 0.5), 0);
    assert_result(hangguard_sweep(scope), 1);
    cr_assert_eq(scope_close(NULL).exit_status, 0);
}

Test(sweep, the_leak_check_names_new_descriptors_and_processes)
{
    int replaced = open("/dev/null", O_RDONLY | O_CLOEXEC);
    pid_t earlier = own_child_start(SLEEPER);
    hangguard_baseline *baseline;
    const char *text;
    assert_result(hangguard_baseline_take(&baseline), 0);
    assert_result(hangguard_baseline_check(baseline, &text), 0);
    cr_assert_str_empty(text);

    close(replaced);
    cr_assert_eq(open("odd\nname", O_RDONLY | O_CREAT | O_CLOEXEC, 0666), replaced);
    pid_t unreaped = own_child_start(ARGV("true"));
    EVENTUALLY(!process_is_alive(unreaped));
    assert_result(hangguard_baseline_check(baseline, &text), 2);
    assert_contains(text, text_format("descriptor %d (/", replaced));
    assert_contains(text, "/odd\\nname)\n");
    assert_contains(text, text_format("process %d (true, zombie)\n", unreaped));

    close(replaced);
    own_child_reap(unreaped);
    kill(earlier, SIGKILL);
    assert_result(hangguard_baseline_check(baseline, NULL), 0);
    hangguard_baseline_free(baseline);
}

static void host_has_no_descriptor_left(void)
{
    hangguard_baseline *baseline;
    REQUIRE(hangguard_baseline_take(&baseline) == 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}) == 0);
    _exit(-hangguard_baseline_check(baseline, NULL));
}

Test(sweep, a_leak_check_that_cannot_look_is_not_clean)
{
    command_result host = command_finish(host_start(host_has_no_descriptor_left));
    assert_status(host, EMFILE);
}

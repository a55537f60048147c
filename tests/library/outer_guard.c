/* The last layer: a host that is stuck itself. */
#include "library/harness.h"

LIBRARY_SUITE(outer_guard);

static int summary_pipe[2];

/* Only now does time begin to count, however slow the machine was. */
static void countdown_start(const char *test)
{
    REQUIRE(hangguard_renew(scope, test, 0.2) == 0);
}

static command_result host_await_kill(void (*host)(void))
{
    command_result result = command_finish(host_start(host));
    assert_status(result, 128 + SIGKILL);
    EVENTUALLY(descendants_alive() == 0);
    return result;
}

static void host_sticks_in_teardown(void)
{
    scope_open(OPTIONS(.outer_guard_s = 0.5, .summary_fd = summary_pipe[1]));
    own_child_start(SLEEPER);
    child_run(SPAWN(.argv = ARGV("true")));
    REQUIRE(hangguard_sweep(scope) == 0);
    countdown_start("suite::teardown");
    block_forever();
}

Test(outer_guard, it_kills_the_host_and_what_that_started_and_reports)
{
    cr_assert_eq(pipe2(summary_pipe, O_CLOEXEC), 0);
    command_result host = host_await_kill(host_sticks_in_teardown);
    cr_assert_geq(host.seconds, 0.7);
    assert_contains(host.err, "hangguard: suite::teardown: ");
    assert_contains(host.err, "timed out after 700ms (outer guard)");
    records_only(report(), "{'event': 'hang', 'layer': 'outer', 'test': 'suite::teardown'}");
    records_only(report(), "{'event': 'exit', 'role': 'host', 'outcome': 'timed_out'}");
    records_summary(report(), "{'outcome': 'timed_out', 'layer': 'outer', 'exit_status': 124}");

    hangguard_summary summary;
    close(summary_pipe[1]);
    cr_assert_eq(read(summary_pipe[0], &summary, sizeof summary), sizeof summary);
    cr_assert(summary.exit_status == 124 && summary.layer == HANGGUARD_LAYER_OUTER);
    cr_assert_eq(read(summary_pipe[0], &summary, 1), 0);
    close(summary_pipe[0]);
}

static void host_stops_itself_before_any_spawn(void)
{
    dprintf(open("earlier", O_WRONLY | O_CREAT, 0666), "%d\n", own_child_start(SLEEPER));
    scope_open(OPTIONS(.timeout_s = 0.2, .outer_guard_s = 0.3));
    raise(SIGSTOP);
}

Test(outer_guard, it_runs_from_the_opening_and_spares_what_is_older)
{
    command_result host = command_finish(host_start(host_stops_itself_before_any_spawn));
    assert_status(host, 128 + SIGKILL);
    EVENTUALLY(descendants_alive() == 1);
    pid_t earlier = file_await_pid("earlier");
    kill(earlier, SIGUSR1);
    cr_assert_eq(own_child_reap(earlier), SIGUSR1);
}

static void host_waits_for_a_child(void)
{
    scope_open(OPTIONS(.outer_guard_s = 0.5));
    double timeout_s = getenv("UNLIMITED") ? HANGGUARD_OFF : 10;
    hangguard_process child = child_start(SPAWN(.argv = ARGV("sleep", "1.2"), .timeout_s = timeout_s), NULL);
    countdown_start(NULL);
    REQUIRE(child_wait(child).exit_code == 0);
    if (getenv("UNLIMITED"))
        block_forever();
    scope_close(NULL);
}

Test(outer_guard, it_follows_the_latest_child_deadline)
{
    command_result host = command_finish(host_start(host_waits_for_a_child));
    assert_status(host, 0);
}

Test(outer_guard, a_child_with_no_limit_holds_it_off_only_while_it_lives)
{
    setenv("UNLIMITED", "1", 1);
    cr_assert_geq(host_await_kill(host_waits_for_a_child).seconds, 1.7);
    records_only(report(), "{'event': 'exit', 'role': 'child', 'exit_code': 0}");
}

Test(outer_guard, renewals_hold_it_off_and_no_timeout_turns_it_off)
{
    scope_open(OPTIONS(.timeout_s = 1, .outer_guard_s = 1));
    for (double end = seconds_now() + 2.3; seconds_now() < end; sleep_seconds(0.02))
        assert_result(hangguard_renew(scope, NULL, 0), 0);
    cr_assert_eq(scope_close(NULL).exit_status, 0);
    scope_open(OPTIONS(.timeout_s = HANGGUARD_OFF, .outer_guard_s = 0.01));
    cr_assert_eq(child_run(SPAWN(.argv = ARGV("sleep", "0.3"))).exit_code, 0);
    cr_assert_eq(scope_close(NULL).exit_status, 0);
}

static void last_call_await(double length_s)
{
    scope_open(OPTIONS(.outer_guard_s = 0.3, .last_call_s = length_s, .flags = HANGGUARD_FOLLOW));
    pid_t own = own_child_start(SLEEPER);
    countdown_start("stuck");
    REQUIRE(is_readable(hangguard_fd(scope), PATIENCE_S));
    REQUIRE(hangguard_wait(scope, HANGGUARD_ANY, -1, NULL) == -ETIME);
    REQUIRE(!process_is_alive(own));
}

static void host_saves_its_results(void)
{
    last_call_await(PATIENCE_S);
    REQUIRE(strstr(hangguard_diagnosis(scope), "(outer guard)"));
    REQUIRE(hangguard_spawn(scope, SPAWN(.argv = SLEEPER), NULL, NULL) == -ETIME);
    REQUIRE(hangguard_emit(scope, "last_words", "{}") == 0);
    _exit(scope_close(NULL).exit_status);
}

Test(outer_guard, a_last_call_lets_the_host_save_its_results)
{
    command running = host_start(host_saves_its_results);
    command_result host = command_finish(running);
    assert_status(host, 124);
    json_t *processes = json_object_get(records_only(report(), "{'event': 'hang', 'layer': 'outer'}"), "processes");
    records_only(processes, text_format("{'pid': %d}", running.pid));
    records_only(processes, "{'name': 'sleep'}");
    records_only(report(), "{'event': 'last_words'}");
    records_summary(report(), "{'layer': 'outer'}");
}

static void host_renews_in_its_last_call(void)
{
    last_call_await(1);
    for (;; sleep_seconds(0.01))
        hangguard_renew(scope, NULL, HANGGUARD_OFF);
}

Test(outer_guard, renewing_does_not_prolong_the_last_call)
{
    host_await_kill(host_renews_in_its_last_call);
    records_only(report(), "{'event': 'hang'}");
    records_summary(report(), "{'layer': 'outer', 'exit_status': 124}");
}

static void host_closes_and_stays(void)
{
    last_call_await(1.5);
    scope_close(NULL);
    block_forever();
}

Test(outer_guard, closing_in_the_last_call_does_not_save_the_host)
{
    host_await_kill(host_closes_and_stays);
    records_summary(report(), "{'layer': 'outer', 'exit_status': 124}");
}

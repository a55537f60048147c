/* Results, and the calls that concern one process. */
#include "library/harness.h"

LIBRARY_SUITE(wait);

Test(wait, a_result_equals_its_record)
{
    scope_open(OPTIONS());
    pid_t pid;
    hangguard_process process = child_start(SPAWN(.argv = SHELL("exit 7"), .name = "worker"), &pid);
    hangguard_exit end = child_wait(process);
    cr_assert(end.process == process && end.pid == pid && end.role == HANGGUARD_ROLE_CHILD);
    cr_assert(end.outcome == HANGGUARD_EXITED && end.exit_code == 7 && end.signal == 0 && end.max_rss_bytes > 0);
    assert_contains(end.description, text_format("worker (pid %d) exited with status 7 after ", pid));
    json_t *record = records_only(
        report(), text_format("{'event': 'exit', 'pid': %d, 'name': '%s', 'role': 'child', 'outcome': 'exited',"
                              "'exit_code': 7, 'signal': null, 'wall_s': %.15g, 'user_s': %.15g, 'system_s': %.15g,"
                              "'max_rss_bytes': %lld}",
                              pid, end.name, end.wall_s, end.user_s, end.system_s, (long long)end.max_rss_bytes));
    cr_assert_str_eq(field_text(record, "process"),
                     text_format("%s.%llu", field_text(record, "scope"), (unsigned long long)process));
}

Test(wait, a_result_is_taken_once_and_its_id_is_not_reused)
{
    scope_open(OPTIONS());
    assert_result(hangguard_wait(scope, HANGGUARD_ANY, -1, NULL), -ECHILD);
    hangguard_process first = child_run(SPAWN(.argv = ARGV("true"))).process;
    cr_assert_neq(child_start(SPAWN(.argv = SLEEPER), NULL), first);
    assert_result(hangguard_wait(scope, first, -1, NULL), -ECHILD);
    assert_result(hangguard_signal(scope, first, SIGKILL), -ESRCH);
}

Test(wait, it_gives_up_after_its_time_and_not_before)
{
    scope_open(OPTIONS());
    hangguard_process sleeper = child_start(SPAWN(.argv = SLEEPER), NULL);
    assert_result(hangguard_wait(scope, sleeper, 0, NULL), -EAGAIN);
    double began = seconds_now();
    assert_result(hangguard_wait(scope, HANGGUARD_ANY, 0.7, NULL), -EAGAIN);
    cr_assert_geq(seconds_now() - began, 0.7);
    assert_result(hangguard_wait(scope, sleeper, 0, &(hangguard_exit){0}), -EINVAL);
}

Test(wait, any_takes_each_of_many_once)
{
    scope_open(OPTIONS());
    for (int code = 0; code < 60; code++)
        child_start(SPAWN(.argv = SHELL(text_format("exit %d", code))), NULL);
    uint64_t seen = 0;
    for (int i = 0; i < 60; i++)
        seen |= (uint64_t)1 << child_wait(HANGGUARD_ANY).exit_code;
    cr_assert_eq(seen, ((uint64_t)1 << 60) - 1);
    assert_result(hangguard_wait(scope, HANGGUARD_ANY, -1, NULL), -ECHILD);
}

Test(wait, a_signal_reaches_only_its_process)
{
    scope_open(OPTIONS());
    hangguard_process spared = child_start(SPAWN(.argv = SLEEPER), NULL);
    hangguard_process target = child_start(SPAWN(.argv = SLEEPER), NULL);
    assert_result(hangguard_signal(scope, target, 4000), -EINVAL);
    assert_result(hangguard_signal(scope, HANGGUARD_ANY, SIGKILL), -ESRCH);
    assert_result(hangguard_signal(scope, target, SIGUSR1), 0);
    cr_assert(is_readable(hangguard_fd(scope), PATIENCE_S));
    assert_result(hangguard_signal(scope, target, SIGUSR1), -ESRCH);
    hangguard_exit end = child_wait(HANGGUARD_ANY);
    cr_assert(end.process == target && end.outcome == HANGGUARD_SIGNALED && end.signal == SIGUSR1);
    cr_assert_eq(end.exit_code, -1);
    assert_result(hangguard_wait(scope, spared, 0, NULL), -EAGAIN);
    records_only(report(), "{'outcome': 'signaled', 'signal': 'SIGUSR1', 'exit_code': null}");
}

Test(wait, the_descriptor_is_readable_exactly_while_there_is_a_result)
{
    scope_open(OPTIONS());
    int fd = hangguard_fd(scope);
    cr_assert_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
    child_start(SPAWN(.argv = SLEEPER), NULL);
    child_start(SPAWN(.argv = SLEEPER), NULL);
    cr_assert(!is_readable(fd, 0));
    assert_result(hangguard_cancel(scope), 0);
    for (int i = 0; i < 2; i++) {
        cr_assert(is_readable(fd, 0));
        assert_result(hangguard_wait(scope, HANGGUARD_ANY, 0, NULL), 0);
    }
    cr_assert(!is_readable(fd, 0));
}

Test(wait, waiting_for_a_code_explains_any_other_end)
{
    scope_open(OPTIONS(.test = "the test"));
    const char *why;
    assert_result(hangguard_wait_for_code(scope, child_start(SPAWN(.argv = ARGV("false")), NULL), 1, &why), 0);
    assert_result(hangguard_wait_for_code(scope, child_start(SPAWN(.argv = ARGV("false")), NULL), 0, &why), 1);
    assert_contains(why, "exited with status 1");
    hangguard_process late = child_start(SPAWN(.argv = SLEEPER, .timeout_s = 0.1), NULL);
    assert_result(hangguard_wait_for_code(scope, late, 0, &why), 1);
    assert_contains(why, "timed out, and died of SIGTERM");
    assert_contains(why, "hangguard: the test: sleep timed out after 100ms");
    assert_result(hangguard_wait_for_code(scope, late, 0, &why), -ECHILD);
    assert_contains(why, "no such child");
}

Test(wait, an_adopted_process_keeps_its_status_for_the_host)
{
    scope_open(OPTIONS());
    pid_t pid = own_child_start(SLEEPER);
    hangguard_process adopted;
    assert_result(hangguard_adopt(scope, pid, 0, &adopted), 0);
    assert_result(hangguard_signal(scope, adopted, SIGUSR2), 0);
    hangguard_exit end = child_wait(adopted);
    cr_assert(end.role == HANGGUARD_ROLE_ADOPTED && end.exit_code == -1 && end.user_s < 0 && end.max_rss_bytes < 0);
    cr_assert_eq(own_child_reap(pid), SIGUSR2);
    records_only(report(), "{'event': 'start', 'role': 'adopted', 'timeout_s': 30}");
    records_only(report(), "{'event': 'exit', 'role': 'adopted', 'exit_code': null, 'user_s': null}");
}

Test(wait, an_adopted_process_times_out_with_its_descendants_and_no_sibling)
{
    scope_open(OPTIONS());
    pid_t sibling = own_child_start(SLEEPER);
    pid_t pid = own_child_start(SHELL("setsid sleep 600 & echo $! >inner; wait"));
    pid_t inner = file_await_pid("inner");
    assert_result(hangguard_adopt(scope, pid, 0.1, NULL), 0);
    cr_assert_eq(child_wait(HANGGUARD_ANY).outcome, HANGGUARD_TIMED_OUT);
    cr_assert(!process_is_alive(pid) && !process_is_alive(inner));
    scope_close(NULL);
    cr_assert(process_is_alive(sibling));
    kill(sibling, SIGKILL);
}

Test(wait, only_an_unguarded_descendant_can_be_adopted)
{
    scope_open(OPTIONS());
    pid_t spawned;
    child_start(SPAWN(.argv = SLEEPER), &spawned);
    pid_t own = own_child_start(SLEEPER);
    assert_result(hangguard_adopt(scope, own, 0, NULL), 0);
    assert_result(hangguard_adopt(scope, own, 0, NULL), -EEXIST);
    assert_result(hangguard_adopt(scope, spawned, 0, NULL), -EEXIST);
    assert_result(hangguard_adopt(scope, getpid(), 0, NULL), -EPERM);
    assert_result(hangguard_adopt(scope, process_named("hg-keeper"), 0, NULL), -EPERM);
    assert_result(hangguard_adopt(scope, process_named("hg-supervisor"), 0, NULL), -EPERM);
    assert_result(hangguard_adopt(scope, INT32_MAX, 0, NULL), -ESRCH);
    assert_result(hangguard_adopt(scope, -1, 0, NULL), -EINVAL);
}

static void host_adopts_a_stranger(void)
{
    scope_open(OPTIONS());
    const char *stranger = getenv("STRANGER");
    REQUIRE(stranger);
    REQUIRE(hangguard_adopt(scope, (pid_t)strtol(stranger, NULL, 10), 0.01, NULL) == -EPERM);
    scope_close(NULL);
}

Test(wait, a_stranger_cannot_be_adopted)
{
    pid_t stranger = own_child_start(SLEEPER);
    setenv("STRANGER", text_format("%d", stranger), 1);
    command_result host = command_finish(host_start(host_adopts_a_stranger));
    assert_status(host, 0);
    kill(stranger, SIGUSR1);
    cr_assert_eq(own_child_reap(stranger), SIGUSR1);
}

Test(wait, a_record_of_the_callers_own_gets_the_common_fields)
{
    scope_open(OPTIONS(.test = "mine"));
    assert_result(hangguard_emit(scope, "note", "{\"n\": 5, \"seq\": -1, \"in\": [\"--token=hunter2\"]}"), 0);
    assert_result(hangguard_emit(scope, "big", text_format("{\"text\": \"%*s\"}", 2 << 20, "")), 0);
    assert_result(hangguard_emit(scope, "note", "[]"), -EINVAL);
    assert_result(hangguard_emit(scope, "note", "{"), -EINVAL);
    assert_result(hangguard_emit(scope, "note", NULL), -EINVAL);
    for (const char *const *event = ARGV("", "start", "exit", "hang", "gpu", "summary"); *event; event++)
        assert_result(hangguard_emit(scope, *event, "{}"), -EINVAL);
    scope_close(NULL);
    records_only(report(), "{'event': 'note', 'n': 5, 'seq': 1, 'test': 'mine'}");
    records_only(report(), "{'event': 'big', 'truncated': true}");
    assert_lacks(file_read(REPORT), "hunter2");
}

/* `hangguard timeout`, held to GNU timeout itself. */
#include "run/guarded.h"

#include "base/array.h"

SANDBOXED_SUITE(gnu_timeout);

#define DEAF_SLEEP "sh -c 'trap \"\" TERM; exec sleep 1.5'"

Test(gnu_timeout, statuses_are_gnus)
{
    static const char *const cases[] = {
        "20 true",
        "20 sh -c 'exit 7'",
        "20 sh -c 'kill -USR1 $$'",
        "0.2 sleep 99",
        "0.003m sleep 99",
        "2e-1s sleep 99",
        "0 sleep 0.3",
        "inf sleep 0.3",
        "1e999d true",
        "--preserve-status 0.2 sleep 99",
        "--preserve -s HUP 0.2 sleep 99",
        "--signal=int 0.2 sleep 99",
        "-s KILL 0.2 sleep 99",
        "-s9 0.2 sleep 99",
        "-s SIG9 0.2 sleep 99",
        "-s 137 0.2 sleep 99",
        "-s 0 0.2 sleep 0.6",
        "0.5 " DEAF_SLEEP,
        "-k 0 0.5 " DEAF_SLEEP,
        "-k 0.1 0.5 " DEAF_SLEEP,
        "--kill-after=20 0.2 sleep 99",
        "--foreground 0.2 sleep 99",
        "--preserve-status 0.5 sh -c 'trap \"exit 0\" TERM; sleep 99 & wait'",
        "0.5 sh -c 'kill -STOP $$'",
        "-- 20 printf --help",
        "20 ./missing",
        "20 /",
        "20",
        "",
        "abc true",
        "500ms true",
        "nan true",
        "-- -1 true",
        "-k x 1 true",
        "-s NOPE 1 true",
        "--nope 1 true",
    };
    if (!strstr(shell_run("timeout --version").out, "GNU"))
        cr_skip_test("needs GNU timeout to compare with");
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        command theirs = command_start(ARGV("sh", "-c", text_format("timeout %s; exit $?", cases[i])));
        command_result ours = shell_run(text_format("hangguard timeout %s; exit $?", cases[i]));
        int expected = command_finish(theirs).status;
        cr_expect_eq(ours.status, expected, "timeout %s: %d, not %d", cases[i], ours.status, expected);
    }
}

Test(gnu_timeout, has_the_short_options_of_the_latest_release)
{
    command_result result = shell_run("hangguard timeout -fpv -k 0.1 0.5 " DEAF_SLEEP);
    assert_status(result, 137);
    cr_assert_str_eq(result.err, "hangguard: sending signal TERM to command 'sh'\n"
                                 "hangguard: sending signal KILL to command 'sh'\n");
}

Test(gnu_timeout, takes_an_alarm_for_the_timeout_as_gnus_does)
{
    command running = command_start(ARGV("hangguard", "timeout", "1d", "sh", "-c", "echo $$ >ready; exec sleep 99"));
    file_await_pid("ready");
    kill(running.pid, SIGALRM);
    assert_status(command_finish(running), 124);
    assert_nothing_left();
}

Test(gnu_timeout, sweeps_what_escapes_gnus_and_says_nothing)
{
    command_result result = shell_run("hangguard timeout -k 0.3 1 sh -c '(setsid misbehave deaf ready &); sleep 99'");
    assert_status(result, 124);
    cr_assert_str_empty(result.err);
    cr_assert(file_exists("ready"));
    assert_nothing_left();
}

Test(gnu_timeout, never_kills_the_command_unasked)
{
    command running = command_start(ARGV("hangguard", "timeout", "1", "misbehave", "note-signals", "signals"));
    EVENTUALLY(*file_read("signals"));
    sleep_seconds(6);
    cr_assert(process_is_alive(file_await_pid("ready")));
    file_write("done", "");
    assert_status(command_finish(running), 124);
    cr_assert_str_eq(file_read("signals"), "15\n");
}

Test(gnu_timeout, kills_nothing_without_a_timeout_or_in_the_foreground)
{
    assert_status(shell_run("hangguard timeout 20 sh -c 'sleep 99 &'"), 0);
    assert_status(shell_run("hangguard timeout --foreground 0.5 sh -c 'sleep 99 & wait'"), 124);
    cr_assert_eq(descendants_alive(), 2);
}

Test(gnu_timeout, passes_a_signal_on_to_the_commands_group_only)
{
    command running = command_start(
        ARGV("hangguard", "timeout", "20", "sh", "-c", "sleep 99 & echo $! >member; setsid misbehave named x & wait"));
    pid_t daemon = file_await_pid("ready");
    kill(running.pid, SIGTERM);
    cr_assert_eq(command_finish(running).signal, SIGTERM);
    EVENTUALLY(!process_is_alive(file_await_pid("member")));
    cr_assert(process_is_alive(daemon));
}

Test(gnu_timeout, keeps_the_commands_kill_0_from_the_caller)
{
    cr_assert_str_eq(shell_run("hangguard timeout 20 sh -c 'kill 0'; echo $?").out, "143\n");
}

Test(gnu_timeout, ignores_our_settings)
{
    assert_status(shell_run("HANGGUARD_TIMEOUT=bad HANGGUARD_TIMEOUT_SCALE=0.001 HANGGUARD_REPORT_DIR=reports "
                            "hangguard timeout 20 sleep 0.2"),
                  0);
    cr_assert_not(file_exists("reports"));
}

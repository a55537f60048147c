/* Nothing changes for the command. */
#include "run/guarded.h"

#include <fcntl.h>
#include <sys/resource.h>

SANDBOXED_SUITE(transparency);

static void odd_surroundings(void)
{
    signal(SIGHUP, SIG_IGN);
    signal(SIGCHLD, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 200});
    int ends[2];
    if (pipe(ends) < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0 || dup2(ends[1], 42) < 0)
        _exit(99);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
}

static void assert_described_alike(void (*prepare)(void))
{
    assert_status(command_finish(command_start_with(ARGV("misbehave", "describe", "bare"), prepare)), 0);
    const char *const *argv =
        ARGV("hangguard", "run", "--report", REPORT, "--lock", "x", "misbehave", "describe", "wrapped");
    setenv("HANGGUARD_LOCK_DIR", ".", 1);
    assert_status(command_finish(command_start_with(argv, prepare)), 0);
    assert_contains(file_read("bare"), "fd 2:");
    cr_assert_str_eq(file_read("wrapped"), file_read("bare"), "%s\nbut bare:\n%s", file_read("wrapped"),
                     file_read("bare"));
}

Test(transparency, descriptors_signals_and_limits_are_the_same)
{
    assert_described_alike(NULL);
}

Test(transparency, closed_descriptors_and_ignored_signals_are_the_same)
{
    assert_described_alike(odd_surroundings);
}

Test(transparency, the_environment_gains_only_our_own_variables)
{
    skip_under_coverage();
    command_result result = shell_run("env -i A='1 2' EMPTY= \"$BUILD/bin/hangguard\" run /usr/bin/env | cut -d= -f1");
    cr_assert_str_eq(result.out, "A\nEMPTY\nHANGGUARD_ATTEMPT\nHANGGUARD_SCOPE\n");
}

Test(transparency, arguments_are_the_commands_even_if_they_look_like_ours)
{
    command_result result = command_run(ARGV("hangguard", "run", "printf", "[%s]", "--help", "", "--", "a b"));
    cr_assert_str_eq(result.out, "[--help][][--][a b]");
}

Test(transparency, bytes_pass_through)
{
    assert_status(shell_run("head -c 3000000 /dev/urandom >data; cat data | hangguard run cat | cmp - data"), 0);
}

Test(transparency, a_reader_sees_the_end_when_the_command_closes_its_output)
{
    command_result result = shell_run("hangguard run sh -c 'exec >&-; " AWAIT_READY "' | { cat; echo >ready; }");
    assert_status(result, 0);
    cr_assert_str_empty(result.err);
}

Test(transparency, nohup_holds_for_the_wrapper_and_the_command)
{
    command running =
        command_start(ARGV("nohup", "hangguard", "run", "sh", "-c", "echo $$ >up; " AWAIT_READY "; exit 5"));
    file_await_pid("up");
    kill(-running.pid, SIGHUP);
    file_write("ready", "\n");
    assert_status(command_finish(running), 5);
}

Test(transparency, the_wrapper_dies_of_int_if_the_command_did)
{
    command_result result = command_run(GUARDED_SCRIPT("kill -INT $$", "--retries", "1"));
    cr_assert_eq(result.signal, SIGINT);
    records_summary(report(), "{'reason': 'command', 'exit_status': 130, 'attempts': 1}");
    cr_assert_eq(command_run(GUARDED_SCRIPT("exit 130", "--")).signal, 0);
}

/* The command keeps its terminal. Each test runs a script in a session with a pty of its own. */
#include "run/guarded.h"

#include <fcntl.h>
#include <sys/ioctl.h>

SANDBOXED_SUITE(terminal);

static int controller;
static char screen[8192];

static void attach_terminal(void)
{
    int terminal = open(ptsname(controller), O_RDWR);
    for (int fd = 0; fd < 3; fd++)
        if (dup2(terminal, fd) < 0)
            _exit(99);
    close(terminal);
}

static command script_start(const char *script)
{
    controller = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    cr_assert(controller >= 0 && unlockpt(controller) == 0);
    ioctl(controller, TIOCSWINSZ, &(struct winsize){.ws_row = 31, .ws_col = 99});
    return command_start_with(ARGV("bash", "-c", script), attach_terminal);
}

static void type(const char *keys)
{
    cr_assert_gt(write(controller, keys, strlen(keys)), 0);
}

static bool screen_shows(const char *text)
{
    size_t length = strlen(screen);
    return read(controller, screen + length, sizeof screen - length - 1) != 0 && strstr(screen, text);
}

Test(terminal, the_command_reads_it_also_on_a_retry)
{
    command running =
        script_start("hangguard run --retries 1 sh -c 'read -r word </dev/tty; test $word = hello'; exit $?");
    type("wrong\nhello\n");
    assert_status(command_finish(running), 0);
}

Test(terminal, pdb_works)
{
    command running = script_start("hangguard run python3 -c 'x = 6; breakpoint(); print(\"went\", \"on\")'; exit $?");
    EVENTUALLY(screen_shows("(Pdb)"));
    type("p x * 7\n");
    EVENTUALLY(screen_shows("42"));
    type("c\n");
    EVENTUALLY(screen_shows("went on"));
    assert_status(command_finish(running), 0);
}

Test(terminal, ctrl_c_reaches_the_command_once_and_is_its_to_handle)
{
    command running = script_start("exec hangguard run --report " REPORT " misbehave note-signals signals");
    file_await_pid("ready");
    type("\003");
    EVENTUALLY(*file_read("signals"));
    sleep_seconds(0.3);
    file_write("done", "");
    assert_status(command_finish(running), 0);
    cr_assert_str_eq(file_read("signals"), "2\n");
    records_summary(report(), "{'outcome': 'passed'}");
}

Test(terminal, ctrl_c_stops_a_shell_loop)
{
    command running = script_start("for i in 1 2; do hangguard run misbehave named x; done; touch finished");
    file_await_pid("ready");
    type("\003");
    assert_status(command_finish(running), 130);
    cr_assert_not(file_exists("finished"));
}

Test(terminal, a_failure_after_ctrl_c_is_not_retried)
{
    command running = script_start("exec hangguard run --retries 3 --report " REPORT
                                   " sh -c 'trap \"exit 2\" INT; misbehave named x'");
    file_await_pid("ready");
    type("\003");
    assert_status(command_finish(running), 2);
    records_summary(report(), "{'attempts': 1}");
}

Test(terminal, ctrl_z_stops_the_clock)
{
    command running =
        script_start("set -m; hangguard run --timeout 2 misbehave note-signals signals; sleep 2.5; touch done; fg");
    file_await_pid("ready");
    type("\032");
    assert_status(command_finish(running), 0);
    cr_assert_str_empty(file_read("signals"));
}

Test(terminal, the_clock_goes_on_after_fg)
{
    command running = script_start("set -m; hangguard run --timeout 1 misbehave named x; sleep 1.5; fg");
    file_await_pid("ready");
    type("\032");
    command_result result = command_finish(running);
    assert_status(result, 124);
    cr_assert_gt(result.seconds, 2.4);
}

Test(terminal, a_job_that_suspends_itself_still_times_out)
{
    script_start("set -m; hangguard run --timeout 1 --report " REPORT " sh -c 'kill -TSTP 0'; sleep 99");
    EVENTUALLY(strstr(file_read(REPORT), "\"exit_status\":124"));
}

Test(terminal, a_hangup_reaches_the_command_when_the_wrapper_leads_the_session)
{
    command running = script_start("exec hangguard run misbehave named x");
    file_await_pid("ready");
    close(controller);
    assert_status(command_finish(running), 129);
    assert_nothing_left();
}

Test(terminal, idle_relays_through_a_terminal_of_the_same_size_with_bytes_unchanged)
{
    command running = script_start("hangguard run --idle 20 sh -c 'test -t 1 && test -t 2 && stty size <&1 && printf "
                                   "\"\\033[1mx\\n\" >&2'; sleep 1");
    EVENTUALLY(screen_shows("x\r\n"));
    cr_assert_str_eq(screen, "31 99\r\n\033[1mx\r\n");
    assert_status(command_finish(running), 0);
}

Test(terminal, ctrl_c_reaches_a_command_that_founds_a_process_group)
{
    command running = script_start("exec hangguard run timeout 99 misbehave named x");
    file_await_pid("ready");
    type("\003");
    assert_status(command_finish(running), 130);
}

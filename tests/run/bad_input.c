#include "run/guarded.h"

#include "base/array.h"

SANDBOXED_SUITE(bad_input);

Test(bad_input, gets_one_line_and_125_before_anything_starts)
{
    static const char *const cases[][2] = {
        {"hangguard", "no subcommand"},
        {"hangguard walk", "unknown subcommand 'walk'"},
        {"hangguard --nope", "unknown option '--nope'"},
        {"hangguard run", "no command"},
        {"hangguard run --timeout", "--timeout needs a value"},
        {"hangguard run --nope=secret touch ran", "unknown option '--nope'"},
        {"hangguard run -x touch ran", "unknown option '-x'"},
        {"hangguard run --observe=1 touch ran", "--observe takes no value"},
        {"hangguard run --timeout abc touch ran", "--timeout: 'abc' is not a duration"},
        {"hangguard run --timeout -1 touch ran", "--timeout: '-1' is not a duration"},
        {"hangguard run --grace 1e999 touch ran", "--grace: '1e999' is not a duration"},
        {"hangguard run --outer-guard '' touch ran", "--outer-guard: '' is not a duration"},
        {"hangguard run --idle 99999d touch ran", "longer than the limit"},
        {"hangguard run --timeout '1\n2' touch ran", "'1\\n2'"},
        {"hangguard run --signal NOPE touch ran", "'NOPE' is not a signal"},
        {"hangguard run --leaks some touch ran", "not kill, fail or keep"},
        {"hangguard run --retries -1 touch ran", "from 0 to 1000"},
        {"hangguard run --keep '' touch ran", "--keep: the value is empty"},
        {"hangguard run --idle 1 --leaks keep touch ran", "--idle cannot be used with --leaks keep"},
        {"hangguard run --lock a/b touch ran", "--lock: a name has no '/'"},
        {"HANGGUARD_LOCK_DIR=missing hangguard run --lock a touch ran", "missing/hangguard-a.lock: No such file"},
        {"hangguard run --report . touch ran", "cannot write .: Is a directory"},
        {"hangguard run --report /dev/null/r touch ran", "cannot write /dev/null/r: Not a directory"},
        {"mkfifo fifo; hangguard run --report fifo touch ran", "a FIFO that nobody reads"},
        {"HANGGUARD_REPORT_DIR=/dev/null hangguard run touch ran", "Not a directory"},
        {"ulimit -n 12; hangguard run touch ran", "(ulimit -n) must be at least"},
        {"HANGGUARD_TIMEOUT=soon hangguard run touch ran", "HANGGUARD_TIMEOUT: 'soon'"},
        {"HANGGUARD_TIMEOUT_SCALE=0 hangguard run touch ran", "HANGGUARD_TIMEOUT_SCALE: '0'"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        command_result result = shell_run(cases[i][0]);
        assert_status(result, 125);
        assert_contains(result.err, cases[i][1]);
        cr_assert_eq(text_count(result.err, "\n"), 1, "%s", result.err);
        cr_assert_not(file_exists("ran"), "%s", cases[i][0]);
    }
}

Test(bad_input, a_missing_command_gets_127)
{
    command_result result = command_run(ARGV("hangguard", "run", "--report", REPORT, "./no-such-program"));
    assert_status(result, 127);
    cr_assert_str_eq(result.err, "hangguard: cannot run ./no-such-program: No such file or directory\n");
    records_only(report(), "{'event': 'exit', 'outcome': 'spawn_failed', 'exit_code': null}");
    records_summary(report(), "{'outcome': 'failed', 'reason': 'watchdog', 'exit_status': 127}");
}

Test(bad_input, a_command_that_cannot_be_executed_gets_126)
{
    file_write("plain", "true\n");
    assert_status(command_run(ARGV("hangguard", "run", "./plain")), 126);
    assert_status(command_run(ARGV("hangguard", "run", "/")), 126);
}

Test(bad_input, help_and_version_work_for_every_subcommand_that_help_lists)
{
    command_result listed = shell_run("hangguard --help | awk '/^  [a-z]/ { print $1 }'");
    assert_contains(listed.out, "run\ntimeout\n");
    char *names = sandbox_own(strdup(listed.out));
    for (const char *name; *(name = strsep(&names, "\n"));) {
        command_result help = command_run(ARGV("hangguard", name, "--help"));
        assert_status(help, 0);
        cr_assert(strcasestr(help.out, text_format("usage: hangguard %s", name)), "%s", help.out);
        assert_contains(command_run(ARGV("hangguard", name, "--version")).out, HANGGUARD_VERSION);
    }
    cr_assert_str_eq(command_run(ARGV("hangguard", "--version")).out, "hangguard " HANGGUARD_VERSION "\n");
}

Test(bad_input, a_proc_of_another_pid_namespace_is_refused)
{
    REQUIRE_NAMESPACES();
    command_result result = shell_run("unshare --pid --fork env ASAN_OPTIONS=detect_leaks=0 hangguard run touch ran");
    assert_status(result, 125);
    assert_contains(result.err, "another pid namespace");
    cr_assert_not(file_exists("ran"));
}

Test(bad_input, a_refused_run_leaves_no_earlier_pass_in_the_junit_file)
{
    const char *const refused[] = {
        "HANGGUARD_LOCK_DIR=missing hangguard run --junit j --lock gpu true",
        "HANGGUARD_TIMEOUT=soon hangguard run --junit j true",
        "ulimit -n 19; hangguard run --junit j true",
    };
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        assert_status(shell_run("hangguard run --junit j true"), 0);
        assert_lacks(file_read("j"), "<failure");
        command_result result = shell_run(refused[i]);
        assert_status(result, 125);
        cr_assert_eq(text_count(result.err, "\n"), 1, "%s", result.err);
        assert_contains(file_read("j"), "<failure");
    }
}

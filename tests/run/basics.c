/* Statuses, records and limits of a plain run. */
#include "run/guarded.h"

#include "base/array.h"

#include <regex.h>

SANDBOXED_SUITE(basics);

Test(basics, a_pass_is_silent_and_recorded)
{
    command_result result = command_run(GUARDED_SCRIPT("echo out; echo err >&2", "--name", "unit tests"));
    assert_status(result, 0);
    cr_assert_str_eq(result.out, "out\n");
    cr_assert_str_eq(result.err, "err\n");
    assert_nothing_left();

    json_t *records = report();
    cr_assert_eq(json_array_size(records), 3);
    json_t *start = records_only(records, "{'event': 'start', 'seq': 1, 'name': 'unit tests', 'timeout_s': 30, "
                                          "'outer_guard_s': 60, 'argv': ['sh', '-c', 'echo out; echo err >&2']}");
    json_t *end = records_only(records, "{'event': 'exit', 'seq': 2, 'role': 'child', 'outcome': 'exited', "
                                        "'exit_code': 0, 'signal': null, 'name': 'unit tests'}");
    cr_assert_str_eq(field_text(start, "process"), field_text(end, "process"));
    cr_assert_gt(field_number(end, "max_rss_bytes"), 100000);
    records_summary(records, "{'outcome': 'passed', 'reason': 'command', 'layer': null, 'exit_status': 0, "
                             "'attempts': 1, 'flaky': false, 'leaked': 0, 'survivors': 0}");
}

Test(basics, every_record_has_the_common_fields)
{
    setenv("OMPI_COMM_WORLD_RANK", "3", 1);
    unsetenv("RANK");
    assert_status(command_run(GUARDED_SCRIPT("true", "--")), 0);
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    json_t *first = json_array_get(report(), 0);
    cr_assert_eq(records_count(report(), text_format("{'schema': 1, 'scope': '%s', 'parent_scope': null, 'host': '%s', "
                                                     "'rank': 3, 'attempt': 1, 'test': null}",
                                                     field_text(first, "scope"), host)),
                 3);
    regex_t rfc3339;
    regcomp(&rfc3339, "^20[0-9]{2}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-5][0-9]:[0-6][0-9]\\.[0-9]{6}Z$", REG_EXTENDED);
    cr_assert_eq(regexec(&rfc3339, field_text(first, "time"), 0, NULL, 0), 0);
    regfree(&rfc3339);
}

Test(basics, the_commands_status_passes_through)
{
    assert_status(command_run(GUARDED_SCRIPT("exit 7", "--")), 7);
    records_summary(report(), "{'outcome': 'failed', 'reason': 'command', 'exit_status': 7}");
    assert_status(command_run(GUARDED_SCRIPT("ulimit -c 0; kill -SEGV $$", "--")), 139);
    records_only(report(), "{'event': 'exit', 'outcome': 'signaled', 'signal': 'SIGSEGV', 'exit_code': null}");
    assert_status(command_run(GUARDED_SCRIPT("exit 124", "--")), 124);
    records_summary(report(), "{'outcome': 'failed', 'reason': 'command', 'layer': null}");
}

Test(basics, a_hang_ends_with_an_exit_record_for_each_process)
{
    command_result result = command_run(GUARDED_SCRIPT("setsid sleep 99 & wait", "--timeout", "1"));
    assert_status(result, 124);
    cr_assert_geq(result.seconds, 1);
    assert_nothing_left();
    assert_contains(result.err, "hangguard: sh timed out after 1s (child timeout)\n");
    assert_contains(result.err, "stopped 2 processes, none left");
    assert_lacks(result.err, "default");

    json_t *records = report();
    records_only(records, "{'event': 'exit', 'name': 'sh', 'role': 'child', 'outcome': 'timed_out'}");
    records_only(records, "{'event': 'exit', 'name': 'sleep', 'role': 'descendant', 'outcome': 'timed_out'}");
    json_t *processes = json_object_get(records_only(records, "{'event': 'hang', 'layer': 'child'}"), "processes");
    cr_assert_eq(records_count(processes, "{'state': 'sleeping'}"), 2);
    records_summary(records, "{'outcome': 'timed_out', 'reason': 'timeout', 'layer': 'child', 'exit_status': 124}");
}

Test(basics, a_hang_never_passes_however_the_command_then_ends)
{
    assert_times_out_cleanly("trap 'exit 0' TERM; sleep 99 & wait");
    records_only(report(), "{'event': 'exit', 'role': 'child', 'outcome': 'timed_out', 'exit_code': 0}");
}

Test(basics, a_kill_by_a_default_limit_names_the_flag)
{
    setenv("HANGGUARD_TIMEOUT", "200ms", 1);
    command_result result = command_run(GUARDED_SCRIPT("sleep 99", "--"));
    assert_status(result, 124);
    assert_contains(result.err, "default limit; raise it with --timeout");
}

Test(basics, the_grace_is_cut_to_fit_the_outer_guard)
{
    command_result result = command_run(
        GUARDED_SCRIPT("exec misbehave deaf ready", "--timeout", "1", "--grace", "1h", "--outer-guard", "1"));
    assert_status(result, 124);
    assert_exit(file_await_pid("ready"), "'signal': 'SIGKILL'");
    assert_contains(result.err, "(1 needed KILL)");
}

Test(basics, the_timeout_is_the_given_one_or_the_environments_or_the_default)
{
    static const char *const cases[][2] = {
        {"hangguard run --timeout 1m30s --outer-guard 10 true", "90, 'outer_guard_s': 100"},
        {"hangguard run --timeout 0 true", "null, 'outer_guard_s': null"},
        {"HANGGUARD_TIMEOUT=2m hangguard run true", "120"},
        {"HANGGUARD_TIMEOUT=2m hangguard run --timeout 50 true", "50"},
        {"HANGGUARD_TIMEOUT= HANGGUARD_TIMEOUT_SCALE= hangguard run true", "30"},
        {"HANGGUARD_TIMEOUT_SCALE=2.5 hangguard run true", "75, 'outer_guard_s': 105"},
        {"HANGGUARD_TIMEOUT_SCALE=2 hangguard run --timeout 50 true", "100"},
        {"NV_SANITIZER_INJECTION_PORT_BASE=49152 hangguard run true", "120, 'outer_guard_s': 150"},
        {"CUDA_PYTHON_UNDER_SANITIZER=1 hangguard run true", "120"},
        {"CUDA_PYTHON_UNDER_SANITIZER=0 hangguard run true", "30"},
        {"hangguard run ./compute-sanitizer", "120"},
        {"hangguard run --timeout 50 ./compute-sanitizer", "50"},
        {"HANGGUARD_TIMEOUT=2m hangguard run --idle 1m true", "null"},
    };
    cr_assert_eq(symlink("/bin/true", "compute-sanitizer"), 0);
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        command_result result =
            shell_run(text_format("export HANGGUARD_REPORT_DIR=%zu; %s && mv %zu/*.jsonl " REPORT, i, cases[i][0], i));
        assert_status(result, 0);
        records_only(report(), text_format("{'event': 'start', 'timeout_s': %s}", cases[i][1]));
    }
}

Test(basics, secrets_reach_neither_the_report_nor_the_messages)
{
    setenv("SOME_VARIABLE", "hunter2", 1);
    command_result result =
        command_run(ARGV("hangguard", "run", "--report", REPORT, "--name", "job --token=hunter2", "sh", "-c",
                         "misbehave named x \"$@\" & " AWAIT_READY, "sh", "--token=hunter2", "--password", "hunter2"));
    assert_status(result, 0);
    assert_contains(result.err, "--token=*** --password ***");
    assert_lacks(result.err, "hunter2");
    assert_contains(file_read(REPORT), "\"--token=***\",\"--password\",\"***\"");
    assert_lacks(file_read(REPORT), "hunter2");
}

Test(basics, names_stay_text)
{
    command_result result =
        command_run(ARGV("hangguard", "run", "--report", REPORT, "--timeout", "1", "--name", "a\"\n\033[2J\xff", "sh",
                         "-c", "misbehave named \"$0\" & wait", ") R 1 \n\033\xff"));
    assert_status(result, 124);
    assert_nothing_left();
    assert_lacks(result.err, "\033");
    assert_lacks(result.err, "\xff");
    cr_assert_str_eq(field_text(records_only(report(), "{'event': 'start'}"), "name"), "a\"\n\033[2J\xef\xbf\xbd");
    cr_assert_str_eq(field_text(exit_of(file_await_pid("ready")), "name"), ") R 1 \n\033\xef\xbf\xbd");
}

/* Opening and closing a scope. */
#include "library/harness.h"

#include "base/array.h"

#include <math.h>
#include <sys/prctl.h>
#include <sys/stat.h>

LIBRARY_SUITE(open);

static const char *refusal(const hangguard_options *options, int expected)
{
    hangguard_error error = {""};
    hangguard_scope *refused = (hangguard_scope *)&error;
    assert_result(hangguard_open(options, &refused, &error), expected);
    cr_assert_null(refused);
    assert_nothing_left();
    return text_format("%s", error.text);
}

static void program_write(const char *path, const char *text)
{
    file_write(path, text);
    cr_assert_eq(chmod(path, 0755), 0);
}

Test(open, a_passing_scope_is_silent_and_leaves_nothing)
{
    assert_result(hangguard_open(NULL, &scope, NULL), 0);
    cr_assert_eq(child_run(SPAWN(.argv = ARGV("true"))).exit_code, 0);
    cr_assert_eq(scope_close(NULL).exit_status, 0);
    cr_assert_str_empty(messages());
    assert_nothing_left();
}

Test(open, bad_options_are_refused_with_the_cause)
{
    assert_contains(refusal(&(hangguard_options){0}, -EINVAL), "HANGGUARD_INIT");
    assert_contains(refusal(OPTIONS(.grace_s = NAN), -EINVAL), "not a number");
    assert_contains(refusal(OPTIONS(.leaks = 7), -EINVAL), "leaks");
    assert_contains(refusal(OPTIONS(.flags = 1U << 20), -EINVAL), "flags");
    assert_contains(refusal(OPTIONS(.summary_fd = 900), -EINVAL), "summary_fd");
    assert_result(hangguard_open(NULL, NULL, NULL), -EINVAL);
    setenv("HANGGUARD_TIMEOUT", "soon", 1);
    assert_contains(refusal(NULL, -EINVAL), "HANGGUARD_TIMEOUT");
}

Test(open, a_report_that_cannot_be_written_is_named)
{
    file_write("file", "");
    hangguard_options options = {.size = sizeof options, .report = "file/r.jsonl"};
    assert_contains(refusal(&options, -ENOTDIR), "cannot write file/r.jsonl: Not a directory");
}

Test(open, a_lost_report_fails_the_scope)
{
    scope_open(&(hangguard_options){.size = sizeof(hangguard_options), .report = "/dev/full"});
    cr_assert_eq(scope_close(NULL).exit_status, HANGGUARD_STATUS_WATCHDOG);
}

Test(open, the_report_folder_gets_a_file_for_each_scope)
{
    setenv("HANGGUARD_REPORT_DIR", "made/here", 1);
    for (int i = 0; i < 2; i++) {
        scope_open(NULL);
        scope_close(NULL);
    }
    cr_assert_str_eq(shell_run("grep -l summary made/here/*.jsonl | wc -l").out, "2\n");
}

Test(open, structs_of_older_and_newer_versions_work)
{
    struct {
        hangguard_options known;
        uint64_t later;
    } newer = {.known.size = sizeof newer, .later = 1};
    assert_contains(refusal(&newer.known, -EINVAL), "newer version");
    newer.later = 0;
    scope_open(&newer.known);
    scope_close(NULL);

    scope_open(&(hangguard_options){.size = offsetof(hangguard_options, grace_s), .leaks = 7});
    hangguard_exit older = {.size = offsetof(hangguard_exit, wall_s), .wall_s = 42};
    assert_result(hangguard_wait(scope, child_start(SPAWN(.argv = ARGV("false")), NULL), -1, &older), 0);
    cr_assert(older.exit_code == 1 && older.wall_s == 42 && older.size == offsetof(hangguard_exit, wall_s));
}

Test(open, the_option_then_the_environment_choose_the_supervisor_and_never_the_path)
{
    setenv("HANGGUARD_SUPERVISOR", "/from/environment", 1);
    assert_contains(refusal(OPTIONS(.supervisor = "/from/option"), -ENOENT), "/from/option: No such file");
    assert_contains(refusal(NULL, -ENOENT), "/from/environment");
    assert_contains(refusal(OPTIONS(.supervisor = "true"), -ENOENT), "supervisor true");
}

Test(open, a_program_that_is_no_supervisor_is_told)
{
    program_write("mute", "#!/bin/sh\n");
    assert_contains(refusal(OPTIONS(.supervisor = "./mute"), -EPIPE), "without an answer");
}

Test(open, a_supervisor_of_another_version_is_told_and_ended)
{
    program_write("other", "#!/bin/sh\nprintf 'from the future' >&3\nexec sleep 600\n");
    assert_contains(refusal(OPTIONS(.supervisor = "./other"), -EPROTONOSUPPORT), "not of this library's version");
}

Test(open, the_supervisor_refuses_a_library_of_another_version)
{
    command_result run =
        command_run(ARGV("python3", "-c",
                         "import glob, os, socket\n"
                         "ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)\n"
                         "program, = glob.glob(os.environ['BUILD'] + '/lib*/**/hangguard-supervisor', recursive=True)\n"
                         "moves = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), 3)]\n"
                         "pid = os.posix_spawn(program, [program], os.environ, file_actions=moves)\n"
                         "ours.send(b'from the past')\n"
                         "print(ours.recv(4096), os.waitpid(pid, 0)[1] >> 8)"));
    assert_contains(run.out, "Protocol not supported");
    assert_contains(run.out, " 125\n");
}

Test(open, every_call_refuses_a_null_scope)
{
    const int results[] = {
        hangguard_spawn(NULL, SPAWN(.argv = SLEEPER), NULL, NULL),
        hangguard_adopt(NULL, 2, 0, NULL),
        hangguard_wait(NULL, HANGGUARD_ANY, 0, NULL),
        hangguard_fd(NULL),
        hangguard_signal(NULL, 1, 0),
        hangguard_renew(NULL, NULL, 0),
        hangguard_renew_process(NULL, 1),
        hangguard_pause(NULL),
        hangguard_resume(NULL),
        hangguard_sweep(NULL),
        hangguard_cancel(NULL),
        hangguard_emit(NULL, "x", "{}"),
        hangguard_claim(NULL, 1),
        hangguard_time_out(NULL, NULL, 0),
        hangguard_sweep_owned(NULL, NULL, 0, HANGGUARD_LEAKS_KILL),
        hangguard_reap_orphans(NULL),
    };
    for (size_t i = 0; i < ARRAY_LENGTH(results); i++)
        cr_assert_eq(results[i], -EINVAL, "call %zu gave %d", i, results[i]);
    cr_assert_str_empty(hangguard_diagnosis(NULL));
    assert_result(hangguard_close(NULL, NULL, NULL), 0);
}

Test(open, the_verdict_becomes_the_summary_and_its_record)
{
    const struct {
        const hangguard_verdict *verdict;
        int status;
        const char *record;
    } cases[] = {
        {NULL, 0, "{'outcome': 'passed', 'reason': 'command', 'exit_status': 0}"},
        {VERDICT(.exit_status = 3), 3, "{'outcome': 'failed', 'reason': 'command', 'exit_status': 3}"},
        {VERDICT(.reason = HANGGUARD_REASON_LEAK, .leaked = 2), 123, "{'reason': 'leak', 'leaked': 2}"},
        {VERDICT(.reason = HANGGUARD_REASON_TIMEOUT, .layer = HANGGUARD_LAYER_OUTER), 124, "{'layer': 'outer'}"},
        {VERDICT(.reason = HANGGUARD_REASON_CANCELLED, .exit_status = 130), 130, "{'outcome': 'cancelled'}"},
        {VERDICT(.survivors = 1), 122, "{'reason': 'unclean', 'survivors': 1}"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        scope_open(OPTIONS());
        cr_assert_eq(scope_close(cases[i].verdict).exit_status, cases[i].status, "case %zu", i);
        records_summary(report(), cases[i].record);
    }
}

Test(open, a_child_that_fails_does_not_fail_the_scope)
{
    scope_open(OPTIONS());
    child_run(SPAWN(.argv = SHELL("kill -KILL $$")));
    assert_result(hangguard_spawn(scope, SPAWN(.argv = ARGV("/no/such")), NULL, NULL), -ENOENT);
    cr_assert_eq(scope_close(NULL).exit_status, 0);
}

Test(open, a_bad_verdict_still_closes_and_does_not_pass)
{
    hangguard_scope *other;
    assert_result(hangguard_open(OPTIONS(), &other, NULL), 0);
    assert_result(hangguard_close(other, &(hangguard_verdict){0}, NULL), -EINVAL);
    records_summary(report(), "{'exit_status': 125}");
    assert_nothing_left();
}

Test(open, a_detached_supervisor_is_no_child_of_the_host)
{
    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 0), 0);
    scope_open(OPTIONS(.flags = HANGGUARD_DETACH));
    assert_nothing_left();
    cr_assert_eq(child_run(SPAWN(.argv = ARGV("false"))).exit_code, 1);
    scope_close(NULL);
    records_summary(report(), "{'outcome': 'passed'}");
}

Test(open, the_small_functions_answer)
{
    double seconds = 0;
    cr_assert(hangguard_parse_duration("1m30s", &seconds) == 0 && seconds == 90);
    cr_assert_str_eq(hangguard_outcome_name(HANGGUARD_TIMED_OUT), "timed_out");
    cr_assert_str_eq(hangguard_outcome_name(99), "unknown");
    cr_assert_str_eq(hangguard_reason_text(99), "unknown");
    cr_assert_str_eq(hangguard_version(), HANGGUARD_VERSION);
}

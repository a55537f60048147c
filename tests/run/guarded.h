/* Shorthands for the tests of `hangguard run`. */
#ifndef HANGGUARD_TESTS_RUN_GUARDED_H
#define HANGGUARD_TESTS_RUN_GUARDED_H

#include "support/command.h"
#include "support/records.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define REPORT "report.jsonl"

/* A shell script under the guard, with a report. The last argument is the script. */
#define GUARDED_SCRIPT(script, ...) ARGV("hangguard", "run", "--report", REPORT, __VA_ARGS__, "sh", "-c", script)

/* For a script that only has to wait until a fixture has announced itself. */
#define AWAIT_READY "until [ -s ready ]; do sleep 0.01; done"

#define REQUIRE_ROOT()                                                                                                 \
    if (geteuid() != 0)                                                                                                \
    cr_skip_test("needs root")

#define REQUIRE_NAMESPACES()                                                                                           \
    if (shell_run("unshare --pid --fork --mount-proc true").status != 0)                                               \
    cr_skip_test("needs pid and mount namespaces")

static inline json_t *report(void)
{
    return records_read(REPORT);
}

static inline void await_summary(void)
{
    EVENTUALLY(strstr(file_read(REPORT), "\"event\":\"summary\"") && descendants_alive() == 0);
}

static inline json_t *exit_of(pid_t pid)
{
    return records_only(report(), text_format("{'event': 'exit', 'pid': %d}", (int)pid));
}

#define assert_exit(pid, filter)                                                                                       \
    records_only(report(), text_format("{'event': 'exit', 'pid': %d, %s}", (int)(pid), filter))

static inline void assert_times_out_cleanly(const char *script)
{
    command_result result = command_run(GUARDED_SCRIPT(script, "--timeout", "1", "--grace", "0.3"));
    assert_status(result, 124);
    assert_nothing_left();
    records_summary(report(), "{'outcome': 'timed_out', 'layer': 'child', 'survivors': 0}");
}

#endif

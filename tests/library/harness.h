/* What the library's suites share. Each test is guarded by hangguard/criterion.h, with its leak check, and then opens
 * the scope under test. */
#ifndef HANGGUARD_TESTS_LIBRARY_HARNESS_H
#define HANGGUARD_TESTS_LIBRARY_HARNESS_H

#include <hangguard/criterion.h>

#include "proc/stat.h"
#include "support/command.h"
#include "support/records.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Detached, so that the guard's supervisor is not among the processes that a test counts. */
#define LIBRARY_SUITE(name)                                                                                            \
    HANGGUARD_SUITE(name, .timeout_s = 150, .flags = HANGGUARD_DETACH, .leak_check = true, .init = harness_enter,      \
                    .fini = harness_leave)

#define REPORT "report.jsonl"
#define OPTIONS(...) (&(hangguard_options){.size = sizeof(hangguard_options), .report = REPORT, __VA_ARGS__})
#define SPAWN(...) (&(hangguard_spawn_options){.size = sizeof(hangguard_spawn_options), __VA_ARGS__})
#define VERDICT(...) (&(hangguard_verdict){.size = sizeof(hangguard_verdict), __VA_ARGS__})
#define SHELL(script) ARGV("sh", "-c", script)
#define SLEEPER ARGV("sleep", "600")
/* Ignores TERM, and then writes its pid to the file "deaf". */
#define DEAF SHELL("trap '' TERM; echo $$ >deaf; exec sleep 600")

#define assert_result(call, expected)                                                                                  \
    do {                                                                                                               \
        int got = (call);                                                                                              \
        cr_assert_eq(got, expected, "%s gave %d, not %d\n%s", #call, got, expected, messages());                       \
    } while (0)

/* In a host of its own, where Criterion cannot be reached. */
#define REQUIRE(condition)                                                                                             \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            dprintf(STDERR_FILENO, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                             \
            _exit(90);                                                                                                 \
        }                                                                                                              \
    } while (0)

/* The scope under test. It is closed when the test ends, and then nothing may be left. */
extern hangguard_scope *scope;

void harness_enter(void);
void harness_leave(void);

/* These fail the test, or end the host, if the library's call fails. */
void scope_open(const hangguard_options *options);
hangguard_summary scope_close(const hangguard_verdict *verdict);
hangguard_process child_start(const hangguard_spawn_options *options, pid_t *ret_pid);
hangguard_exit child_wait(hangguard_process process);
hangguard_exit child_run(const hangguard_spawn_options *options);

/* A child of the test itself. */
pid_t own_child_start(const char *const *argv);
/* Reaps it, and returns the signal that ended it, or 0. */
int own_child_reap(pid_t pid);

/* Runs `host` in a process and session of its own, which exits with 0 if that returns. */
command host_start(void (*host)(void));
_Noreturn void block_forever(void);

/* The live process of that name below the test. */
pid_t process_named(const char *name);
bool is_readable(int fd, double within_s);
/* What the test's supervisors have written to standard error. */
const char *messages(void);
json_t *report(void);

#endif

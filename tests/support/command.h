/* Runs programs as a user would, and judges them from outside. Each test has a fresh working directory and is a
 * subreaper, so that it loses nothing that it starts. Failures end the test through Criterion. */
#ifndef HANGGUARD_TESTS_COMMAND_H
#define HANGGUARD_TESTS_COMMAND_H

#include <hangguard/criterion.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#define SANDBOX_TIMEOUT_S 180

/* Guarded by hangguard itself; detached, so that the guard is not among the processes that a test counts. `enter` must
 * call sandbox_enter. */
#define SANDBOXED_SUITE_WITH(name, enter)                                                                              \
    HANGGUARD_SUITE(name, .timeout_s = SANDBOX_TIMEOUT_S, .flags = HANGGUARD_DETACH, .init = (enter),                  \
                    .fini = sandbox_leave)
#define SANDBOXED_SUITE(name) SANDBOXED_SUITE_WITH(name, sandbox_enter)

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* How long a test waits for what should come at once. Generous, because speed is not what tests check. */
#define PATIENCE_S 20.0

#define EVENTUALLY(condition)                                                                                          \
    for (double give_up_at = seconds_now() + PATIENCE_S; !(condition); sleep_seconds(0.005))                           \
    cr_assert(seconds_now() < give_up_at, "never happened: %s", #condition)

#define assert_contains(text, part) cr_assert(strstr(text, part), "no \"%s\" in:\n%s", part, text)
#define assert_lacks(text, part) cr_assert(!strstr(text, part), "\"%s\" in:\n%s", part, text)
#define assert_status(result, expected)                                                                                \
    cr_assert_eq((result).status, expected, "status %d, not %d\n%s%s", (result).status, expected, (result).out,        \
                 (result).err)

#define skip_under_coverage()                                                                                          \
    if (getenv("LLVM_PROFILE_FILE"))                                                                                   \
    cr_skip_test("the runtime that measures coverage sets a variable in the environment")

typedef struct command {
    pid_t pid; /* also its process group and session */
    int number;
    double started;
} command;

typedef struct command_result {
    int status; /* as a shell reports it */
    int signal; /* that ended the command itself, or 0 */
    double seconds;
    const char *out; /* these live until the test ends */
    const char *err;
} command_result;

/* Puts the built programs and fixtures on PATH, and drops the caller's HANGGUARD_* settings. */
void sandbox_enter(void);
/* Kills and reaps the test's descendants, and removes its directory. */
void sandbox_leave(void);
/* Has each program from now on load that library of tests/fixtures. */
void sandbox_preload(const char *name);
/* Gives the test mounts of its own, or skips it. */
void sandbox_own_mounts(void);
/* Frees `memory` when the test ends. */
void *sandbox_own(void *memory);

/* Starts it in a new session, with no input and its output in files. `prepare`, if not NULL, runs before exec. */
command command_start_with(const char *const *argv, void (*prepare)(void));
command command_start(const char *const *argv);
/* Fails the test if it does not end within `limit_s`. */
command_result command_finish_within(command running, double limit_s);
command_result command_finish(command running);
command_result command_run(const char *const *argv);
/* sh -c SCRIPT */
command_result shell_run(const char *script);
/* What it has written to standard error so far. */
const char *command_err(command running);

/* Live processes below the test. */
int descendants_alive(void);
void assert_nothing_left(void);
bool process_is_alive(pid_t pid);

bool file_exists(const char *path);
/* "" if it is missing. */
const char *file_read(const char *path);
void file_write(const char *path, const char *text);
/* Waits until the file holds a whole line, and reads a pid from it. */
pid_t file_await_pid(const char *path);

__attribute__((format(printf, 1, 2))) const char *text_format(const char *format, ...);
int text_count(const char *text, const char *part);
double seconds_now(void);
void sleep_seconds(double seconds);

#endif

#include "library/harness.h"

#include "proc/tree.h"

#include <poll.h>
#include <spawn.h>

hangguard_scope *scope;

static pid_t test_pid;
static int real_stderr = -1;
static const char *messages_path;

static void require(bool condition, const char *what, const char *why)
{
    if (getpid() == test_pid) {
        cr_assert(condition, "%s: %s\n%s", what, why, messages());
    } else if (!condition) {
        dprintf(STDERR_FILENO, "%s: %s\n", what, why);
        _exit(90);
    }
}

static void require_success(int result, const char *what)
{
    require(result >= 0, what, strerror(-result));
}

void harness_enter(void)
{
    sandbox_enter();
    test_pid = getpid();
    messages_path = text_format("%s/messages", (char *)sandbox_own(getcwd(NULL, 0)));
    real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
    int file = open(messages_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    cr_assert(real_stderr >= 0 && dup2(file, STDERR_FILENO) >= 0 && close(file) == 0);
}

void harness_leave(void)
{
    hangguard_close(scope, NULL, NULL);
    scope = NULL;
    for (double end = seconds_now() + PATIENCE_S; descendants_alive() > 0 && seconds_now() < end;)
        sleep_seconds(0.005);
    cr_expect_eq(descendants_alive(), 0, "processes are left\n%s", messages());
    cr_expect(!strstr(messages(), "Sanitizer") && !strstr(messages(), "runtime error"), "%s", messages());
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    sandbox_leave();
}

void scope_open(const hangguard_options *options)
{
    hangguard_error error = {""};
    require(hangguard_open(options, &scope, &error) == 0, "hangguard_open", error.text);
}

hangguard_summary scope_close(const hangguard_verdict *verdict)
{
    hangguard_summary summary = HANGGUARD_INIT(hangguard_summary);
    int result = hangguard_close(scope, verdict, &summary);
    scope = NULL;
    require_success(result, "hangguard_close");
    return summary;
}

hangguard_process child_start(const hangguard_spawn_options *options, pid_t *ret_pid)
{
    hangguard_process process = 0;
    require_success(hangguard_spawn(scope, options, &process, ret_pid), "hangguard_spawn");
    return process;
}

hangguard_exit child_wait(hangguard_process process)
{
    hangguard_exit end = HANGGUARD_INIT(hangguard_exit);
    require_success(hangguard_wait(scope, process, PATIENCE_S, &end), "hangguard_wait");
    return end;
}

hangguard_exit child_run(const hangguard_spawn_options *options)
{
    return child_wait(child_start(options, NULL));
}

pid_t own_child_start(const char *const *argv)
{
    pid_t pid = 0;
    require_success(-posix_spawnp(&pid, argv[0], NULL, NULL, (char *const *)argv, environ), argv[0]);
    return pid;
}

int own_child_reap(pid_t pid)
{
    int status = 0;
    EVENTUALLY(waitpid(pid, &status, WNOHANG) == pid);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

command host_start(void (*host)(void))
{
    return command_start_with(ARGV("true"), host);
}

_Noreturn void block_forever(void)
{
    for (;;)
        pause();
}

static bool name_visitor(const proc_stat *process, void *context)
{
    proc_stat *wanted = context;
    if (strcmp(process->name, wanted->name) == 0 && !proc_stat_is_dead(process))
        wanted->id = process->id;
    return true;
}

pid_t process_named(const char *name)
{
    proc_stat wanted = {0};
    snprintf(wanted.name, sizeof wanted.name, "%s", name);
    EVENTUALLY(proc_tree_walk(getpid(), name_visitor, &wanted) == 0 && wanted.id.pid > 0);
    return wanted.id.pid;
}

bool is_readable(int fd, double within_s)
{
    struct pollfd watched = {.fd = fd, .events = POLLIN};
    return TEMP_FAILURE_RETRY(poll(&watched, 1, (int)(within_s * 1000))) == 1 && watched.revents & POLLIN;
}

const char *messages(void)
{
    return file_read(messages_path);
}

json_t *report(void)
{
    return records_read(REPORT);
}

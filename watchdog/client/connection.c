#include "client/connection.h"

#include "base/cleanup.h"
#include "base/error.h"
#include "base/locate.h"
#include "proc/signal.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define SUPERVISOR_NAME "hangguard-supervisor"
/* Until the supervisor has answered once, nothing else guards against a wrong program or a dead file server. */
#define HANDSHAKE_LIMIT (30 * SECOND)
#define EXIT_LIMIT (5 * SECOND)

/* The loader's path for this library can be relative, and the host may have changed its directory since. */
static int library_path_find(char ret_path[PATH_MAX])
{
    Dl_info library;
    if (!dladdr(SUPERVISOR_NAME, &library) || !library.dli_fname)
        return -ENOENT;
    snprintf(ret_path, PATH_MAX, "%s", library.dli_fname);
    FILE *maps = *ret_path == '/' ? NULL : fopen("/proc/self/maps", "re");
    if (!maps)
        return 0;
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
        const char *file = strchr(line, '/');
        if (file && strtoull(line, NULL, 16) == (uintptr_t)library.dli_fbase)
            snprintf(ret_path, PATH_MAX, "%.*s", (int)strcspn(file, "\n"), file);
    }
    fclose(maps);
    return 0;
}

static int supervisor_find(const char *program, char ret_path[PATH_MAX])
{
    if (!program)
        program = getenv("HANGGUARD_SUPERVISOR");
    bool is_named = program && *program;
    if (snprintf(ret_path, PATH_MAX, "%s", is_named ? program : SUPERVISOR_NAME) >= PATH_MAX)
        return -ENAMETOOLONG;
    if (is_named)
        return 0;
    char library[PATH_MAX];
    int result = library_path_find(library);
    return result < 0 ? result : locate_beside(library, "hangguard/" SUPERVISOR_NAME, ret_path);
}

/* If the host has closed 0, 1 or 2, a descriptor of ours there would be passed to children as theirs. */
static int fd_move_up(int *fd)
{
    if (*fd > PROTOCOL_SOCKET_FD)
        return 0;
    AUTO_CLOSE int low = *fd;
    *fd = fcntl(low, F_DUPFD_CLOEXEC, PROTOCOL_SOCKET_FD + 1);
    return *fd < 0 ? -errno : 0;
}

static int supervisor_spawn(const char *program, int socket, pid_t *ret_pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, socket, PROTOCOL_SOCKET_FD);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_setsigmask(&attributes, &all);
    /* A session of its own keeps it alive when the host signals its whole group. */
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    if (!error)
        error = posix_spawn(ret_pid, program, &actions, &attributes, (char *[]){(char *)program, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return -error;
}

static int supervisor_start(hangguard_scope *scope, const char *program)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    scope->socket = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    int result = fd_move_up(&scope->socket);
    if (result == 0)
        result = fd_move_up(&theirs);
    pid_t pid = 0;
    if (result == 0)
        result = supervisor_spawn(program, theirs, &pid);
    if (result < 0)
        return result;
    proc_stat started;
    if (proc_stat_read(pid, &started) == 0)
        scope->supervisor = started.id;
    /* Under Yama, this is what lets the outer guard take the host's stacks. Without Yama it fails, and is not needed.
     */
    prctl(PR_SET_PTRACER, pid);
    return 0;
}

static bool socket_await(int socket, short events, nanos deadline)
{
    struct pollfd watched = {.fd = socket, .events = events};
    return TEMP_FAILURE_RETRY(poll(&watched, 1, poll_timeout_until(deadline))) != 0;
}

/* Returns 0 if there is a reply. */
static int exchange_make(hangguard_scope *scope, exchange *call, nanos deadline)
{
    call->request.version = PROTOCOL_VERSION;
    attachments_free(&scope->received);
    int result = message_send(scope->socket, &call->request, sizeof call->request, call->strings, call->string_count,
                              call->fds, call->fd_count);
    if (result < 0)
        return result;
    do {
        if (!socket_await(scope->socket, POLLIN, deadline))
            return -ETIMEDOUT;
        result = message_receive(scope->socket, &call->reply, sizeof call->reply, &scope->received);
    } while (result == -EAGAIN);
    return result;
}

int connection_call(hangguard_scope *scope, exchange *call)
{
    if (!scope)
        return -EINVAL;
    if (scope->host != getpid())
        return -EPERM;
    int result = exchange_make(scope, call, NEVER);
    return result < 0 ? result : call->reply.result;
}

static const char *handshake_problem(int result)
{
    switch (result) {
    case -EPROTONOSUPPORT:
        return "it is not of this library's version";
    case -EPIPE:
        return "it ended without an answer";
    default:
        return strerror(-result);
    }
}

static int handshake(hangguard_scope *scope, const char *program, exchange *opening, hangguard_error *ret_error)
{
    char path[PATH_MAX];
    int result = supervisor_find(program, path);
    if (result == 0)
        result = supervisor_start(scope, path);
    if (result == 0)
        result = exchange_make(scope, opening, clock_now() + HANDSHAKE_LIMIT);
    if (result == 0 && opening->reply.result < 0)
        return FAILURE(ret_error, opening->reply.result, "%.511s", opening->reply.error.text);
    if (result == 0) {
        scope->results_fd = scope->received.fd_count == 1 ? fd_take(&scope->received.fds[0]) : -1;
        result = fd_move_up(&scope->results_fd);
    }
    if (result == 0)
        return 0;
    proc_signal(scope->supervisor, SIGKILL, false);
    return FAILURE(ret_error, result, "cannot start the supervisor %.400s: %s", path, handshake_problem(result));
}

int connection_open(const char *program, exchange *opening, hangguard_scope **ret_scope, hangguard_error *ret_error)
{
    hangguard_scope *scope = malloc(sizeof *scope);
    if (!scope)
        return FAILURE(ret_error, -ENOMEM, "cannot open a scope: %s", strerror(ENOMEM));
    *scope = (hangguard_scope){.host = getpid(), .socket = -1, .results_fd = -1};
    opening->request.open.host = scope->host;
    int result = handshake(scope, program, opening, ret_error);
    if (result < 0)
        connection_close(scope);
    else
        *ret_scope = scope;
    return result;
}

static void supervisor_reap(const hangguard_scope *scope)
{
    /* Unlike close(), this reaches the supervisor even while a forked copy of the host holds the socket. */
    shutdown(scope->socket, SHUT_WR);
    /* The host's own SIGCHLD handler may have reaped it long ago, and the pid may be another child's by now. */
    proc_stat same;
    if (socket_await(scope->socket, 0, clock_now() + EXIT_LIMIT) && proc_stat_refresh(scope->supervisor, &same) == 0)
        TEMP_FAILURE_RETRY(waitpid(scope->supervisor.pid, NULL, 0));
}

void connection_close(hangguard_scope *scope)
{
    if (scope->supervisor.pid > 0 && scope->host == getpid())
        supervisor_reap(scope);
    attachments_free(&scope->received);
    fd_close(&scope->socket);
    fd_close(&scope->results_fd);
    free(scope);
}

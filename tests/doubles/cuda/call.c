#include "call.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

typedef struct object {
    LIST_ENTRY(object) link;
    const char *kind;
    alignas(max_align_t) char content[];
} object;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, object) objects;
static const char *role = "other";
static pid_t started_in;
static _Thread_local bool has_context;
static int exported_fd = -1;

/* glibc passes a constructor the arguments of main. */
__attribute__((constructor)) static void role_learn(int argc, char **argv)
{
    if (argc == 2 && strncmp(argv[1], "--role=", strlen("--role=")) == 0)
        role = argv[1] + strlen("--role=");
}

__attribute__((destructor)) static void leaks_report(void)
{
    for (const object *left = LIST_FIRST(&objects); left; left = LIST_NEXT(left, link))
        fprintf(stderr, "cuda double: the %s leaked %s\n", role, left->kind);
}

void *object_new(const char *kind, size_t size)
{
    object *made = calloc(1, sizeof *made + size);
    if (!made)
        abort();
    made->kind = kind;
    LIST_INSERT_HEAD(&objects, made, link);
    return made->content;
}

void object_free(void *content)
{
    object *freed = (object *)((char *)content - offsetof(object, content));
    LIST_REMOVE(freed, link);
    free(freed);
}

CUresult rule_broken(const char *rule)
{
    fprintf(stderr, "cuda double: the %s broke a rule: %s\n", role, rule);
    return CUDA_ERROR_ILLEGAL_STATE;
}

bool quirk_is_on(const char *name)
{
    const char *quirks = getenv("CUDA_DOUBLE_QUIRKS");
    return quirks && strstr(quirks, name);
}

int descriptor_export(int fd)
{
    return exported_fd = dup(fd);
}

void driver_start(void)
{
    if (!started_in)
        started_in = getpid();
}

void context_make_current(bool current)
{
    has_context = current;
}

/* What follows "ROLE:CALL:" in the variable, or NULL if it is about another. */
static const char *order_for(const char *variable, const char *call)
{
    char prefix[128];
    int length = snprintf(prefix, sizeof prefix, "%s:%s:", role, call);
    const char *order = getenv(variable);
    return order && strncmp(order, prefix, (size_t)length) == 0 ? order + length : NULL;
}

static void call_trace(const char *call)
{
    const char *path = getenv("CUDA_DOUBLE_TRACE");
    int trace = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666) : -1;
    if (trace < 0)
        return;
    dprintf(trace, "%s %s\n", role, call);
    close(trace);
}

static CUresult failure_inject(const char *call)
{
    static long seen;
    const char *order = order_for("CUDA_DOUBLE_FAIL", call);
    char *code;
    return order && ++seen == strtol(order, &code, 10) ? (CUresult)strtol(code + 1, NULL, 10) : CUDA_SUCCESS;
}

CUresult call_enter(const char *name, call_needs needs)
{
    pthread_mutex_lock(&lock);
    char call[64];
    snprintf(call, sizeof call, "%.*s", (int)strcspn(name, "_"), name); /* without "_v2" */
    call_trace(call);
    if (exported_fd >= 0 && fcntl(exported_fd, F_GETFD) == 0)
        rule_broken("an exported descriptor was left open to children");
    exported_fd = -1;
    const char *command = order_for("CUDA_DOUBLE_RUN", call);
    if (command && system(command) != 0)
        rule_broken("the command of CUDA_DOUBLE_RUN failed");

    bool is_forked = started_in && started_in != getpid();
    if (is_forked || (needs >= NEEDS_INIT && !started_in))
        return CUDA_ERROR_NOT_INITIALIZED;
    if (needs >= NEEDS_CONTEXT && !has_context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return failure_inject(call);
}

void call_leave(const CUresult *unused)
{
    (void)unused;
    pthread_mutex_unlock(&lock);
}

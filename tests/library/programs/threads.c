/* A host in which each of many threads has a scope of its own, and one forks all the while. It is a plain program, so
 * that it can run under ThreadSanitizer, which Criterion cannot. It prints its result as TAP. */
#include <hangguard.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 8,
    ROUNDS = 3,
    MAX_FORKS = 200,
};

typedef struct worker {
    pthread_t thread;
    int code;
    const char *failure;
} worker;

static atomic_bool workers_are_done;

static hangguard_exit child_run(hangguard_scope *scope, const char *script, double timeout_s)
{
    const char *argv[] = {"sh", "-c", script, NULL};
    hangguard_spawn_options options = {.size = sizeof options, .argv = argv, .timeout_s = timeout_s};
    hangguard_exit end = {.size = sizeof end, .outcome = HANGGUARD_SPAWN_FAILED};
    if (hangguard_spawn(scope, &options, NULL, NULL) == 0)
        hangguard_wait(scope, HANGGUARD_ANY, -1, &end);
    return end;
}

/* Odd threads have a timeout, which the even ones must not feel. */
static const char *round_run(int code)
{
    hangguard_options options = {.size = sizeof options, .evidence_s = HANGGUARD_OFF, .report = ""};
    hangguard_scope *scope;
    if (hangguard_open(&options, &scope, NULL) < 0)
        return "cannot open a scope";
    char script[32];
    snprintf(script, sizeof script, "sleep 0.05; exit %d", code);
    const char *failure = NULL;
    if (hangguard_renew(scope, script, 0) < 0 || child_run(scope, script, 0).exit_code != code)
        failure = "a wrong result";
    bool hangs = code % 2;
    if (hangs && (child_run(scope, "exec sleep 600", 0.02).outcome != HANGGUARD_TIMED_OUT ||
                  !strstr(hangguard_diagnosis(scope), script)))
        failure = "a wrong timeout";
    hangguard_summary summary = HANGGUARD_INIT(hangguard_summary);
    if (hangguard_close(scope, NULL, &summary) < 0 || summary.exit_status != (hangs ? HANGGUARD_STATUS_TIMEOUT : 0))
        failure = "a wrong summary";
    return failure;
}

static void *worker_run(void *argument)
{
    worker *self = argument;
    for (int round = 0; round < ROUNDS && !self->failure; round++)
        self->failure = round_run(self->code);
    return NULL;
}

static void *forker_run(void *unused)
{
    for (int count = 0; count < MAX_FORKS && !workers_are_done; count++) {
        pid_t copy = fork();
        if (copy == 0)
            _exit(usleep(20000));
        waitpid(copy, NULL, 0);
    }
    return unused;
}

static void *opener_run(void *ret_scope)
{
    hangguard_open(&(hangguard_options){.size = sizeof(hangguard_options), .report = ""}, ret_scope, NULL);
    return NULL;
}

static bool tap_print(int number, const char *name, const char *failure)
{
    printf("%s %d - threads::%s %s\n", failure ? "not ok" : "ok", number, name, failure ? failure : "");
    return !failure;
}

int main(void)
{
    pthread_t other;
    pthread_create(&other, NULL, forker_run, NULL);
    worker workers[THREADS] = {0};
    for (int i = 0; i < THREADS; i++) {
        workers[i].code = i;
        pthread_create(&workers[i].thread, NULL, worker_run, &workers[i]);
    }
    const char *failure = NULL;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        failure = failure ? failure : workers[i].failure;
    }
    workers_are_done = true;
    pthread_join(other, NULL);
    puts("1..2");
    bool passed = tap_print(1, "scopes_are_independent", failure);

    hangguard_scope *scope = NULL;
    pthread_create(&other, NULL, opener_run, &scope);
    pthread_join(other, NULL);
    failure = child_run(scope, "sleep 0.1; exit 5", 0).exit_code == 5 ? NULL : "a wrong result";
    hangguard_close(scope, NULL, NULL);
    return tap_print(2, "a_scope_outlives_the_thread_that_opened_it", failure) && passed ? 0 : 1;
}

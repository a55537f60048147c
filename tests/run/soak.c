/* 1,000 jobs with faults and kills drawn from fixed seeds. */
#include "run/guarded.h"

#include "base/array.h"
#include "proc/signal.h"
#include "proc/tree.h"

#include <criterion/parameterized.h>

SANDBOXED_SUITE(soak);

enum {
    JOBS_PER_SEED = 125
};

static const struct fault {
    const char *script;
    bool hangs;
} faults[] = {
    {"true", false},
    {"exit 3", false},
    {"kill -KILL $$", false},
    {"for i in 1 2 3 4 5; do (true &); done", false},
    {"setsid sleep 99 &", false},
    {"sleep 99", true},
    {"kill -STOP $$", true},
    {"(setsid sleep 99 &); sleep 99", true},
    {"trap '' TERM; setsid sleep 99 & wait", true},
    {"for i in $(seq 40); do sleep 99 & done; wait", true},
    {"hangguard run --report " REPORT " sleep 99", true},
};

typedef enum victim {
    NOBODY,
    WRAPPER,
    WRAPPERS_GROUP,
    SUPERVISOR,
    VICTIM_COUNT,
} victim;

/* Among the wrapper's children. At its exit, LeakSanitizer's tracer is one too, and it would wait for that for ever. */
static bool kill_supervisor(const proc_stat *process, void *signal)
{
    if (strcmp(process->name, "hg-supervisor") == 0)
        proc_signal(process->id, *(int *)signal, false);
    return false;
}

static void job_run(unsigned *seed)
{
    static const int signals[] = {SIGKILL, SIGKILL, SIGTERM, SIGINT};
    const struct fault *fault = &faults[(size_t)rand_r(seed) % ARRAY_LENGTH(faults)];
    victim victim = rand_r(seed) % VICTIM_COUNT;
    int signal = signals[(size_t)rand_r(seed) % ARRAY_LENGTH(signals)];
    const char *evidence = rand_r(seed) % 16 ? "0" : "1";
    const char *retries = rand_r(seed) % 4 ? "0" : "1";
    double delay = (rand_r(seed) % 2 ? 0.005 : 0.08) * rand_r(seed) / RAND_MAX;

    unlink(REPORT);
    command running = command_start(GUARDED_SCRIPT(fault->script, "--timeout", "0.05", "--grace", "0.02", "--evidence",
                                                   evidence, "--retries", retries));
    sleep_seconds(delay);
    if (victim == SUPERVISOR)
        proc_tree_walk(running.pid, kill_supervisor, &signal);
    else if (victim != NOBODY)
        kill(victim == WRAPPER ? running.pid : -running.pid, signal);

    command_result result = command_finish(running);
    cr_assert(!fault->hangs || result.status != 0, "a hang passed: %s", fault->script);
    if (victim == NOBODY)
        assert_nothing_left();
    EVENTUALLY(descendants_alive() == 0);
    json_t *records = report();
    if (victim == NOBODY)
        records_summary(records, text_format("{'exit_status': %d, 'survivors': 0}", result.status));
    else if (records_count(records, "{'event': 'start', 'parent_scope': null}") > 0 && !strcmp(retries, "0"))
        cr_assert_gt(records_count(records, "{'event': 'summary'}"), 0, "no summary: %s", file_read(REPORT));
}

ParameterizedTestParameters(soak, leaves_no_process_and_no_unreadable_report)
{
    static unsigned seeds[] = {1, 2, 3, 4, 5, 6, 7, 8};
    return cr_make_param_array(unsigned, seeds, ARRAY_LENGTH(seeds));
}

ParameterizedTest(const unsigned *first_seed, soak, leaves_no_process_and_no_unreadable_report)
{
    unsigned seed = *first_seed;
    for (int job = 0; job < JOBS_PER_SEED; job++)
        job_run(&seed);
}

#include "base/descriptors.h"
#include "base/error.h"
#include "cli/ctest.h"
#include "cli/repeat.h"
#include "cli/run_config.h"
#include "cli/subcommands.h"
#include "proc/outer_limit.h"
#include "settings/leftovers.h"
#include "supervisor/command/job.h"
#include "supervisor/command/lock.h"
#include "text/display_name.h"

#include <bsd/stdlib.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_RETRIES = 1000,
};

typedef struct run_options {
    job job;
    nanos timeout;
    nanos idle;
    scope_labels labels;
    lock lock;
    bool is_for_ctest;
    run_config config;
    repeat_plan repeat;
    const char *keep[MAX_KEEP_PATTERNS + 1];
} run_options;

static int option_retries(const char *flag, const char *text, void *field, hangguard_error *ret_error)
{
    const char *problem;
    *(int *)field = (int)strtonum(text, 0, MAX_RETRIES, &problem);
    return problem ? FAILURE(ret_error, -EINVAL, "%s: '%.64s' is not a number from 0 to %d", flag, text, MAX_RETRIES)
                   : 0;
}

#define FIELD(name) offsetof(run_options, name)

static const option_spec run_option_specs[] = {
    {"timeout", "D", "limit for the command; 0 for none (30s; 120s under compute-sanitizer)", option_duration,
     FIELD(timeout), 0},
    {"idle", "D", "limit for printing nothing, in place of the default --timeout", option_duration, FIELD(idle), 0},
    {"deadlock", "report|end|ignore", "what to do once a deadlock is proven; end is a timeout at once (report)",
     option_deadlock, FIELD(job.scope.deadlock), 0},
    {"stall", "D", "end the command once it has made no progress for D; sleeping is not progress", option_duration,
     FIELD(job.scope.stall), 0},
    {"slow", "D", "say what the command is doing each time D has passed", option_duration, FIELD(job.scope.slow), 0},
    {"grace", "D", "time from TERM to KILL (5s)", option_duration, FIELD(job.scope.grace), 0},
    {"outer-guard", "D", "extra time after a timeout; by its end everything is killed (30s)", option_duration,
     FIELD(job.scope.outer_guard), 0},
    {"evidence", "D", "time allowed for finding out why it hung; 0 for none (2s)", option_duration,
     FIELD(job.scope.evidence), 0},
    {"gpu-dump", "auto|on|off", "name the GPU kernel that hangs, from a core dump; auto: only in a retry (auto)",
     gpu_dump_mode_parse, FIELD(job.scope.gpu_dump.mode), 0},
    {"gpu-dump-dir", "DIR", "keep GPU dumps below DIR", option_text, FIELD(job.scope.gpu_dump.keep_in), 0},
    {"signal", "SIG", "at a timeout, send SIG to the command first, and give it the grace to exit", option_signal,
     FIELD(job.first_signal), 0},
    {"observe", NULL, "say and record what would be ended, but end nothing", option_switch, FIELD(job.scope.observe),
     0},
    {"leaks", "kill|fail|keep", "what to do with processes that outlive the command (kill)", option_leaks,
     FIELD(job.scope.leaks), 0},
    {"keep", "PATTERN", "spare daemons whose name or command line matches; may be repeated", option_keep, FIELD(keep),
     0},
    {"leftovers", "auto|remove|keep", "what to remove of the shared memory that a kill leaves in /dev/shm (auto)",
     leftovers_mode_parse, FIELD(job.scope.leftovers.mode), 0},
    {"retries", "N", "run again up to N times after a timeout or failure", option_retries, FIELD(job.retries), 0},
    {"repeat", "N", "run it N times, to catch a rare hang; stop at the first failure", option_repeat_count,
     FIELD(repeat.count), 0},
    {"jobs", "J", "with --repeat: have J runs going at a time (1)", option_repeat_jobs, FIELD(repeat.jobs), 0},
    {"keep-going", NULL, "with --repeat: go on after a failure, and count each kind", option_switch,
     FIELD(repeat.keeps_going), 0},
    {"lock", "NAME", "never overlap with a job on this machine that has the same lock", option_text,
     FIELD(job.lock_name), 0},
    {"lock-wait", "D", "how long to wait for that lock (1h)", option_duration, FIELD(job.lock_wait), 0},
    {"name", "NAME", "the job's name in messages and records", option_text, FIELD(job.name), 0},
    {"report", "FILE", "append records to FILE, as JSON Lines", option_text, FIELD(labels.report), 0},
    {"junit", "FILE", "write the result to FILE, as JUnit XML", option_text, FIELD(labels.junit), 0},
    {"config", "FILE", "read FILE instead of the nearest hangguard.yaml", option_text, FIELD(config.choice.file), 0},
    {"no-config", NULL, "read no hangguard.yaml", option_switch, FIELD(config.choice.is_off), 0},
    {"ctest", NULL, "for CTest: die of a signal if the command did not exit by itself", option_switch,
     FIELD(is_for_ctest), 0},
    {0},
};

const config_keys run_keys = {run_option_specs, sizeof(run_options)};

static int limits_choose(run_options *options, hangguard_error *ret_error)
{
    limit_rules rules;
    limit_offer from_ctest = {NOT_GIVEN, LIMIT_FROM_CTEST};
    int result = limit_rules_read(LIMIT_ON_PROCESS, &rules, ret_error);
    config_offer_timeout(&options->config.file, &options->config.selection, &rules);
    if (result == 0 && options->is_for_ctest)
        result = ctest_take_properties(&options->job, &rules, &from_ctest, ret_error);
    if (result < 0)
        return result;
    limit_offer given = limit_offer_stronger(from_ctest, (limit_offer){options->timeout, LIMIT_FROM_FLAG});
    const char *idle_place = run_config_place(&options->config, "idle");
    if (options->idle > 0 && !rules.file_place)
        given = limit_offer_stronger(given, (limit_offer){0, idle_place ? LIMIT_FROM_FILE : LIMIT_FROM_IDLE_FLAG});
    job *job = &options->job;
    job->timeout = time_limit_choose(&rules, given, job->argv[0], (const char *const *)environ);
    job->scope.stall = nanos_from_seconds(nanos_to_seconds(job->scope.stall) * rules.scale);
    job->idle = time_limit_choose(&rules, (limit_offer){options->idle, LIMIT_FROM_FLAG}, NULL, NULL);
    job->idle.place = idle_place ? idle_place : job->idle.place;
    if (!job->scope.observe) {
        outer_limit_warn(job->timeout.length);
        outer_limit_publish(job->timeout.length);
    }
    return 0;
}

static int job_prepare(run_options *options, hangguard_error *ret_error)
{
    job *job = &options->job;
    int result = limits_choose(options, ret_error);
    if (result == 0 && job->lock_name) {
        job->lock = &options->lock;
        job->scope.lock_fds = job->lock->fds;
        result = lock_open(job->lock, job->lock_name, scope_file_patience(&job->scope), ret_error);
    }
    if (result == 0)
        return scope_prepare(&job->scope, &options->labels, ret_error);
    scope_refuse(&job->scope, &options->labels);
    return result;
}

static int repeated_job_prepare(void *options, hangguard_error *ret_error)
{
    return job_prepare(options, ret_error);
}

static int run_main(int argc, char **argv)
{
    static run_options options = {
        .timeout = NOT_GIVEN,
        .job = {.supervise = job_supervise_run,
                .pauses_when_suspended = true,
                .lock_wait = DEFAULT_LOCK_WAIT,
                .scope = {.grace = DEFAULT_GRACE,
                          .outer_guard = DEFAULT_OUTER_GUARD,
                          .evidence = DEFAULT_EVIDENCE,
                          .summary_fd = -1,
                          .keep = options.keep,
                          .timeout_setting = "--timeout",
                          .gpu_dump_setting = "--gpu-dump on",
                          .deadlock_setting = "--deadlock end",
                          .leftovers = {.setting = "--leftovers remove", .has_no_host = true},
                          .keep_setting = "--keep"}},
    };
    job *job = &options.job;
    job->argv = (const char *const *)argv + options_parse(&run_subcommand, argc, argv, &options);
    if (!job->argv[0])
        return usage_error("no command given; see 'hangguard run --help'");
    static char program[sizeof job->scope.shared->origin.name];
    display_name_of_program(job->argv[0], program, sizeof program);
    descriptors_plug_standard();
    hangguard_error error;
    int result =
        run_config_apply(&options.config, argc, argv, &options, &job->name, program, options.is_for_ctest, &error);
    options.labels.name = job->name ? job->name : program;
    options.labels.pid = getpid();
    if (result < 0) {
        scope_refuse(&job->scope, &options.labels);
        int status = usage_error("%s", error.text);
        return options.is_for_ctest ? ctest_finish(NULL, status) : status;
    }
    if (options.idle > 0 && job->scope.leaks == HANGGUARD_LEAKS_KEEP)
        return usage_error("--idle cannot be used with --leaks keep: what is kept would lose its output");
    run_config_share_lock(&options.config, &job->lock_name);
    /* A flag beats the file. */
    if (job->scope.evidence == 0 && !run_config_place(&options.config, "evidence") &&
        run_config_place(&options.config, "deadlock"))
        job->scope.deadlock = HANGGUARD_DEADLOCK_IGNORE;
    if (job->scope.evidence == 0 && !run_config_place(&options.config, "evidence") &&
        run_config_place(&options.config, "stall"))
        job->scope.stall = 0;
    if (job->scope.deadlock == HANGGUARD_DEADLOCK_END && job->scope.evidence == 0)
        return usage_error("--deadlock end cannot be used with --evidence 0: a proof needs evidence");
    if (job->scope.stall > 0 && job->scope.evidence == 0)
        return usage_error("--stall cannot be used with --evidence 0: it takes a look to tell whether a job moves");
    /* The file may say how to repeat, for when a flag asks for it. */
    if (options.repeat.count == 0 && run_config_place(&options.config, "jobs"))
        options.repeat.jobs = 0;
    if (options.repeat.count == 0 && run_config_place(&options.config, "keep-going"))
        options.repeat.keeps_going = false;
    if (repeat_is_wanted(&options.repeat) && options.is_for_ctest)
        return usage_error("--repeat cannot be used with --ctest; CTest has a --repeat of its own");
    if (repeat_is_wanted(&options.repeat))
        return repeat_job(&options.repeat, job, &options.labels, repeated_job_prepare, &options);

    int status = job_prepare(&options, &error) < 0 ? usage_error("%s", error.text) : job_wrap(job);
    return options.is_for_ctest ? ctest_finish(job->scope.shared, status) : status;
}

static const option_abbreviation run_abbreviations[] = {
    {"c", "ctest"}, {"g", "grace"},    {"j", "junit"},  {"k", "keep"}, {"ke", "keep"}, {"kee", "keep"}, {"le", "leaks"},
    {"n", "name"},  {"rep", "report"}, {"s", "signal"}, {0},
};

const subcommand run_subcommand = {
    .name = "run",
    .operands = "[--] COMMAND...",
    .summary = "Run a command under timeouts, and leave nothing of it behind.",
    .details = "Durations are 500ms, 1.5s, 10m, 2h, 1d, 1m30s or bare seconds.\n"
               "In a FILE, %r is the rank, %h the machine, %p the pid and %n the name.\n"
               "Under --idle, touching the file $HANGGUARD_HEARTBEAT counts as printing.\n\n"
               "Exit status, the first that applies:\n"
               "  122    a process could not be ended, or the job's GPU memory is still held\n"
               "  124    timeout\n"
               "  128+N  cancelled by signal N\n"
               "         the command's own status, if it failed\n"
               "  125    bad usage or hangguard's own failure; 126 not executable; 127 not found\n"
               "  123    it passed but leaked, under --leaks fail",
    .example = "hangguard run --timeout 10m --report out/report.jsonl -- pytest tests/",
    .options = run_option_specs,
    .abbreviations = run_abbreviations,
    .wraps_command = true,
    .main = run_main,
};

#include "base/descriptors.h"
#include "base/error.h"
#include "cli/subcommands.h"
#include "wrapper/job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* GNU's durations, not ours: whatever strtod reads ("1e3", "inf"), with one of s, m, h or d. 0 means never. */
static int option_gnu_duration(const char *flag, const char *text, void *field, hangguard_error *ret_error)
{
    static const char suffixes[] = "smhd";
    static const double factors[] = {1, 60, 3600, 86400};
    char *end;
    errno = 0;
    double value = strtod(text, &end);
    const char *suffix = *end ? strchr(suffixes, *end) : suffixes;
    if (end == text || !(value >= 0) || !suffix || (*end && end[1]))
        return FAILURE(ret_error, -EINVAL, "%s: invalid time interval '%.64s' (such as 90, 1.5m, 2h or 1d)", flag,
                       text);
    bool has_underflowed = value == 0 && errno == ERANGE;
    *(nanos *)field = has_underflowed ? 1 : value == 0 ? NEVER : nanos_from_seconds(value * factors[suffix - suffixes]);
    return 0;
}

/* GNU also takes a number as a shell's exit status, so that 137 is KILL. */
static int option_gnu_signal(const char *flag, const char *text, void *field, hangguard_error *ret_error)
{
    char number[16];
    size_t digits = strspn(text, "0123456789");
    if (digits > 0 && digits < 10 && !text[digits]) {
        long status = strtol(text, NULL, 10);
        snprintf(number, sizeof number, "%ld", status & (status >= 0xff ? 0xff : 0x7f));
        text = number;
    }
    return option_signal(flag, text, field, ret_error);
}

#define FIELD(name) offsetof(job, name)

static const option_spec timeout_option_specs[] = {
    {"foreground", NULL, "leave the command on the terminal; time out only it, not its descendants", option_switch,
     FIELD(foreground), 'f'},
    {"kill-after", "D", "also send KILL this long after the first signal", option_gnu_duration, FIELD(kill_after), 'k'},
    {"preserve-status", NULL, "exit with the command's status even after a timeout", option_switch,
     FIELD(preserve_status), 'p'},
    {"signal", "SIG", "the signal to send at the timeout (TERM)", option_gnu_signal, FIELD(first_signal), 's'},
    {"verbose", NULL, "name each signal sent on standard error", option_switch, FIELD(verbose), 'v'},
    {0},
};

static int timeout_main(int argc, char **argv)
{
    static job job = {
        .supervise = job_supervise_timeout,
        .first_signal = SIGTERM,
        .kill_after = NEVER,
        .idle.length = NEVER,
        .scope = {.grace = DEFAULT_GRACE, .margin = DEFAULT_MARGIN, .quiet = true},
    };
    int first = options_parse(&timeout_subcommand, argc, argv, &job);
    if (argc - first < 2)
        return usage_error("a duration and a command are needed; see 'hangguard timeout --help'");
    job.argv = (const char *const *)argv + first + 1;

    descriptors_plug_standard();
    hangguard_error error;
    if (option_gnu_duration("timeout", argv[first], &job.timeout.length, &error) < 0 ||
        scope_prepare(&job.scope, REPORT_NONE, &error) < 0)
        return usage_error("%s", error.text);
    /* As GNU's does. Scripts rely on it: `kill -- -PID` reaches the command, and its `kill 0` spares the script. */
    if (!job.foreground)
        setpgid(0, 0);
    return job_wrap(&job);
}

const subcommand timeout_subcommand = {
    .name = "timeout",
    .operands = "DURATION COMMAND...",
    .summary = "Stand in for GNU timeout, and after a timeout also end what escaped it.",
    .details = "A duration is a number with an optional s, m, h or d; 0 turns that limit off.\n\n"
               "Exit status: 124 after a timeout, or 137 if the command needed KILL; 125 for hangguard's own failure;\n"
               "126 not executable; 127 not found; otherwise the command's.",
    .options = timeout_option_specs,
    .wraps_command = true,
    .main = timeout_main,
};

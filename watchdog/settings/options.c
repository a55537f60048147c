#include "settings/options.h"

#include "base/cleanup.h"
#include "base/duration.h"
#include "base/error.h"
#include "settings/completion.h"
#include "text/colour.h"
#include "text/escape.h"
#include "text/nearest_word.h"
#include "text/secrets.h"
#include "text/signals.h"

#include <getopt.h>
#include <poll.h>
#include <string.h>

enum {
    MAX_OPTIONS = 64,
    READER_PATIENCE_MS = 1000,
    /* getopt's values for long options, above those of any letter. */
    VALUE_HELP = 256,
    VALUE_VERSION,
    VALUE_FIRST_SPEC,
};

const option_spec common_options[] = {
    {.name = "help", .letter = 'h', .help = "show this help"},
    {.name = "version", .letter = 'V', .help = "show the version"},
    {0},
};

int usage_error(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    AUTO_FREE char *masked = secrets_mask(text);
    AUTO_FREE char *printable = masked ? text_to_printable(masked) : NULL;
    char line[4 * sizeof text + 16];
    snprintf(line, sizeof line, "hangguard: %s\n", printable ? printable : strerror(ENOMEM));
    /* Not even this line is worth waiting for a reader that never comes. */
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, READER_PATIENCE_MS) > 0)
        colour_print(stderr, line);
    return HANGGUARD_STATUS_WATCHDOG;
}

int output_finish(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        return usage_error("cannot write standard output: %s", strerror(errno));
    return status;
}

int version_print(void)
{
    puts("hangguard " HANGGUARD_VERSION);
    return output_finish(0);
}

static void help_print_option(const option_spec *spec)
{
    char short_form[] = {'-', spec->letter, ',', ' ', '\0'};
    char form[64];
    snprintf(form, sizeof form, "%s--%s %s", spec->letter ? short_form : "", spec->name,
             spec->value_name ? spec->value_name : "");
    printf("  %-29s %s\n", form, spec->help);
}

static int help_print(const subcommand *command)
{
    char usage[128];
    snprintf(usage, sizeof usage, "usage: hangguard %s [OPTION]...%s%s\n", command->name, *command->operands ? " " : "",
             command->operands);
    colour_print(stdout, usage);
    printf("%s\n\n", command->summary);
    for (const option_spec *spec = command->options; spec->name; spec++)
        help_print_option(spec);
    for (const option_spec *spec = common_options; spec->name; spec++)
        help_print_option(spec);
    if (command->details)
        printf("\n%s\n", command->details);
    if (command->example) {
        colour_print(stdout, "\nExample:\n");
        printf("  %s\n", command->example);
    }
    return output_finish(0);
}

static const option_spec *spec_find(const subcommand *command, int value)
{
    for (const option_spec *spec = command->options; spec->name; spec++)
        if (value == VALUE_FIRST_SPEC + (spec - command->options) || (spec->letter && value == spec->letter))
            return spec;
    return NULL;
}

static int bad_option_report(const subcommand *command, int value, const char *argument)
{
    const option_spec *spec = spec_find(command, optopt);
    if (spec)
        return usage_error(value == ':' ? "--%s needs a value" : "--%s takes no value", spec->name);
    char short_form[] = {'-', (char)optopt, '\0'};
    const char *shown = optopt > 0 && optopt < VALUE_HELP ? short_form : argument;
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(shown, "="), shown);
    nearest_word nearest = {.typed = name + strspn(name, "-")};
    for (spec = command->options; spec->name; spec++)
        nearest_word_offer(&nearest, spec->name);
    for (spec = common_options; spec->name; spec++)
        nearest_word_offer(&nearest, spec->name);
    if (nearest.word)
        return usage_error("unknown option '%s'%s", name, nearest_word_hint(&nearest, "--").text);
    return usage_error("unknown option '%s'; see 'hangguard %s --help'", name, command->name);
}

/* Adds "did you mean" to the refusal of a value that had to be one of "a|b|c". */
static int bad_value_report(const option_spec *spec, const char *text, const hangguard_error *error)
{
    nearest_word nearest = {.typed = text};
    char choices[64] = "";
    if (spec->value_name && strchr(spec->value_name, '|'))
        snprintf(choices, sizeof choices, "%s", spec->value_name);
    for (char *rest = choices, *word; *choices && (word = strsep(&rest, "|"));)
        nearest_word_offer(&nearest, word);
    return usage_error("%s%s", error->text, nearest_word_hint(&nearest, "").text);
}

static void completion_request_answer(const subcommand *command, int argc, char **argv)
{
    if (argc != 3 || strcmp(argv[1], COMPLETION_REQUEST) != 0 || !completion_shell_find(argv[2]))
        return;
    completion_shell_find(argv[2])->part(command);
    exit(output_finish(0));
}

static void abbreviations_append(const option_abbreviation *list, struct option *options)
{
    size_t count = 0;
    while (options[count].name)
        count++;
    for (size_t end = count; list && list->letters && end < MAX_OPTIONS + 2; list++) {
        for (size_t i = 0; i < count; i++) {
            if (strcmp(options[i].name, list->name) == 0) {
                options[end] = options[i];
                options[end++].name = list->letters;
            }
        }
    }
}

int options_parse(const subcommand *command, int argc, char **argv, void *settings)
{
    completion_request_answer(command, argc, argv);
    struct option long_options[MAX_OPTIONS + 3] = {
        {"help", no_argument, NULL, VALUE_HELP},
        {"version", no_argument, NULL, VALUE_VERSION},
    };
    char letters[2 * MAX_OPTIONS + 5] = "";
    char *letter = stpcpy(letters, command->wraps_command ? "+:hV" : ":hV");
    for (int i = 0; i < MAX_OPTIONS && command->options[i].name; i++) {
        const option_spec *spec = &command->options[i];
        long_options[i + 2] =
            (struct option){spec->name, spec->value_name ? required_argument : no_argument, NULL, VALUE_FIRST_SPEC + i};
        if (spec->letter)
            *letter++ = spec->letter;
        if (spec->letter && spec->value_name)
            *letter++ = ':';
    }
    abbreviations_append(command->abbreviations, long_options);

    for (int value; (value = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
        if (value == 'h' || value == VALUE_HELP)
            exit(help_print(command));
        if (value == 'V' || value == VALUE_VERSION)
            exit(version_print());
        const option_spec *spec = spec_find(command, value);
        if (!spec)
            exit(bad_option_report(command, value, argv[optind - 1]));
        char flag[64];
        snprintf(flag, sizeof flag, "--%s", spec->name);
        hangguard_error error;
        if (spec->parse(flag, optarg, (char *)settings + spec->offset, &error) < 0)
            exit(bad_value_report(spec, optarg, &error));
    }
    return optind;
}

int option_switch(const char *flag, const char *text, void *field, hangguard_error *ret_error)
{
    (void)flag, (void)text, (void)ret_error;
    *(bool *)field = true;
    return 0;
}

int option_text(const char *flag, const char *text, void *field, hangguard_error *ret_error)
{
    if (!*text)
        return FAILURE(ret_error, -EINVAL, "%s: the value is empty", flag);
    *(const char **)field = text;
    return 0;
}

int option_duration(const char *flag, const char *text, void *field, hangguard_error *ret_error)
{
    return duration_parse(flag, text, field, ret_error);
}

int option_signal(const char *flag, const char *text, void *field, hangguard_error *ret_error)
{
    int signal = signal_parse(text);
    if (signal < 0)
        return FAILURE(ret_error, -EINVAL, "%s: '%.64s' is not a signal (such as INT, SIGUSR1 or 2)", flag, text);
    *(int *)field = signal;
    return 0;
}

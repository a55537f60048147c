#include "base/cleanup.h"
#include "base/error.h"
#include "cli/json_output.h"
#include "cli/subcommands.h"
#include "inspect/fields.h"
#include "report/digest.h"
#include "report/document.h"
#include "report/formats.h"
#include "report/github.h"
#include "report/outline.h"
#include "report/sources.h"

#include <bsd/string.h>

/* GitHub shows no more of one kind for a step. */
#define MAX_ANNOTATIONS 10

typedef struct settings {
    bool json;
    document junit;
    document html;
} settings;

static int option_document(const char *flag, const char *text, void *field, hangguard_error *ret_error)
{
    document *file = field;
    if (!*text || strlcpy(file->path, text, sizeof file->path) >= sizeof file->path)
        return FAILURE(ret_error, -EINVAL, "%s: the path is %s", flag, *text ? "too long" : "empty");
    return 0;
}

/* Jansson goes on without what it could not allocate, and a summary with a failure missing would pass. */
static void *allocate_or_exit(size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        _exit(usage_error("cannot read the reports: %s", strerror(ENOMEM)));
    return memory;
}

/* These return 0 or an exit status. */
static int document_prepare(document *file)
{
    hangguard_error error;
    return *file->path && document_open(file, NEVER, &error) < 0 ? usage_error("%s", error.text) : 0;
}

static int document_fill(const document *file, char *(*format)(const json_t *), const json_t *digest)
{
    if (!*file->path)
        return 0;
    AUTO_FREE char *text = format(digest);
    hangguard_error error;
    return document_write(file, text, NEVER, &error) < 0 ? usage_error("%s", error.text) : 0;
}

static void annotate(const github_notice *notice, size_t *count)
{
    AUTO_FREE char *annotation = (*count)++ < MAX_ANNOTATIONS ? github_annotation(notice) : NULL;
    fputs(annotation ? annotation : "", stderr);
}

static void github_tell(const json_t *digest, const char *text)
{
    bool has_passed = true_at(digest, "passed");
    size_t index, count = 0;
    json_t *item;
    json_array_foreach (json_object_get(digest, "look_at"), index, item)
        annotate(&(github_notice){.title = outline_look_at(item).text, .is_warning = has_passed}, &count);
    json_array_foreach (json_object_get(digest, "hangs"), index, item)
        annotate(&(github_notice){text_at(item, "headline"), text_at(item, "diagnosis"), .is_warning = has_passed},
                 &count);
    const char *body = text + strcspn(text, "\n");
    hangguard_error error;
    if (github_summary_add(&(github_notice){.title = outline_headline(digest).text, .body = body + strspn(body, "\n")},
                           &error) < 0)
        usage_error("no job summary: %s", error.text);
}

static int digest_print(json_t *digest, bool as_json)
{
    AUTO_FREE char *text = digest_to_text(digest);
    if (!text)
        return usage_error("cannot make the summary: %s", strerror(ENOMEM));
    json_object_del(digest, "suites");
    json_object_del(digest, "timeline");
    if (as_json)
        json_print(digest);
    else
        fputs(text, stdout);
    int status = output_finish(true_at(digest, "passed") ? 0 : 1);
    if (github_is_listening())
        github_tell(digest, text);
    size_t index;
    json_t *damage;
    json_array_foreach (json_object_get(digest, "damage"), index, damage)
        status = usage_error("%s", outline_damage(damage).text);
    return status;
}

static int report_main(int argc, char **argv)
{
    static settings chosen;
    int first = options_parse(&report_subcommand, argc, argv, &chosen);
    if (first == argc)
        return usage_error("no report given; see 'hangguard report --help'");
    if (document_prepare(&chosen.junit) || document_prepare(&chosen.html))
        return HANGGUARD_STATUS_WATCHDOG;
    if (chosen.junit.stream < 0 && chosen.junit.device == chosen.html.device && chosen.junit.inode == chosen.html.inode)
        return usage_error("--junit and --html name the same file");

    json_set_alloc_funcs(allocate_or_exit, free);
    digester *reading =
        digester_new((*chosen.junit.path ? DIGEST_SUITES : 0) | (*chosen.html.path ? DIGEST_TIMELINE : 0));
    if (reading)
        sources_read(reading, argv + first);
    json_auto_t *digest = reading ? digester_finish(reading) : NULL;
    if (!digest)
        return usage_error("cannot read the reports: %s", strerror(ENOMEM));
    int lost =
        document_fill(&chosen.junit, digest_to_junit, digest) | document_fill(&chosen.html, digest_to_html, digest);
    int status = digest_print(digest, chosen.json);
    return lost ? lost : status;
}

const subcommand report_subcommand = {
    .name = "report",
    .operands = "REPORT...",
    .summary = "Merge reports, and say what hung, leaked or was flaky, and which rank to look at.",
    .details = "A REPORT is a file of records, a folder with *.jsonl files, or - for standard input.\n\n"
               "Exit status: 0 if every run passed, 1 if not, 125 for input that cannot be read.",
    .options =
        (const option_spec[]){
            {"junit", "FILE", "also write JUnit XML", option_document, offsetof(settings, junit), 0},
            {"html", "FILE", "also write a page, with a timeline and the stacks", option_document,
             offsetof(settings, html), 0},
            {"json", NULL, "print the summary as JSON", option_switch, offsetof(settings, json), 0},
            {0},
        },
    .main = report_main,
};

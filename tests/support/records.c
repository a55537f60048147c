#include "support/records.h"

#include "base/array.h"
#include "support/command.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const common_fields[] = {"schema", "event", "time", "scope",   "parent_scope",
                                            "seq",    "host",  "rank", "attempt", "test"};

/* Keeps what tests were handed reachable until they end. */
static json_t *kept;

static json_t *keep(json_t *value)
{
    if (!kept)
        kept = json_array();
    json_array_append_new(kept, value);
    return value;
}

static const char *shown(const json_t *value)
{
    return value ? sandbox_own(json_dumps(value, JSON_ENCODE_ANY)) : "nothing";
}

/* tests/report/test_schema.py holds all that any test has read to the published schema. */
static void record_collect(const json_t *record, const char *line, size_t length)
{
    static json_t *collected;
    const char *folder = getenv("COLLECTED_RECORDS");
    if (!folder)
        return;
    if (!collected)
        collected = keep(json_object());
    char key[96];
    snprintf(key, sizeof key, "%s %lld", json_string_value(json_object_get(record, "scope")),
             json_integer_value(json_object_get(record, "seq")));
    if (json_object_get(collected, key))
        return;
    json_object_set(collected, key, json_true());
    mkdir(folder, 0777);
    int file = open(text_format("%s/%s.jsonl", folder, criterion_current_suite->name),
                    O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    cr_assert_eq(write(file, line, length), (ssize_t)length, "cannot collect records in %s", folder);
    close(file);
}

json_t *records_read(const char *path)
{
    json_t *records = keep(json_array());
    for (const char *line = file_read(path), *end; *line; line = end + 1) {
        end = strchr(line, '\n');
        cr_assert(end, "the last line of %s is cut: %s", path, line);
        json_error_t error;
        json_t *record = json_loadb(line, (size_t)(end - line), JSON_REJECT_DUPLICATES, &error);
        cr_assert(json_is_object(record), "%s: %s: %.*s", path, error.text, (int)(end - line), line);
        for (size_t i = 0; i < ARRAY_LENGTH(common_fields); i++)
            cr_assert(json_object_get(record, common_fields[i]), "no %s in %s", common_fields[i], shown(record));
        record_collect(record, line, (size_t)(end - line) + 1);
        json_array_append_new(records, record);
    }
    return records;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the filter
static bool matches(const json_t *value, json_t *wanted)
{
    if (json_is_number(value) && json_is_number(wanted))
        return json_number_value(value) == json_number_value(wanted);
    if (!json_is_object(wanted))
        return json_equal(value, wanted);
    const char *key;
    json_t *part;
    json_object_foreach (wanted, key, part)
        if (!matches(json_object_get(value, key), part))
            return false;
    return true;
}

static json_t *filter_parse(const char *filter)
{
    char *text = sandbox_own(strdup(filter));
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *wanted = json_loads(text, 0, NULL);
    cr_assert(wanted, "bad filter: %s", filter);
    return keep(wanted);
}

static json_t *records_select(const json_t *records, const char *filter)
{
    json_t *wanted = filter_parse(filter);
    json_t *selected = keep(json_array());
    size_t index;
    json_t *record;
    json_array_foreach (records, index, record)
        if (matches(record, wanted))
            json_array_append(selected, record);
    return selected;
}

int records_count(const json_t *records, const char *filter)
{
    return (int)json_array_size(records_select(records, filter));
}

json_t *records_only(const json_t *records, const char *filter)
{
    json_t *selected = records_select(records, filter);
    cr_assert_eq(json_array_size(selected), 1, "%zu match %s in %s", json_array_size(selected), filter, shown(records));
    return json_array_get(selected, 0);
}

json_t *records_summary(const json_t *records, const char *filter)
{
    json_t *last = json_array_get(records, json_array_size(records) - 1);
    cr_assert(matches(last, filter_parse("{'event': 'summary'}")) && matches(last, filter_parse(filter)),
              "the last record is no summary with %s: %s", filter, shown(last));
    return last;
}

const char *field_text(const json_t *record, const char *key)
{
    const char *text = json_string_value(json_object_get(record, key));
    cr_assert(text, "%s is no string in %s", key, shown(record));
    return text;
}

double field_number(const json_t *record, const char *key)
{
    cr_assert(json_is_number(json_object_get(record, key)), "%s is no number in %s", key, shown(record));
    return json_number_value(json_object_get(record, key));
}

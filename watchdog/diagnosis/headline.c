#include "diagnosis/render.h"

#include "base/duration.h"
#include "record/json_fields.h"
#include "text/escape.h"

/* A tenth of a second is as much as a reader wants to know. */
#define SHOWN_STEP (100 * MILLISECOND)

hang_headline work_render_headline(const char *test, const json_t *fields, const char *state)
{
    nanos elapsed = nanos_from_seconds(number_at(fields, "elapsed_s"));
    double limit_s = number_at(fields, "limit_s");
    const char *limit_is =
        text_at_is(fields, "layer", "outer") ? "the outer guard would be up after " : "its limit is ";
    hang_headline line;
    snprintf(line.text, sizeof line.text, "%s%s%s %s after %s (%s%s)", text_show(test ? test : "").text,
             test ? ": " : "", text_show(text_at(fields, "name")).text, state,
             duration_format(elapsed < SHOWN_STEP ? elapsed : elapsed - elapsed % SHOWN_STEP).text,
             limit_s < 0 ? "it has no limit" : limit_is,
             limit_s < 0 ? "" : duration_format(nanos_from_seconds(limit_s)).text);
    return line;
}

hang_headline hang_render_headline(const char *test, const json_t *fields)
{
    if (text_at_is(fields, "trigger", "deadlock"))
        return work_render_headline(test, fields, "is deadlocked");
    if (text_at_is(fields, "trigger", "stall")) {
        char state[96];
        snprintf(state, sizeof state, "made no progress for %s and is stalled",
                 duration_format(nanos_from_seconds(number_at(fields, "stall_s"))).text);
        return work_render_headline(test, fields, state);
    }
    const char *layer = text_at_is(fields, "layer", "outer")  ? "outer guard"
                        : text_at_is(fields, "layer", "idle") ? "idle timeout: no output and no heartbeat"
                                                              : "child timeout";
    double limit_s = number_at(fields, "limit_s");
    hang_headline line;
    snprintf(line.text, sizeof line.text, "%s%s%s timed out%s%s (%s)", text_show(test ? test : "").text,
             test ? ": " : "", text_show(text_at(fields, "name")).text, limit_s < 0 ? "" : " after ",
             limit_s < 0 ? "" : duration_format(nanos_from_seconds(limit_s)).text, layer);
    return line;
}

#include "supervisor/hang.h"

#include "base/duration.h"
#include "base/names.h"
#include "text/escape.h"

#include <stdlib.h>
#include <string.h>

static void announce(engine *engine, const hang_cause *cause)
{
    static const char *const layers[] = {
        [HANGGUARD_LAYER_CHILD] = "child timeout",
        [HANGGUARD_LAYER_IDLE] = "idle timeout: no output and no heartbeat",
        [HANGGUARD_LAYER_OUTER] = "outer guard",
    };
    free(engine->diagnosis);
    engine->diagnosis = strdup("");
    const char *test = engine->recorder.test;
    engine_say(engine, "hangguard: %s%s%s timed out after %s (%s)", text_show(test ? test : "").text, test ? ": " : "",
               text_show(cause->name).text, duration_format(cause->limit.length).text, layers[cause->layer]);
    if (cause->limit.is_default)
        engine_say(engine, "  that is the default limit; raise it with %s",
                   text_show(engine->scope->timeout_setting).text);
}

static json_t *process_describe(const proc_stat *process)
{
    return json_pack("{si si so ss sn}", "pid", (int)process->id.pid, "ppid", (int)process->ppid, "name",
                     json_user_text(process->name), "state", proc_state_name(process->state), "threads");
}

void hang_begin(hang *self, const hang_cause *cause, quarry *quarry, nanos deadline)
{
    (void)deadline;
    engine *engine = quarry->engine;
    announce(engine, cause);
    if (!engine->scope->observe && cause->layer > engine->tally->layer)
        engine->tally->layer = cause->layer;
    quarry_survey(quarry, NULL, NULL);

    json_t *processes = json_array();
    if (cause->witness)
        json_array_append_new(processes, process_describe(cause->witness));
    const member *process;
    TAILQ_FOREACH (process, &quarry->members, in_list)
        json_array_append_new(processes, process_describe(&process->stat));
    *self = (hang){
        .engine = engine,
        .fields = json_pack("{ss so so sb so s{ss s[] ss} sn}", "layer", layer_name(cause->layer), "name",
                            json_user_text(cause->name), "limit_s", json_seconds(cause->limit.length), "observed",
                            engine->scope->observe, "processes", processes, "cause", "kind", "unknown", "pids", "text",
                            "no evidence was taken", "fingerprint"),
    };
}

bool hang_has_evidence(hang *self)
{
    return self->fields != NULL;
}

void hang_conclude(hang *self)
{
    if (self->fields)
        recorder_write(&self->engine->recorder, "hang", self->fields);
    self->fields = NULL;
}

void hang_say_last(hang *self)
{
    if (self->engine && self->engine->recorder.outlet)
        engine_say(self->engine, "  records: %s", text_show(self->engine->scope->report.path).text);
}

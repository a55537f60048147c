#include "supervisor/hang.h"

#include "base/cleanup.h"
#include "base/duration.h"
#include "base/names.h"
#include "inspect/diagnosis/render.h"
#include "supervisor/takedown.h"

#include <stdlib.h>
#include <string.h>

static void announce(engine *engine, const hang_cause *cause)
{
    static const char *const layers[] = {
        [HANGGUARD_LAYER_CHILD] = "child timeout",
        [HANGGUARD_LAYER_IDLE] = "idle timeout: no output and no heartbeat",
        [HANGGUARD_LAYER_OUTER] = "outer guard",
    };
    /* Hangs that overlap share one diagnosis. This one's own takedown is the last in the list. */
    if (!engine->diagnosis || !TAILQ_NEXT(TAILQ_FIRST(&engine->takedowns), link)) {
        free(engine->diagnosis);
        engine->diagnosis = strdup("");
    }
    const char *test = engine->recorder.test;
    engine_say(engine, "hangguard: %s%s%s timed out after %s (%s)", text_show(test ? test : "").text, test ? ": " : "",
               text_show(cause->name).text, duration_format(cause->limit.length).text, layers[cause->layer]);
    if (cause->limit.is_default)
        engine_say(engine, "  that is the default limit; raise it with %s",
                   text_show(engine->scope->timeout_setting).text);
}

static inspection *inspection_begin(const hang_cause *cause, const quarry *quarry, nanos deadline)
{
    size_t count = 1 + cause->witness_count + quarry->zombie_count;
    const member *process;
    TAILQ_FOREACH (process, &quarry->members, in_list)
        count++;
    AUTO_FREE proc_id *ids = calloc(count, sizeof *ids);
    if (!ids)
        return NULL;
    for (count = 0; count < cause->witness_count; count++)
        ids[count] = cause->witnesses[count];
    TAILQ_FOREACH (process, &quarry->members, in_list)
        if (!proc_stat_is_dead(&process->stat))
            ids[count++] = process->stat.id;
    for (size_t i = 0; i < quarry->zombie_count; i++)
        ids[count++] = quarry->zombies[i];
    return inspection_start(&(inspection_request){
        .processes = ids,
        .process_count = count,
        .time_box = nanos_max(0, deadline - clock_now()),
        .earlier = quarry->engine->roster.earlier_deaths,
        .output_tail = cause->output_tail,
        .output_tail_length = cause->output_tail ? strlen(cause->output_tail) : 0,
    });
}

void hang_begin(hang *self, const hang_cause *cause, quarry *quarry, nanos deadline)
{
    engine *engine = quarry->engine;
    announce(engine, cause);
    if (!engine->scope->observe && cause->layer > engine->tally->layer)
        engine->tally->layer = cause->layer;
    quarry_survey(quarry, NULL, NULL);
    *self = (hang){
        .engine = engine,
        .name = text_show(cause->name),
        .fields = json_pack("{ss so so sb}", "layer", layer_name(cause->layer), "name", json_user_text(cause->name),
                            "limit_s", json_seconds(cause->limit.length), "observed", engine->scope->observe),
        /* With no time for evidence, it only lists the processes, which is for the record. */
        .inspection = deadline || engine->recorder.outlet ? inspection_begin(cause, quarry, deadline) : NULL,
    };
    engine->speaker = self;
    pid_t inspector = self->inspection ? inspection_pid(self->inspection) : 0;
    if (inspector > 0) {
        roster_add_helper(&engine->roster, inspector);
        self->watch = watch_new(&engine->loop, inspection_fd(self->inspection));
    }
}

bool hang_has_evidence(hang *self)
{
    return !self->watch || inspection_step(self->inspection);
}

void hang_resume_message(hang *self)
{
    if (!self->engine || self->engine->speaker == self)
        return;
    self->engine->speaker = self;
    engine_say(self->engine, "hangguard: %s, continued:", self->name.text);
}

static void lines_say(engine *engine, const char *lines)
{
    if (lines && *lines)
        engine_say(engine, "%.*s", (int)strlen(lines) - 1, lines);
}

void hang_conclude(hang *self)
{
    if (!self->fields)
        return;
    watch_free(&self->watch);
    if (self->inspection) {
        json_auto_t *evidence = inspection_finish(self->inspection);
        json_object_update(self->fields, evidence);
        AUTO_FREE char *body = hang_render_body(evidence);
        hang_resume_message(self);
        lines_say(self->engine, body);
        self->stacks = hang_render_stacks(evidence);
    }
    recorder_write(&self->engine->recorder, "hang", self->fields);
    self->inspection = NULL;
    self->fields = NULL;
}

void hang_say_last(hang *self)
{
    if (!self->engine)
        return;
    hang_resume_message(self);
    if (self->engine->recorder.outlet)
        engine_say(self->engine, "  %s: %s", self->stacks && *self->stacks ? "full stacks" : "records",
                   text_show(self->engine->scope->report.path).text);
    else
        lines_say(self->engine, self->stacks);
    free(self->stacks);
    self->stacks = NULL;
}

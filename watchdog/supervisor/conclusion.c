#include "supervisor/conclusion.h"

#include "base/names.h"
#include "supervisor/remnant.h"
#include "text/escape.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define HURRIED_PATIENCE (250 * MILLISECOND)
#define HELPER_PATIENCE (1 * SECOND)

static outlet_state flush(const engine *self, outlet *queue, nanos patience)
{
    nanos longest = self->hurried ? HURRIED_PATIENCE : nanos_max(self->scope->margin, READER_PATIENCE);
    return outlet_flush(queue, patience, nanos_add(clock_now(), longest));
}

static const char *report_problem(int error)
{
    if (error == 0 || error == ENOBUFS)
        return "it takes no more data";
    return error == ENOENT ? "it was deleted while the job ran" : strerror(error);
}

void conclusion_flush_report(engine *self)
{
    if (!self->recorder.outlet)
        return;
    /* A busy disk can stall for many seconds and still be sound. A cancelled job has no time for that. */
    const report_file *report = &self->scope->report;
    bool is_patient = report->is_regular && !self->tally->cancel_signal;
    outlet_state state = flush(self, self->recorder.outlet,
                               is_patient ? nanos_max(self->scope->margin, READER_PATIENCE) : READER_PATIENCE);
    if (self->recorder.lost_record)
        state.error = ENOMEM;
    if ((!state.error && !state.pending) || self->scope->ledger->lost_report)
        return;
    self->scope->ledger->lost_report = true;
    engine_lose(self, "cannot write %s: %s", text_show(report->path).text, report_problem(state.error));
}

void conclusion_flush_messages(engine *self)
{
    flush(self, self->messages, READER_PATIENCE);
}

static bool has_helper(const engine *self)
{
    const member *process;
    TAILQ_FOREACH (process, &self->roster.all, in_roster)
        if (process->standing == STANDING_HELPER)
            return true;
    return false;
}

static void summary_record(engine *self)
{
    hangguard_summary summary = tally_summarize(self->tally);
    int attempts = self->scope->ledger->attempt;
    recorder_write(&self->recorder, "summary",
                   json_pack("{ss ss ss? so si sb sI sI}", "outcome", tally_outcome(self->tally), "reason",
                             reason_name(summary.reason), "layer", layer_name(summary.layer), "exit_status",
                             json_known_integer(summary.exit_status), "attempts", attempts, "flaky",
                             attempts > 1 && summary.exit_status == 0, "leaked", (json_int_t)summary.leaked,
                             "survivors", (json_int_t)summary.survivors));
}

hangguard_summary conclusion_write(engine *self)
{
    /* An inspector has had its KILL, and is not to be left for another to reap. */
    for (nanos deadline = clock_now() + (self->hurried ? 0 : HELPER_PATIENCE);
         has_helper(self) && clock_now() < deadline;)
        engine_wait(self, deadline);

    if (self->scope->lock_fd > 0)
        remnant_hold_lock(self->scope->lock_fd, &self->roster);

    /* Twice, so that the summary tells of a lost record, and the status of a lost summary. */
    conclusion_flush_report(self);
    if (self->recorder.outlet) {
        summary_record(self);
        if (self->scope->ledger->lost_report)
            flush(self, self->recorder.outlet, HURRIED_PATIENCE);
        else
            conclusion_flush_report(self);
    }
    hangguard_summary summary = tally_summarize(self->tally);
    if (self->scope->summary_fd > 0 && write(self->scope->summary_fd, &summary, sizeof summary) < 0)
        engine_say(self, "hangguard: cannot write to summary_fd: %s", strerror(errno));
    conclusion_flush_messages(self);
    /* A thread that is stuck on the report keeps our descriptors open past our exit, and a log's reader would wait. */
    if (self->scope->ledger->lost_report && outlet_look(self->messages).pending == 0)
        close(STDERR_FILENO);
    self->scope->ledger->exit_status = summary.exit_status;
    self->scope->ledger->stage = STAGE_CONCLUDED;
    return summary;
}

#include "server/outer_guard.h"

#include "supervisor/conclusion.h"

#include <sys/ptrace.h>

static member *host_enrol(const server *self)
{
    member *host = roster_add(&self->engine->roster, &self->opening->host, HANGGUARD_ROLE_HOST, NULL);
    if (host)
        host->held = true;
    return host;
}

/* Whoever waits for the host will read the report as soon as it is dead. A tracer hears of a death first, and the
 * parent only when the tracer lets go, which we do by exiting. If tracing is refused, the summary is a moment late. */
static void host_hold(engine *engine, member *host)
{
    conclusion_flush_messages(engine);
    proc_stat same;
    if (proc_stat_refresh(host->stat.id, &same) == 0 && ptrace(PTRACE_SEIZE, host->result.pid, NULL, NULL) == 0)
        engine->roster.unreaped = host->result.pid;
}

void outer_guard_fire(server *self)
{
    engine *engine = self->engine;
    while (!TAILQ_EMPTY(&engine->takedowns))
        takedown_abandon(TAILQ_FIRST(&engine->takedowns));

    takedown_order order = takedown_order_for(engine, HANGGUARD_TIMED_OUT);
    order.plan.grace = 0;
    order.target = host_enrol(self);
    order.before_kill = host_hold;
    order.hang = (hang_cause){
        .layer = HANGGUARD_LAYER_OUTER,
        .limit = {.length = nanos_add(self->wards.latest_limit.length, engine->scope->margin),
                  .is_default = self->wards.latest_limit.is_default},
        .name = self->opening->host.name,
    };
    takedown_start(&self->sweep, engine, &order);
    engine_finish_takedowns(engine);
    conclusion_write(engine);
}

void outer_guard_mourn(server *self)
{
    engine *engine = self->engine;
    engine->tally->command_status = STATUS_UNKNOWN;
    member *host = host_enrol(self);
    takedown ending;
    takedown_order order = takedown_order_for(engine, HANGGUARD_CANCELLED);
    takedown_start(&ending, engine, &order);
    if (ending.in_progress)
        engine_say(engine, "hangguard: process %d left its scope open", (int)self->opening->host.id.pid);
    engine_finish_takedowns(engine);

    /* It may be alive: an exec closes the scope's descriptor too. */
    proc_stat now;
    if (host && (proc_stat_refresh(host->stat.id, &now) != 0 || now.exiting))
        roster_conclude(&engine->roster, host);
    conclusion_write(engine);
}

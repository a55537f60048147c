#include "server/server.h"

#include "base/descriptors.h"
#include "server/outer_guard.h"
#include "supervisor/backstop.h"
#include "supervisor/conclusion.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* A host that has its result may read the report or the log at once, so they get this long to catch up. */
#define CATCH_UP_LIMIT (250 * MILLISECOND)

static void results_flag_update(const server *self, bool *is_raised)
{
    bool has_result = wards_first_done(&self->wards) != NULL;
    char byte = 0;
    if (has_result && !*is_raised)
        *is_raised = write(self->opening->results_pipe[1], &byte, 1) == 1;
    else if (!has_result && *is_raised)
        *is_raised = read(self->opening->results_pipe[0], &byte, 1) != 1;
}

static void call_answer(server *self, int result)
{
    call *call = &self->call;
    engine *engine = self->engine;
    if (call->request.kind != REQUEST_EMIT && call->request.kind != REQUEST_RENEW) {
        nanos deadline = clock_now() + CATCH_UP_LIMIT;
        if (engine->recorder.outlet)
            outlet_flush(engine->recorder.outlet, CATCH_UP_LIMIT, deadline);
        outlet_flush(engine->messages, CATCH_UP_LIMIT, deadline);
    }
    call->reply.version = PROTOCOL_VERSION;
    call->reply.result = result;
    attachments_free(&call->attached);
    /* If this fails the host is gone, which the loop finds out by itself. */
    message_send(PROTOCOL_SOCKET_FD, &call->reply, sizeof call->reply, &call->reply_text, call->reply_text != NULL,
                 NULL, 0);
    *call = (struct call){.deadline = NEVER};
}

/* False if the host has hung up. */
static bool call_receive(server *self)
{
    call incoming = {.is_open = true, .deadline = NEVER};
    int result = message_receive(PROTOCOL_SOCKET_FD, &incoming.request, sizeof incoming.request, &incoming.attached);
    if (result == -EAGAIN || result == -EPIPE)
        return result == -EAGAIN;
    if (self->call.is_open) { /* two threads share the scope, and no reply could be told from another */
        attachments_free(&incoming.attached);
        return false;
    }
    self->call = incoming;
    if (result < 0)
        call_answer(self, result);
    return true;
}

/* Someone wants the work to stop, most likely an outer guard. The host may still close the scope itself. */
static void signal_take(server *self)
{
    engine *engine = self->engine;
    if (!engine->tally->cancel_signal)
        engine->tally->cancel_signal = engine->signal;
    engine->signal = 0;
    takedown_order order = takedown_order_for(engine, HANGGUARD_CANCELLED);
    if (!self->cancellation.in_progress)
        takedown_start(&self->cancellation, engine, &order);
}

typedef enum server_end {
    END_CLOSED,
    END_HOST_GONE,
    END_KEEPER_GONE,
    END_OUTER_DEADLINE,
} server_end;

static server_end serve(server *self, watch *socket, death_watch *host_death)
{
    engine *engine = self->engine;
    for (bool flag_is_raised = false;;) {
        nanos next = nanos_min(wards_next(&self->wards), death_watch_next(host_death, clock_now()));
        engine_wait(engine, nanos_min(next, nanos_min(self->call.deadline, server_outer_deadline(self))));
        if (engine->signal)
            signal_take(self);
        if (engine_lost_keeper(engine))
            return END_KEEPER_GONE;
        /* The socket alone will not do: it stays open while a forked copy of the host lives. */
        if ((watch_take_ready(socket) && !call_receive(self)) || death_watch_has_fired(host_death))
            return END_HOST_GONE;
        wards_advance(&self->wards);

        int result = self->call.is_open ? server_handle(self) : CALL_PENDING;
        results_flag_update(self, &flag_is_raised);
        if (result != CALL_PENDING && self->is_closing)
            return END_CLOSED;
        if (clock_now() >= server_outer_deadline(self))
            return END_OUTER_DEADLINE;
        if (result != CALL_PENDING)
            call_answer(self, result);
    }
}

void server_run(engine *engine, void *context)
{
    const opening *opening = context;
    descriptors_drop_inherited();
    engine->recorder.test = opening->test ? strdup(opening->test) : NULL;
    static server self;
    self = (server){.engine = engine, .opening = opening, .timeout = opening->timeout, .call.deadline = NEVER};
    wards_init(&self.wards, engine,
               time_limit_choose(&opening->rules, opening->timeout, NULL, (const char *const *)environ));
    death_watch host_death = death_watch_start(&engine->loop, opening->host.id);
    watch *socket = watch_new(&engine->loop, PROTOCOL_SOCKET_FD);
    if (!socket) {
        backstop_wind_up(engine, "cannot watch the host's socket");
        return;
    }
    message_send(PROTOCOL_SOCKET_FD, &(reply){.version = PROTOCOL_VERSION}, sizeof(reply), NULL, 0,
                 &opening->results_pipe[0], 1);

    server_end end = serve(&self, socket, &host_death);
    watch_free(&socket);
    watch_free(&self.call.exec_watch);
    death_watch_stop(&host_death);
    ward *each;
    TAILQ_FOREACH (each, &self.wards.all, link)
        death_watch_stop(&each->death);

    if (end == END_CLOSED) {
        self.call.reply.summary = conclusion_write(engine);
        call_answer(&self, 0);
    } else if (end == END_OUTER_DEADLINE) {
        outer_guard_fire(&self);
    } else if (end == END_HOST_GONE) {
        outer_guard_mourn(&self);
    } else {
        backstop_wind_up(engine, "the supervisor's keeper died");
    }
}

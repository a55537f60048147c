/* One handler for each request of the library. */
#include "server/server.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "proc/tree.h"
#include "supervisor/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static time_limit scope_limit(const server *self)
{
    return time_limit_choose(&self->opening->rules, self->timeout, NULL, (const char *const *)environ);
}

static ward *ward_new(const server *self, const char *program, const char *const *env)
{
    ward *added = calloc(1, sizeof *added);
    if (added) {
        nanos given = nanos_from_option(self->call.request.seconds, self->timeout);
        added->limit = time_limit_choose(&self->opening->rules, given, program, env);
        added->has_own_limit = self->call.request.seconds != 0 || added->limit.length > scope_limit(self).length;
    }
    return added;
}

static nanos outer_guard_of(const server *self, const ward *guarded)
{
    return scope_limit(self).length == NEVER ? NEVER : nanos_add(guarded->limit.length, self->engine->scope->margin);
}

static int spawn_begin(server *self)
{
    call *call = &self->call;
    size_t index = 2;
    const char *const *argv = attachments_list(&call->attached, &index);
    const char *const *env = attachments_list(&call->attached, &index);
    if (!argv || !argv[0] || !env)
        return -EBADMSG;
    ward *spawned = ward_new(self, argv[0], env);
    if (!spawned)
        return -ENOMEM;
    const scope_settings *scope = self->engine->scope;
    launch request = {
        .argv = argv,
        .env = env,
        .name = attachments_string(&call->attached, 0),
        .directory = attachments_string(&call->attached, 1),
        .fds = call->attached.fds,
        .targets = call->request.targets,
        .fd_count = call->attached.fd_count,
        .ret_group = &spawned->group,
        .may_outlive_us = scope->leaks == HANGGUARD_LEAKS_KEEP || scope->observe,
        .limit = spawned->limit,
        .outer_guard = outer_guard_of(self, spawned),
    };
    int result = launch_child(self->engine, &request, &spawned->process);
    /* At once: a pool's descriptor that stays open here would pin the GPU's memory. */
    attachments_free(&call->attached);
    if (result < 0) {
        free(spawned);
        return result;
    }
    wards_add(&self->wards, spawned);
    call->spawned = spawned;
    call->exec_watch = watch_new(&self->engine->loop, spawned->process->exec_pipe);
    return 0;
}

/* The child's clock runs meanwhile, so an exec that hangs on a dead file server ends like any other hang. */
static int handle_spawn(server *self)
{
    call *call = &self->call;
    int result = call->has_begun ? 0 : spawn_begin(self);
    if (result < 0)
        return result;
    member *child = call->spawned->process;
    if (!child->ended && !member_exec_is_settled(child))
        return CALL_PENDING;
    watch_free(&call->exec_watch);
    if (child->exec_error && !ward_is_done(call->spawned))
        return CALL_PENDING;
    fd_close(&child->exec_pipe);
    call->reply.exit = child->result;
    result = -child->exec_error;
    if (result < 0)
        wards_remove(&self->wards, call->spawned);
    return result;
}

static int adoption_check(const server *self, pid_t pid, proc_stat *ret_process)
{
    int result = proc_stat_read(pid, ret_process);
    if (result != 0)
        return result;
    const member *known = roster_find(&self->engine->roster, ret_process);
    if (known && (known->held || known->list))
        return -EEXIST;
    pid_t host = self->opening->host.id.pid;
    bool is_ours = pid == getpid() || pid == self->engine->keeper;
    if (pid == host || is_ours || !proc_descends_from(pid, host))
        return -EPERM;
    return proc_stat_refresh(ret_process->id, ret_process);
}

static int handle_adopt(server *self)
{
    proc_stat process;
    int result = adoption_check(self, self->call.request.pid, &process);
    if (result != 0)
        return result;
    ward *adopted = ward_new(self, NULL, (const char *const *)environ);
    if (adopted)
        adopted->process = roster_add(&self->engine->roster, &process, HANGGUARD_ROLE_ADOPTED, NULL);
    if (!adopted || !adopted->process) {
        free(adopted);
        return -ENOMEM;
    }
    adopted->process->held = true;
    roster_entrust(&self->engine->roster, adopted->process);
    wards_add(&self->wards, adopted);
    launch_record(self->engine, adopted->process, NULL, adopted->limit.length, outer_guard_of(self, adopted));
    self->call.reply.exit = adopted->process->result;
    return 0;
}

static int handle_wait(server *self)
{
    call *call = &self->call;
    if (!call->has_begun && call->request.seconds >= 0)
        call->deadline = nanos_add(clock_now(), nanos_from_seconds(call->request.seconds));
    bool wants_any = call->request.process == HANGGUARD_ANY;
    ward *wanted = wants_any ? wards_first_done(&self->wards) : wards_find(&self->wards, call->request.process);
    if (wanted && ward_is_done(wanted)) {
        call->reply.exit = wanted->process->result;
        wards_remove(&self->wards, wanted);
        return 0;
    }
    if (wants_any ? TAILQ_EMPTY(&self->wards.all) : !wanted)
        return -ECHILD;
    return clock_now() >= call->deadline ? -EAGAIN : CALL_PENDING;
}

static int handle_signal(server *self)
{
    const ward *target = wards_find(&self->wards, self->call.request.process);
    return target ? member_signal(target->process, self->call.request.signal, false) : -ESRCH;
}

static int handle_renew(server *self)
{
    engine *engine = self->engine;
    const char *test = attachments_string(&self->call.attached, 0);
    if (test) {
        free(engine->recorder.test);
        engine->recorder.test = strdup(test);
    }
    free(engine->diagnosis);
    engine->diagnosis = NULL;
    self->timeout = nanos_from_option(self->call.request.seconds, self->timeout);
    wards_renew(&self->wards, scope_limit(self));
    return 0;
}

static int handle_pause_or_resume(server *self)
{
    stopwatch_set_paused(&self->engine->stopwatch, self->call.request.kind == REQUEST_PAUSE, clock_now());
    return 0;
}

/* A sweep must leave the host some of the time before its outer deadline, so its margin is cut to that. */
static int handle_sweep_or_cancel(server *self)
{
    engine *engine = self->engine;
    if (!self->call.has_begun) {
        bool cancels = self->call.request.kind == REQUEST_CANCEL;
        takedown_order order = takedown_order_for(engine, cancels ? HANGGUARD_CANCELLED : HANGGUARD_LEAKED);
        nanos time_left = nanos_max(0, server_outer_deadline(self) - clock_now());
        order.plan.settle = nanos_min(order.plan.settle, time_left / 4);
        order.plan.margin = nanos_min(order.plan.margin, time_left - order.plan.settle);
        takedown_start(&self->sweep, engine, &order);
    }
    if (!TAILQ_EMPTY(&engine->takedowns))
        return CALL_PENDING;
    return engine->tally->survivors > 0 || engine->tally->unclean ? -EBUSY : (int)self->sweep.leaked;
}

static int handle_diagnosis(server *self)
{
    self->call.reply_text = self->engine->diagnosis;
    return 0;
}

static int handle_emit(server *self)
{
    static const char *const own_events[] = {"", "start", "exit", "hang", "gpu", "leak", "spared", "summary"};
    const char *event = attachments_string(&self->call.attached, 0);
    const char *text = attachments_string(&self->call.attached, 1);
    if (!event || !text)
        return -EINVAL;
    for (size_t i = 0; i < ARRAY_LENGTH(own_events); i++)
        if (strcmp(event, own_events[i]) == 0)
            return -EINVAL;
    json_auto_t *fields = json_loads(text, 0, NULL);
    if (!json_is_object(fields))
        return -EINVAL;
    recorder_write(&self->engine->recorder, event, json_masked_copy(fields));
    return 0;
}

static int handle_close(server *self)
{
    self->is_closing = true;
    if (handle_sweep_or_cancel(self) == CALL_PENDING)
        return CALL_PENDING;
    tally_add_verdict(self->engine->tally, &self->call.request.verdict);
    return 0;
}

int server_handle(server *self)
{
    static int (*const handlers[REQUEST_KIND_COUNT])(server *) = {
        [REQUEST_SPAWN] = handle_spawn,
        [REQUEST_ADOPT] = handle_adopt,
        [REQUEST_WAIT] = handle_wait,
        [REQUEST_SIGNAL] = handle_signal,
        [REQUEST_RENEW] = handle_renew,
        [REQUEST_PAUSE] = handle_pause_or_resume,
        [REQUEST_RESUME] = handle_pause_or_resume,
        [REQUEST_SWEEP] = handle_sweep_or_cancel,
        [REQUEST_CANCEL] = handle_sweep_or_cancel,
        [REQUEST_DIAGNOSIS] = handle_diagnosis,
        [REQUEST_EMIT] = handle_emit,
        [REQUEST_CLOSE] = handle_close,
    };
    uint32_t kind = self->call.request.kind;
    int result = kind < REQUEST_KIND_COUNT && handlers[kind] ? handlers[kind](self) : -EBADMSG;
    self->call.has_begun = true;
    return result;
}

nanos server_outer_deadline(const server *self)
{
    if (self->is_closing || scope_limit(self).length == NEVER)
        return NEVER;
    const engine *engine = self->engine;
    return stopwatch_when(&engine->stopwatch, nanos_add(self->wards.latest_deadline, engine->scope->margin));
}

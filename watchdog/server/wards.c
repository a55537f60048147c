#include "server/wards.h"

#include <stdlib.h>

void wards_init(wards *self, engine *engine, time_limit scope_limit)
{
    *self = (wards){.engine = engine};
    TAILQ_INIT(&self->all);
    wards_renew(self, scope_limit);
}

static void clock_restart(wards *self, ward *restarted)
{
    restarted->deadline = nanos_add(engine_time(self->engine), restarted->limit.length);
    if (!self->has_child_deadline || restarted->deadline > self->latest_deadline) {
        self->latest_deadline = restarted->deadline;
        self->latest_limit = restarted->limit;
    }
    self->has_child_deadline = true;
}

void wards_add(wards *self, ward *added)
{
    TAILQ_INSERT_TAIL(&self->all, added, link);
    if (added->process->result.role == HANGGUARD_ROLE_ADOPTED)
        added->death = death_watch_start(&self->engine->loop, added->process->stat.id);
    clock_restart(self, added);
}

void wards_remove(wards *self, ward *removed)
{
    TAILQ_REMOVE(&self->all, removed, link);
    takedown_abandon(&removed->timeout);
    death_watch_stop(&removed->death);
    roster_release(&self->engine->roster, removed->process);
    free(removed);
}

ward *wards_find(const wards *self, hangguard_process process)
{
    ward *candidate;
    TAILQ_FOREACH (candidate, &self->all, link)
        if (candidate->process->result.process == process)
            break;
    return candidate;
}

bool ward_is_done(const ward *candidate)
{
    return candidate->process->ended && !candidate->timeout.in_progress;
}

ward *wards_first_done(const wards *self)
{
    ward *candidate;
    TAILQ_FOREACH (candidate, &self->all, link)
        if (ward_is_done(candidate))
            break;
    return candidate;
}

static bool clock_is_running(const ward *candidate)
{
    return !candidate->process->ended && !candidate->process->list;
}

void wards_renew(wards *self, time_limit scope_limit)
{
    self->latest_deadline = nanos_add(engine_time(self->engine), scope_limit.length);
    self->latest_limit = scope_limit;
    self->has_child_deadline = false;
    ward *each;
    TAILQ_FOREACH (each, &self->all, link) {
        if (!each->has_own_limit)
            each->limit = scope_limit;
        if (clock_is_running(each))
            clock_restart(self, each);
    }
}

static void time_out(wards *self, ward *late)
{
    takedown_order order = takedown_order_for(self->engine, HANGGUARD_TIMED_OUT);
    order.target = late->process;
    order.target_only = true;
    order.groups = &late->group;
    order.group_count = late->group > 0;
    order.hang = (hang_cause){.layer = HANGGUARD_LAYER_CHILD, .limit = late->limit, .name = late->process->result.name};
    late->deadline = NEVER;
    takedown_start(&late->timeout, self->engine, &order);
}

void wards_advance(wards *self)
{
    ward *each;
    TAILQ_FOREACH (each, &self->all, link) {
        if (!each->process->ended && death_watch_has_fired(&each->death))
            roster_conclude(&self->engine->roster, each->process);
        if (each->process->ended)
            death_watch_stop(&each->death);
        /* Until reaping has caught up, this may be a child that ended in time. */
        if (clock_is_running(each) && engine_time(self->engine) >= each->deadline && !member_is_zombie(each->process))
            time_out(self, each);
    }
}

nanos wards_next(const wards *self)
{
    nanos now = clock_now();
    nanos next = NEVER;
    const ward *each;
    TAILQ_FOREACH (each, &self->all, link) {
        next = nanos_min(next, death_watch_next(&each->death, now));
        if (clock_is_running(each))
            next = nanos_min(next, stopwatch_when(&self->engine->stopwatch, each->deadline));
    }
    return next;
}

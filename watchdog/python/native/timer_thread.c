/* The timer's thread: it runs the main thread's jobs, and acts on the clock. */
#include "python/native/state.h"

#include "base/thread.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define TICK (100 * MILLISECOND)
/* A main thread that is stuck in C never gets ready for the kill. */
#define MAIN_THREAD_PATIENCE (1 * SECOND)

static _Thread_local bool is_timer_thread;

int timer_thread_call(test_timer *self, timer_job *run, void *argument)
{
    if (is_timer_thread)
        return run(self, argument);
    pending_job job = {.run = run, .argument = argument};
    self->job = &job;
    pthread_cond_broadcast(&self->changed);
    while (job.run)
        pthread_cond_wait(&self->changed, &self->lock);
    self->job = NULL;
    pthread_cond_broadcast(&self->changed);
    return job.result;
}

/* A name can be too long to send. The former test's limit must not stay in force. */
static int renew_job(test_timer *self, void *limit_s)
{
    int result = emergency_exit_if_due(self, hangguard_renew(self->scope, self->clock_name, *(double *)limit_s));
    return result < 0 ? hangguard_renew(self->scope, "?", *(double *)limit_s) : 0;
}

static int set_watch_job(test_timer *self, void *unused)
{
    (void)unused;
    return emergency_exit_if_due(self, hangguard_set_watch(self->scope, self->deadlock, self->slow_s, self->stall_s));
}

/* Most clocks ask for the same as the one before, which costs nothing. */
static void watch_update(test_timer *self, unsigned flags)
{
    hangguard_deadlock deadlock = flags & CLOCK_ENDS_DEADLOCK      ? HANGGUARD_DEADLOCK_END
                                  : flags & CLOCK_IGNORES_DEADLOCK ? HANGGUARD_DEADLOCK_IGNORE
                                                                   : HANGGUARD_DEADLOCK_REPORT;
    double slow_s = flags & CLOCK_IS_NEVER_SLOW ? 0 : self->settings->slow_s;
    if (deadlock == self->deadlock && slow_s == self->slow_s && self->clock_stall_s == self->stall_s)
        return;
    self->deadlock = deadlock;
    self->slow_s = slow_s;
    self->stall_s = self->clock_stall_s;
    timer_thread_call(self, set_watch_job, NULL);
}

void timer_clock_start(test_timer *self, double limit_s, unsigned flags)
{
    const test_timer_settings *settings = self->settings;
    clock_rules rules = {settings->scale, settings->outer_guard_s, settings->observe};
    self->clock = test_clock_start(rules, limit_s, flags, timer_now(self));
    self->wanted_interrupt = 0;
    /* From the deadline, so that messages and records give the limit that was really in force. */
    nanos deadline = self->clock.deadline;
    double armed_s =
        deadline == NEVER ? HANGGUARD_OFF : nanos_to_seconds(deadline - self->clock.started) / settings->scale;
    if (hangguard_queue_renew(self->scope, self->clock_name, armed_s) < 0)
        timer_thread_call(self, renew_job, &armed_s);
    self->is_deadlocked = false;
    watch_update(self, flags);
}

void timer_clock_move_on(test_timer *self)
{
    self->wanted_interrupt = 0;
    test_clock_move_on(&self->clock, timer_now(self));
}

static bool main_thread_interrupt(const test_timer *self)
{
    return self->wanted_interrupt && handler_is_in_place(self->interrupt) &&
           pthread_kill(self->main_thread, self->interrupt.signal) == 0;
}

static void main_thread_await(test_timer *self)
{
    nanos patience = nanos_min(MAIN_THREAD_PATIENCE, nanos_from_seconds(self->settings->outer_guard_s) / 8);
    nanos deadline = clock_now() + patience;
    while (!self->main_is_ready && condition_wait_until(&self->changed, &self->lock, deadline)) {
    }
}

/* Ends the running work as hung: evidence, then the interrupt, and only then the kill. If the kill came first, the
 * exception could arrive just after waitpid has returned, and before Python has stored the status, which is then lost.
 */
static void time_out(test_timer *self)
{
    size_t count = !self->owners[0] ? 0 : self->owners[1] ? 2 : 1;
    emergency_exit_if_due(self, hangguard_time_out_begin(self->scope, self->owners, count));
    self->is_timing_out = true;
    self->main_is_ready = false;
    self->wanted_interrupt = self->settings->observe ? 0 : ++self->timeouts;
    if (main_thread_interrupt(self))
        main_thread_await(self);
    emergency_exit_if_due(self, hangguard_time_out_finish(self->scope));
    hang_add_diagnosis(self);
    test_clock_await_unwinding(&self->clock, timer_now(self));
    self->is_timing_out = false;
    pthread_cond_broadcast(&self->changed);
}

static void clock_advance(test_timer *self)
{
    shared_clock *shared = self->shared_clock;
    if (atomic_exchange(&shared->is_new, false) && !self->clock.has_expired)
        timer_clock_start(self, shared->limit_s, shared->flags);
    switch (test_clock_take_event(&self->clock, timer_now(self))) {
    case CLOCK_TIME_IS_UP:
        time_out(self);
        break;
    case CLOCK_INTERRUPT_AGAIN:
        main_thread_interrupt(self);
        break;
    case CLOCK_EXIT_NOW:
        _exit(timer_scope_close(self, &self->session_status));
    case CLOCK_NOTHING_DUE:
        break;
    }
}

/* A main thread that was interrupted in vain, and is still deadlocked after the kill, need not be waited for. */
static void deadlock_take(test_timer *self)
{
    if (emergency_exit_if_due(self, hangguard_take_deadlock(self->scope)) != 1)
        return;
    self->is_deadlocked = true;
    if (!test_clock_cut_short(&self->clock, timer_now(self)) && !self->main_is_ready && !self->settings->observe)
        emergency_exit_if_due(self, hangguard_give_up(self->scope));
}

/* This scope spawns no children, so its descriptor can only tell of a deadlock, the last call or a lost supervisor. */
static void supervisor_listen(test_timer *self)
{
    struct pollfd notice = {.fd = hangguard_fd(self->scope), .events = POLLIN};
    if (poll(&notice, 1, 0) <= 0)
        return;
    if (notice.revents & POLLIN && !(notice.revents & POLLHUP))
        deadlock_take(self);
    else
        emergency_exit_if_due(self, -EPIPE);
}

static void job_run(test_timer *self)
{
    pending_job *job = self->job;
    job->result = job->run(self, job->argument);
    job->run = NULL;
    pthread_cond_broadcast(&self->changed);
}

/* Returns when to wake up, on the monotonic clock. */
static nanos turn_take(test_timer *self)
{
    supervisor_listen(self);
    if (self->job) { /* whose caller is in the middle of a change, and wakes us when it is done */
        if (self->job->run)
            job_run(self);
        return clock_now() + TICK;
    }
    if (!self->stopwatch.paused)
        clock_advance(self);
    if (self->made_subreaper)
        hangguard_reap_orphans(self->scope);
    return nanos_min(clock_now() + TICK, stopwatch_when(&self->stopwatch, test_clock_next(&self->clock)));
}

/* Its first job opens the scope, and its last one closes it. */
static void *timer_thread_run(void *argument)
{
    test_timer *self = argument;
    is_timer_thread = true;
    pthread_setname_np(pthread_self(), "hg-timer");
    pthread_mutex_lock(&self->lock);
    job_run(self);
    while (self->scope) {
        nanos next = turn_take(self);
        if (self->scope)
            condition_wait_until(&self->changed, &self->lock, next);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

int timer_thread_start(test_timer *self)
{
    return thread_start_detached(timer_thread_run, self);
}

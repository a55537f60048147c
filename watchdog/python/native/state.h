/* The timer's state, which its thread and the main thread share under one lock. */
#ifndef HANGGUARD_PYTHON_NATIVE_STATE_H
#define HANGGUARD_PYTHON_NATIVE_STATE_H

#include "base/stopwatch.h"
#include "hangguard/runner.h"
#include "python/native/junit.h"
#include "python/native/test_clock.h"
#include "python/native/test_timer.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

/* A handler as it was installed. A suite may reset it, and the signal would then end the process. */
typedef struct known_handler {
    int signal;
    void (*handler)(int);
} known_handler;

/* The limit that a forked copy asks for, in memory that it shares with us. */
typedef struct shared_clock {
    _Atomic double limit_s;
    atomic_uint flags;
    atomic_bool is_new;
} shared_clock;

typedef struct test_attempt {
    char *test; /* NULL between attempts */
    int number;
    double limit_s;
    nanos started;
    char *stacks; /* at its first hang; or NULL */
} test_attempt;

/* Work that needs the scope's descriptors, and so runs on the timer's thread. */
typedef int timer_job(test_timer *self, void *argument);

typedef struct pending_job {
    timer_job *run; /* NULL once it has run */
    void *argument;
    int result;
} pending_job;

/* It is never freed, since fixtures can be finalized at any time. */
struct test_timer {
    const test_timer_settings *settings;
    pid_t pid;
    pid_t clock_sharer; /* set in the forked copy only */
    shared_clock *shared_clock;
    nanos opened;
    pthread_t main_thread;
    known_handler interrupt;
    known_handler stacks;
    atomic_int wanted_interrupt;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    pending_job *job;   /* or NULL */
    bool is_timing_out; /* the thread is between the evidence and the end of the kill */
    bool main_is_ready; /* for that kill */
    bool is_deadlocked; /* so its limit is not what ends it */
    int timeouts;

    hangguard_scope *scope; /* NULL once closed */
    int real_stderr;        /* pytest captures descriptor 2 */
    bool made_subreaper;
    hangguard_owner owners[2]; /* the current one, and the test */
    stopwatch stopwatch;
    test_clock clock;
    hangguard_deadlock deadlock; /* these three as the supervisor has them */
    double slow_s, stall_s;
    double clock_stall_s; /* as the current clock wants it */
    char *clock_name;
    char *clock_testcase;
    char *clock_place; /* or NULL */
    test_attempt attempt;

    char *hang;       /* the diagnoses that have not been taken yet; or NULL */
    char *hang_notes; /* what the plugin adds to them; or NULL */
    bool has_shown_hangs;
    char *handed_out;
    junit junit;
    int session_status;
};

static inline bool handler_is_in_place(known_handler known)
{
    struct sigaction now;
    return known.signal && sigaction(known.signal, NULL, &now) == 0 && now.sa_handler == known.handler;
}

static inline nanos timer_now(const test_timer *self)
{
    return stopwatch_read(&self->stopwatch, clock_now());
}

/* All of the following need the lock to be held. */

/* timer_thread.c */
int timer_thread_start(test_timer *self);
/* Runs the job on the thread, unless this is the thread, and returns its result. */
int timer_thread_call(test_timer *self, timer_job *run, void *argument);
/* Starts the clock that is named in `self`, and tells the supervisor. */
void timer_clock_start(test_timer *self, double limit_s, unsigned flags);
void timer_clock_move_on(test_timer *self);

/* timer_scope.c: jobs. The first takes a hangguard_error; the second takes pytest's status, and returns the real one.
 */
int timer_scope_open(test_timer *self, void *ret_error);
int timer_scope_close(test_timer *self, void *status);

/* emergency_exit.c: passes on the result of a call on the scope, unless that result means the end of the process. */
int emergency_exit_if_due(test_timer *self, int result);

/* hang_text.c */
/* Appends to a malloc'd text, which may be NULL. So may `more`. */
void text_append(char **text, const char *more);
/* Appends the scope's latest diagnosis to self->hang. Only on the thread. */
void hang_add_diagnosis(test_timer *self);
/* self->hang with its notes, malloc'd; or NULL. */
char *hang_text(const test_timer *self);
/* Writes the JUnit file, with that text as the running clock's failure. */
void hang_write_junit(const test_timer *self);
/* Python stacks without pytest's own frames, and with secrets masked. Malloc'd, or NULL. */
char *stacks_for_users(const char *stacks);

/* test_record.c: writes the running attempt's record, if there is one, and ends the attempt. */
void test_record_write(test_timer *self, const char *outcome);

#endif

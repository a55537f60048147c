/* The supervisor of a library's scope: it answers the host's requests, and keeps the outer guard over the host. */
#ifndef HANGGUARD_SERVER_SERVER_H
#define HANGGUARD_SERVER_SERVER_H

#include "protocol/protocol.h"
#include "server/wards.h"

/* What the first request settles. */
typedef struct opening {
    scope_settings scope;
    limit_rules rules;
    nanos timeout; /* or NOT_GIVEN */
    const char *test;
    proc_stat host;
    int results_pipe[2]; /* holds a byte while there is a result to wait for */
} opening;

/* The request being answered. One that must wait is tried again after each turn of the loop. */
typedef struct call {
    bool is_open;
    bool has_begun;
    request request;
    attachments attached;
    reply reply;
    const char *reply_text;
    nanos deadline; /* of a wait */
    ward *spawned;
    watch *exec_watch;
} call;

typedef struct server {
    engine *engine;
    const opening *opening;
    nanos timeout; /* as given, or NOT_GIVEN */
    wards wards;
    takedown sweep;
    takedown cancellation; /* by a signal to the supervisor */
    call call;
    bool is_closing;
} server;

/* A handler's result while it has to wait. */
#define CALL_PENDING INT32_MAX

/* A supervisor_main, whose context is the `opening`. */
void server_run(engine *engine, void *context);

/* Works on the open call. Returns its result, or CALL_PENDING. */
int server_handle(server *self);

/* On the monotonic clock. */
nanos server_outer_deadline(const server *self);

/* A duration of the public interface, where 0 is the default and a negative one is off. */
static inline nanos nanos_from_option(double seconds, nanos fallback)
{
    return seconds == 0 ? fallback : nanos_from_seconds(seconds);
}

#endif

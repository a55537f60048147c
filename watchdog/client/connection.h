/* The library's end of a scope: starting the supervisor, talking to it, and seeing it off. */
#ifndef HANGGUARD_CLIENT_CONNECTION_H
#define HANGGUARD_CLIENT_CONNECTION_H

#include "proc/stat.h"
#include "protocol/protocol.h"

struct hangguard_scope {
    pid_t host;
    proc_id supervisor;
    int socket;
    int results_fd;
    attachments received; /* with the latest reply */
};

/* A request with all that goes with it, and its reply. */
typedef struct exchange {
    request request;
    const char *const *strings;
    size_t string_count;
    const int *fds;
    size_t fd_count;
    reply reply;
} exchange;

/* Starts `program`, or the default supervisor, and makes the first exchange. */
int connection_open(const char *program, exchange *opening, hangguard_scope **ret_scope, hangguard_error *ret_error);

/* Returns the reply's result, or a negative errno if there was none. */
int connection_call(hangguard_scope *scope, exchange *call);

/* Reaps the supervisor and frees the scope. */
void connection_close(hangguard_scope *scope);

#endif

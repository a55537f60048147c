/* The two ends of a scope that its host does not ask for. */
#ifndef HANGGUARD_SERVER_OUTER_GUARD_H
#define HANGGUARD_SERVER_OUTER_GUARD_H

#include "server/server.h"

/* The outer deadline has passed: evidence, then KILL for the host, for what it started, and for the scope. */
void outer_guard_fire(server *self);

/* The host died, or dropped the scope, without closing it. */
void outer_guard_mourn(server *self);

#endif

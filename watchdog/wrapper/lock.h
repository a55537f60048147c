/* --lock: flock on a file that all users of the machine can open. The wrapper opens it, so that it, the keeper and the
 * supervisor share one lock, which is freed when the last of them is gone. */
#ifndef HANGGUARD_WRAPPER_LOCK_H
#define HANGGUARD_WRAPPER_LOCK_H

#include "supervisor/roster.h"

/* Returns the descriptor, not yet locked, or a negative errno. */
int lock_open(const char *name, hangguard_error *ret_error);

/* Returns 0, -EWOULDBLOCK or another negative errno. */
int lock_try(int fd);

/* Leaves a process behind that holds the lock for as long as any process lives that we have given up on. */
void lock_hold_for_survivors(int fd, const roster *known);

#endif

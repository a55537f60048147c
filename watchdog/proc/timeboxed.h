/* Reads those files of /proc/PID that need the process's memory lock, such as cmdline and maps. A process that is
 * stuck in a driver can hold that lock for good, so a thread reads, and is left behind if it does not return. */
#ifndef HANGGUARD_PROC_TIMEBOXED_H
#define HANGGUARD_PROC_TIMEBOXED_H

#include "proc/stat.h"

/* A deadline is meant for a read that is stuck. One that only lacks a processor, or comes after a stuck one that has
 * used up a shared deadline, may go on for this much longer. */
#define TIMEBOX_OVERRUN (1 * SECOND)

/* Reads up to `limit` bytes into a malloc'd buffer that ends in a NUL. Returns their count, -ETIMEDOUT if it is blocked
 * past `deadline`, -ESRCH if the process is gone, or another negative errno. */
ssize_t proc_read_timeboxed(proc_id id, const char *file, size_t limit, nanos deadline, char **ret_text);

#endif

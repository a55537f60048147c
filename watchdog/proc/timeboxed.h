/* Reads those files of /proc/PID that need the process's memory lock, such as cmdline and maps. A process that is
 * stuck in a driver can hold that lock for good, so a thread reads, and is left behind if it does not return. */
#ifndef HANGGUARD_PROC_TIMEBOXED_H
#define HANGGUARD_PROC_TIMEBOXED_H

#include "proc/stat.h"

/* Reads up to `limit` bytes into a malloc'd buffer that ends in a NUL. Returns their count, -ETIMEDOUT at `deadline`,
 * -ESRCH if the process is gone, or another negative errno. */
ssize_t proc_read_timeboxed(proc_id id, const char *file, size_t limit, nanos deadline, char **ret_text);

#endif

/* A libcuda.so.1 on which nothing ever finishes. From outside it looks as driver 580 does: its threads, its mappings,
 * the files of IPC events and the pipe for a core dump. It proves hangguard's reasoning, and nothing about the driver.
 * It needs a /dev of the test's own. */
#ifndef HANGGUARD_TESTS_DOUBLES_STUCK_DRIVER_H
#define HANGGUARD_TESTS_DOUBLES_STUCK_DRIVER_H

#include <sys/types.h>

/* If it is armed, a byte on the pipe has it copy the file that STUCK_DRIVER_DUMP names, and create the file `dumped`.
 */
void cuInit(void);

/* These spin for ever. */
void cuStreamSynchronize(void);
void cuMemFree_v2(void);

/* Starts the thread that runs host functions. With NULL, the GPU has not got to the function yet. */
void cuLaunchHostFunc(void (*function)(void));

/* Maps the event file of `maker`, and records one of its events `records` times without completing it. */
void stuck_driver_share_event(pid_t maker, unsigned records);

/* From now on, it looks like a process that has only counted the GPUs: it maps a device, and has no counters. */
void stuck_driver_drop_context(void);

void stuck_driver_finish_work_once(void);

/* From now on, work finishes all the time, by a GPU clock that is this far from the time of day. */
void stuck_driver_finish_work(long clock_offset_s);

#endif

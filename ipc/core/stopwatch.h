#ifndef STRESS_CORE_STOPWATCH_H
#define STRESS_CORE_STOPWATCH_H

#include <time.h>

/* Seconds on a clock that all processes share. */
static inline double stopwatch_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif

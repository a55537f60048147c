#ifndef STRESS_CORE_DESCRIPTOR_H
#define STRESS_CORE_DESCRIPTOR_H

#include <unistd.h>

/* Closes `*fd` if it is open, and marks it closed. */
static inline void descriptor_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Moves a descriptor out of a variable whose owner would close it. */
static inline int descriptor_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

#endif

/* Scope-bound cleanup of descriptors and heap memory. */
#ifndef HANGGUARD_BASE_CLEANUP_H
#define HANGGUARD_BASE_CLEANUP_H

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Closes `*fd` if it is open and marks it closed. errno is kept. */
static inline void fd_close(int *fd)
{
    int error = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = error;
}

/* Moves a descriptor out of a variable that would close it. */
static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline void pointer_free(void *address_of_pointer)
{
    free(*(void **)address_of_pointer);
}

#define AUTO_CLOSE __attribute__((cleanup(fd_close)))
#define AUTO_FREE __attribute__((cleanup(pointer_free)))

#endif

/* The public structs start with their size, so that programs built against an older or newer header keep working. */
#ifndef HANGGUARD_CLIENT_SIZED_H
#define HANGGUARD_CLIENT_SIZED_H

#include <stdbool.h>
#include <string.h>

/* NULL, or a struct whose size was set. */
static inline bool sized_is_valid(const void *theirs)
{
    const size_t largest_plausible = 4096;
    return !theirs || (*(const size_t *)theirs > sizeof(size_t) && *(const size_t *)theirs <= largest_plausible);
}

/* Copies the caller's struct, if any, with zeros for the fields that it lacks. False if its size was not set, or if
 * it sets a field that this version does not know. */
static inline bool sized_read(void *ours, size_t our_size, const void *theirs)
{
    memset(ours, 0, our_size);
    if (!theirs || !sized_is_valid(theirs))
        return !theirs;
    size_t their_size = *(const size_t *)theirs;
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    for (size_t at = our_size; at < their_size; at++)
        if (((const char *)theirs)[at])
            return false;
    return true;
}

/* Fills as much of the caller's struct, if any, as both sides know. */
static inline void sized_write(void *theirs, const void *ours, size_t our_size)
{
    if (!theirs)
        return;
    size_t their_size = *(const size_t *)theirs;
    size_t common = their_size < our_size ? their_size : our_size;
    memcpy((size_t *)theirs + 1, (const size_t *)ours + 1, common - sizeof(size_t));
}

#endif

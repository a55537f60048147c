/* Where records come from: what every record of a scope has in common. */
#ifndef HANGGUARD_RECORD_ORIGIN_H
#define HANGGUARD_RECORD_ORIGIN_H

#include <limits.h>

/* Set for each child, so that a guard nested in it can name its parent. */
#define SCOPE_VARIABLE "HANGGUARD_SCOPE"

typedef struct record_origin {
    char scope[17];
    char parent_scope[65]; /* "" if there is none */
    char host[HOST_NAME_MAX + 1];
    int rank; /* negative if there is none */
} record_origin;

/* Draws a new scope id, and reads the rest from the system and the environment. */
void record_origin_init(record_origin *ret_origin);

#endif

/* Durations as users write and read them. */
#ifndef HANGGUARD_BASE_DURATION_H
#define HANGGUARD_BASE_DURATION_H

#include "base/clock.h"
#include "hangguard.h"

#define DURATION_MAX_SECONDS (3650.0 * 86400)

typedef struct duration_text {
    char text[32];
} duration_text;

/* Reads digits with an optional fraction, in any locale. Returns the end of the number, or NULL if there is none. */
const char *decimal_parse(const char *text, double *ret_value);

/* hangguard_parse_duration, with a message that names `setting`, such as "--timeout". */
int duration_parse(const char *setting, const char *text, nanos *ret_duration, hangguard_error *ret_error);

/* Such as "250ms", "1.5s" or "2m30s", in whole milliseconds. */
duration_text duration_format(nanos duration);

#endif

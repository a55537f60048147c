#ifndef HANGGUARD_CLI_JSON_OUTPUT_H
#define HANGGUARD_CLI_JSON_OUTPUT_H

#include "record/json.h"

/* One line on standard output; output_finish tells whether it was written. */
static inline void json_print(const json_t *value)
{
    json_dumpf(value, stdout, JSON_ONE_LINE | JSON_ENSURE_ASCII);
    putchar('\n');
}

#endif

/* Byte counts as users write and read them. */
#ifndef STRESS_CORE_SIZE_H
#define STRESS_CORE_SIZE_H

#include <stdbool.h>
#include <stdint.h>

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

typedef struct size_text {
    char text[16];
} size_text;

/* Reads "4096", "4K", "64MiB" or "1g". Units are powers of 1024, and what does not fit becomes UINT64_MAX. */
bool size_parse(const char *text, uint64_t *ret_bytes);

/* Such as "512 B" or "1.5 GiB". */
size_text size_format(uint64_t bytes);

#endif

/* What a fuzz target is made of: the entry point, its input in pieces, and checks that end the run if they fail. */
#ifndef HANGGUARD_TESTS_FUZZ_FUZZ_H
#define HANGGUARD_TESTS_FUZZ_FUZZ_H

#include "base/cleanup.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* Each target defines it, and returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Above the kernel's largest pid, so that code under test cannot come upon a real process. */
#define NO_SUCH_PID 5000000

#define CHECK(property) ((property) ? (void)0 : check_fail(__FILE__, __LINE__, #property))

static inline _Noreturn void check_fail(const char *file, int line, const char *property)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, property);
    abort();
}

/* Up to the first NUL, malloc'd with no byte to spare, so that ASan sees a read past its end. */
static inline char *text_from(const uint8_t *data, size_t size)
{
    char *text = strndup(size ? (const char *)data : "", size);
    CHECK(text);
    return text;
}

/* The part of an input that is not used yet. */
typedef struct input {
    const uint8_t *data;
    size_t size;
} input;

/* Where the input runs out, the rest is zeros. */
static inline void input_take(input *rest, void *ret_value, size_t size)
{
    size_t taken = size < rest->size ? size : rest->size;
    memset(ret_value, 0, size);
    if (taken > 0)
        memcpy(ret_value, rest->data, taken);
    *rest = (input){rest->data + taken, rest->size - taken};
}

static inline uint8_t input_take_byte(input *rest)
{
    uint8_t byte;
    input_take(rest, &byte, 1);
    return byte;
}

/* Up to the next `separator`, which is dropped. */
static inline input input_take_until(input *rest, char separator)
{
    const uint8_t *end = memchr(rest->data, separator, rest->size);
    input piece = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    size_t taken = piece.size + (end != NULL);
    *rest = (input){rest->data + taken, rest->size - taken};
    return piece;
}

/* Jansson is the judge, not the decoder under test. */
static inline bool is_utf8(const char *text)
{
    json_auto_t *string = json_string(text);
    return string != NULL;
}

/* UTF-8 with no C0 or C1 control character, but for those in `allowed`. */
static inline bool is_printable(const char *text, const char *allowed)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if ((*at < ' ' || *at == 0x7f || (at[0] == 0xc2 && at[1] < 0xa0)) && !strchr(allowed, *at))
            return false;
    return is_utf8(text);
}

#endif

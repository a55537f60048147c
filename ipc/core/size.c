#include "core/size.h"

#include "core/array.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const struct {
    const char *letter;
    const char *name;
} units[] = {{"", "B"}, {"K", "KiB"}, {"M", "MiB"}, {"G", "GiB"}, {"T", "TiB"}};

bool size_parse(const char *text, uint64_t *ret_bytes)
{
    if (!isdigit((unsigned char)*text))
        return false;
    char *suffix;
    uint64_t count = strtoull(text, &suffix, 10);
    for (size_t unit = 0; unit < COUNT_OF(units); unit++) {
        if (strcasecmp(suffix, units[unit].letter) != 0 && strcasecmp(suffix, units[unit].name) != 0)
            continue;
        if (__builtin_mul_overflow(count, (uint64_t)1 << (10 * unit), ret_bytes))
            *ret_bytes = UINT64_MAX;
        return true;
    }
    return false;
}

size_text size_format(uint64_t bytes)
{
    double count = (double)bytes;
    size_t unit = 0;
    for (; count >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        count /= 1024;
    size_text shown;
    snprintf(shown.text, sizeof shown.text, "%.4g %s", count, units[unit].name);
    return shown;
}

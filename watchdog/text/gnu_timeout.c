#include "text/gnu_timeout.h"

#include "text/signals.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool gnu_duration_parse(const char *text, nanos *ret_duration)
{
    static const char suffixes[] = "smhd";
    static const double factors[] = {1, 60, 3600, 86400};
    char *end;
    errno = 0;
    double value = strtod(text, &end);
    const char *suffix = *end ? strchr(suffixes, *end) : suffixes;
    if (end == text || !(value >= 0) || !suffix || (*end && end[1]))
        return false;
    bool has_underflowed = value == 0 && errno == ERANGE;
    *ret_duration = has_underflowed ? 1 : value == 0 ? NEVER : nanos_from_seconds(value * factors[suffix - suffixes]);
    return true;
}

int gnu_signal_parse(const char *text)
{
    char number[16];
    size_t digits = strspn(text, "0123456789");
    if (digits > 0 && digits < 10 && !text[digits]) {
        long status = strtol(text, NULL, 10);
        snprintf(number, sizeof number, "%ld", status & (status >= 0xff ? 0xff : 0x7f));
        text = number;
    }
    return signal_parse(text);
}

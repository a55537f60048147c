#include "core/failure.h"

#include <bsd/vis.h>
#include <stdarg.h>
#include <stdio.h>

static _Thread_local failure first;

void failure_set(failure_kind kind, const char *format, ...)
{
    if (first.kind != FAILURE_NONE)
        return;
    first.kind = kind;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(first.text, sizeof first.text, format, arguments);
    va_end(arguments);
}

const failure *failure_peek(void)
{
    return &first;
}

failure failure_take(void)
{
    failure taken = first;
    first = (failure){0};
    return taken;
}

void failure_print(const failure *cause)
{
    char printable[4 * sizeof cause->text];
    strvis(printable, cause->text, VIS_NL | VIS_CSTYLE | VIS_OCTAL);
    fprintf(stderr, "hangguard: %s\n", printable);
}

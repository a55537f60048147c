/* Text that is built in memory, and markup for it. */
#ifndef HANGGUARD_REPORT_PAGE_H
#define HANGGUARD_REPORT_PAGE_H

#include "text/escape.h"

#include <stdlib.h>
#include <string.h>

typedef void page_writer(FILE *out, const void *subject);

/* What `write` writes, malloc'd; NULL without memory. */
static inline char *page_make(page_writer *write, const void *subject)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    write(out, subject);
    int failed = ferror(out);
    if (fclose(out) == 0 && !failed)
        return text;
    free(text);
    return NULL;
}

/* `text`, escaped, between two pieces of markup. */
static inline void markup_wrap(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    text_write_markup(out, text, strlen(text));
    fputs(after, out);
}

#endif

#include "python/native/quote.h"

#include "base/cleanup.h"
#include "text/escape.h"

#include <string.h>

void quote_json(FILE *out, const char *text)
{
    AUTO_FREE char *valid = text ? text_to_utf8(text, strlen(text)) : NULL;
    fputs(valid ? "\"" : "null", out);
    for (const unsigned char *at = (unsigned char *)valid; at && *at; at++)
        fprintf(out, *at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
    fputs(valid ? "\"" : "", out);
}

seconds_text seconds_format(double seconds)
{
    seconds_text result;
    unsigned long long milliseconds = (unsigned long long)(seconds * 1000 + 0.5);
    snprintf(result.text, sizeof result.text, "%llu.%03llu", milliseconds / 1000, milliseconds % 1000);
    return result;
}

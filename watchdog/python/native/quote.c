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

/* XML has no way at all to write most control characters, or U+FFFE and U+FFFF. */
void quote_xml(FILE *out, const char *text, size_t length)
{
    AUTO_FREE char *valid = text_to_utf8(text, length);
    for (unsigned char *at = (unsigned char *)valid; at && *at; at++) {
        if (at[0] == 0xef && at[1] == 0xbf && at[2] > 0xbd)
            at[2] = 0xbd;
        if (*at < ' ' && *at != '\n' && *at != '\t')
            fprintf(out, "\\x%02x", *at);
        else
            fprintf(out, strchr("&<>\"", *at) ? "&#%d;" : "%c", *at);
    }
}

seconds_text seconds_format(double seconds)
{
    seconds_text result;
    unsigned long long milliseconds = (unsigned long long)(seconds * 1000 + 0.5);
    snprintf(result.text, sizeof result.text, "%llu.%03llu", milliseconds / 1000, milliseconds % 1000);
    return result;
}

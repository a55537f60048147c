/* Values as JSON and XML. The plugin's native part is loaded into pytest, so it brings no library for them. */
#ifndef HANGGUARD_PYTHON_QUOTE_H
#define HANGGUARD_PYTHON_QUOTE_H

#include <stdio.h>

/* A string with its quotes, or null for NULL. */
void quote_json(FILE *out, const char *text);

/* The first `length` bytes, for an attribute's value or an element's text. */
void quote_xml(FILE *out, const char *text, size_t length);

typedef struct seconds_text {
    char text[32];
} seconds_text;

/* With a decimal point, whatever locale the suite has set. */
seconds_text seconds_format(double seconds);

#endif

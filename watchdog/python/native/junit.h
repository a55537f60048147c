/* The results so far, kept outside Python, and the JUnit file that they make with one more failure. */
#ifndef HANGGUARD_PYTHON_JUNIT_H
#define HANGGUARD_PYTHON_JUNIT_H

#include <stdbool.h>
#include <stddef.h>

typedef struct junit {
    char *testcases; /* as pytest has made them */
    size_t length;
    size_t capacity;
    unsigned tests;
    unsigned failures;
    unsigned errors;
    unsigned skipped;
} junit;

typedef struct junit_failure {
    const char *attributes; /* classname and name, as XML */
    double seconds;
    double run_seconds;
    const char *text;
} junit_failure;

void junit_add(junit *results, const char *xml, bool failed, bool erred, bool skipped);

/* Returns 0 or a negative errno. */
int junit_write(const junit *results, const char *path, const char *suite, junit_failure failure);

#endif

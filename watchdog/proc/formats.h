/* The text of /proc's files, apart from reading them; for `stat` see stat.h. Any of it may be cut short. */
#ifndef HANGGUARD_PROC_FORMATS_H
#define HANGGUARD_PROC_FORMATS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct mapping {
    uint64_t start, end;
    uint64_t inode;
    bool executable, shared;
    char *path; /* "" if it is anonymous */
} mapping;

/* One line of `maps`. Its newline is cut off, and `path` points into it. */
mapping proc_mapping_parse(char *line);

/* In files such as `status` and `fdinfo`: what follows the blanks after `label`, which starts a line. Or "". */
const char *proc_labelled_text(const char *text, const char *label);

/* The same for a number that is not negative. Or -1. */
int64_t proc_labelled_number(const char *text, const char *label);

/* `cmdline` as a malloc'd, NULL-terminated array that holds its own strings. NULL if it is empty, or without memory. */
const char **proc_arguments_parse(const char *bytes, size_t length);

#endif

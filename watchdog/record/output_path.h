/* The paths that users give for reports: their placeholders, and opening them. */
#ifndef HANGGUARD_RECORD_OUTPUT_PATH_H
#define HANGGUARD_RECORD_OUTPUT_PATH_H

#include "record/origin.h"

#include <sys/stat.h>

/* Replaces %r, %h, %p, %n and %%. Any other % stays, since CI workspaces have names such as "feature%2Fipc". Returns 0
 * or -ENAMETOOLONG. */
int output_path_expand(const char *pattern, const record_origin *origin, char ret_path[PATH_MAX]);

/* Opens it for appending, and makes it and its folders if need be. Returns the descriptor or a negative errno. */
int output_path_open(const char *path);

/* Standard output or error, if it is this file; else -1. A writer must then share its offset, or each would overwrite
 * the other. */
int output_standard_stream(const struct stat *file);

/* Why it cannot be written, for a negative errno. */
const char *output_problem(int result);

#endif

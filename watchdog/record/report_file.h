/* Opens the file that a scope appends its records to. */
#ifndef HANGGUARD_RECORD_REPORT_FILE_H
#define HANGGUARD_RECORD_REPORT_FILE_H

#include "hangguard.h"
#include "record/origin.h"

#include <limits.h>
#include <stdbool.h>

typedef struct report_file {
    int fd; /* negative if the scope has no report */
    bool is_regular;
    char path[PATH_MAX];
} report_file;

/* As a path: no report, whatever the environment says. */
#define REPORT_NONE ""

/* Opens `path`, or if that is NULL a new file in HANGGUARD_REPORT_DIR, if that is set. Missing folders are made. */
int report_file_open(const char *path, const record_origin *origin, report_file *ret_report,
                     hangguard_error *ret_error);

/* Whether the file ends inside a line, as when a writer was killed; a record appended to that would be lost too. */
bool report_file_ends_in_cut_line(const report_file *report);

#endif

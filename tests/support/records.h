/* Reads a report for a test. A filter is JSON with ' for ", such as "{'event': 'exit', 'signal': null}". */
#ifndef HANGGUARD_TESTS_RECORDS_H
#define HANGGUARD_TESTS_RECORDS_H

#include <jansson.h>

/* All records as an array, which lives as long as the test. Fails the test unless every line is a whole record with
 * the common fields. */
json_t *records_read(const char *path);

/* How many objects of the array have all of the filter's values. Objects inside the filter match the same way. */
int records_count(const json_t *records, const char *filter);

/* Fails the test unless exactly one matches. */
json_t *records_only(const json_t *records, const char *filter);

/* Fails the test unless the last record is a summary that matches. */
json_t *records_summary(const json_t *records, const char *filter);

/* These fail the test if the field has another type. */
const char *field_text(const json_t *record, const char *key);
double field_number(const json_t *record, const char *key);

#endif

/* Runs hangguard on a machine that is short of something; fixtures/shortage.c says of what. */
#ifndef HANGGUARD_TESTS_SHORTAGE_H
#define HANGGUARD_TESTS_SHORTAGE_H

#include "support/command.h"

/* The calls that need `what` fail, from the `first` to the `last`. Later commands of the test meet that too. */
command_result shortage_run(const char *what, long first, long last, const char *const *argv);

/* How many such calls the latest run made. */
long shortage_calls(void);

#endif

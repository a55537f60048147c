/* The command line. */
#ifndef STRESS_RUNNER_OPTIONS_H
#define STRESS_RUNNER_OPTIONS_H

#include "runner/settings.h"

/* Returns 0 to run, 1 if it has printed all that was asked for, as with --help, or -1 for bad usage. */
int options_parse(int argc, char **argv, settings *ret_settings);

#endif

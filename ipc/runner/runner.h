/* The process that the user starts. It opens the outermost scope, whose summary is that of the whole run. */
#ifndef STRESS_RUNNER_RUNNER_H
#define STRESS_RUNNER_RUNNER_H

int runner_main(int argc, char **argv);

#endif

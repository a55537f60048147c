/* The stress tool is a program of its own, so that the watchdog knows nothing of CUDA. */
#include "base/locate.h"
#include "cli/subcommands.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static int stress_main(int argc, char **argv)
{
    (void)argc;
    char program[PATH_MAX];
    int result = locate_helper("hangguard-stress", program);
    if (result == 0) {
        argv[0] = program;
        execv(program, argv);
        result = -errno;
    }
    return usage_error("cannot start the stress tool %s: %s (it is built only where cuda.h is found)", program,
                       strerror(-result));
}

const subcommand stress_subcommand = {
    .name = "stress",
    .summary = "Share GPU memory between supervised workers, with injected faults.",
    .main = stress_main,
};

/* hangguard-stress. The runner never loads CUDA. It starts an exporter for each trial, and that starts the workers. */
#include "core/role.h"
#include "handoff/fault.h"
#include "roles/roles.h"
#include "runner/runner.h"

#include <string.h>

int main(int argc, char **argv)
{
    const char *role = argc == 2 ? argv[1] : "";
    if (strcmp(role, ROLE_EXPORTER) == 0)
        return exporter_main();
    if (strcmp(role, ROLE_WORKER) == 0)
        return worker_main();
    if (strcmp(role, ROLE_DAEMON) == 0) {
        role_name_take("pool-daemon");
        block_forever();
    }
    return runner_main(argc, argv);
}

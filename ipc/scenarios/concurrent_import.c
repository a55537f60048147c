#include "handoff/parallel.h"
#include "scenarios/scenario.h"

enum {
    THREAD_COUNT = 4
};

static int concurrent_import_handle(importer *self, message *request, message *answer)
{
    if (request->header.type != MESSAGE_CHANGE)
        return importer_handle(self, request, answer);
    if (importer_accept(self, request) < 0 ||
        parallel_each(buffer_import, self->pools, &self->held, self->device, THREAD_COUNT) < 0 ||
        fault_chance(self, MOMENT_IMPORTED) < 0)
        return -1;
    return importer_process(self, BATCH_CHANGE);
}

const scenario concurrent_import_scenario = {
    .name = "concurrent-import",
    .summary = "several threads of a worker import at once",
    .usual = {.batch = 64, .size = 4 * KIB},
    .begin = pool_begin,
    .round = pool_round,
    .handle = concurrent_import_handle,
};

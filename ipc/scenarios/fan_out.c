#include "scenarios/scenario.h"

static int fan_out_round(exporter *self)
{
    batch *buffers = self->batches;
    if (exporter_fill(self, buffers, (batch_layout){0}) < 0 ||
        exporter_broadcast(self, batch_message(buffers, MESSAGE_CHECK)) < 0)
        return -1;
    return exporter_take_back(self, buffers, self->plan->workers);
}

const scenario fan_out_scenario = {
    .name = "fan-out",
    .summary = "every worker imports the same buffers at the same time",
    .one_batch = true,
    .begin = pool_begin,
    .round = fan_out_round,
};

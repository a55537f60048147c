#include "scenarios/scenario.h"

static int many_pools_begin(exporter *self)
{
    for (unsigned slot = 1; slot < MAX_POOLS; slot++)
        if (exporter_share_pool(self, slot) < 0)
            return -1;
    return pool_begin(self);
}

static int many_pools_round(exporter *self)
{
    return exporter_round(self, (batch_layout){.extra_slots = MAX_POOLS - 1, .odd_sizes = true});
}

const scenario many_pools_scenario = {
    .name = "many-pools",
    .summary = "buffers of odd sizes over several pools, to a set of reused workers",
    .begin = many_pools_begin,
    .round = many_pools_round,
};

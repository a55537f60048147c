/* The plain hand-off, in each kind of memory. */
#include "scenarios/scenario.h"

int pool_begin(exporter *self)
{
    return exporter_broadcast(self, attach_message(self->pools, 0));
}

int pool_round(exporter *self)
{
    return exporter_round(self, (batch_layout){0});
}

int fresh_pool_round(exporter *self)
{
    return exporter_share_pool(self, 0) < 0 || pool_round(self) < 0 ? -1 : exporter_withdraw_pool(self, 0);
}

static int peer_prepare(exporter *self)
{
    return self->device->find_peer(&self->shared->plan.worker_device);
}

const scenario pool_scenario = {
    .name = "pool",
    .summary = "one device pool; each worker imports it and gets buffers of its own",
    .begin = pool_begin,
    .round = pool_round,
};

const scenario pinned_pool_scenario = {
    .name = "pinned-pool",
    .summary = "a pool of pinned host memory, on the GPU's NUMA node",
    .memory = MEMORY_PINNED_POOL,
    .begin = pool_begin,
    .round = pool_round,
};

const scenario vmm_scenario = {
    .name = "vmm",
    .summary = "a fresh cuMemCreate handle in each round, which each worker maps",
    .memory = MEMORY_VMM,
    .makes_own_pools = true,
    .round = fresh_pool_round,
};

const scenario legacy_scenario = {
    .name = "legacy",
    .summary = "a fresh cuMemAlloc in each round, shared by cuIpcGetMemHandle",
    .memory = MEMORY_LEGACY,
    .makes_own_pools = true,
    .round = fresh_pool_round,
};

const scenario peer_scenario = {
    .name = "peer",
    .summary = "the workers import from another GPU",
    .prepare = peer_prepare,
    .begin = pool_begin,
    .round = pool_round,
};

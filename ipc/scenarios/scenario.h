/* Ways to share memory. In each round of any of them, every worker imports buffers, so any can be a fault's victim. */
#ifndef STRESS_SCENARIOS_SCENARIO_H
#define STRESS_SCENARIOS_SCENARIO_H

#include "handoff/exporter.h"
#include "handoff/fault.h"
#include "handoff/importer.h"

/* What the user can choose. 0 stands for the usual value. */
typedef struct workload {
    uint64_t workers;
    uint64_t rounds;
    uint64_t size;
    uint64_t batch;
} workload;

typedef struct scenario {
    const char *name;
    const char *summary;
    memory_kind memory;
    bool has_event;
    workload usual;
    unsigned fewest_workers;
    unsigned fewest_rounds;
    unsigned spare_workers; /* disposable ones, one at a time */
    unsigned extra_batches; /* in flight for each worker, beyond one */
    bool one_batch;         /* in flight in all */

    /* In the exporter. All but `round` may be NULL. */
    int (*prepare)(exporter *self); /* before workers start, and before the pool in slot 0 is made */
    int (*begin)(exporter *self);   /* once they are ready */
    int (*round)(exporter *self);
    int (*finish)(exporter *self);
    bool makes_own_pools; /* else there is one in slot 0 from the start */

    request_handler *handle; /* in a worker; NULL for importer_handle */
} scenario;

/* The first is the default. */
extern const scenario *const scenarios[];
#define SCENARIO_COUNT 15

extern const scenario pool_scenario, fan_out_scenario, many_pools_scenario, re_export_scenario, late_import_scenario,
    import_twice_scenario, concurrent_import_scenario, event_scenario, pinned_pool_scenario, vmm_scenario,
    legacy_scenario, peer_scenario, errors_scenario, leaks_scenario, throughput_scenario;

bool scenario_suits(const scenario *played, const fault *injected);

/* How many batches a trial can have in flight, and how many bytes. */
size_t trial_batches(const trial *plan);
uint64_t trial_bytes(const trial *plan);

/* The parts of `pool`, which other scenarios build on. */
int pool_begin(exporter *self);
int pool_round(exporter *self);
/* The same round in a pool that is made for it and destroyed after it. */
int fresh_pool_round(exporter *self);

#endif

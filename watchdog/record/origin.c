#include "record/origin.h"

#include "base/array.h"
#include "base/clock.h"

#include <bsd/stdlib.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

/* The innermost launcher first: torchrun may run under mpirun, and either under srun. */
static const char *const rank_variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};

static int rank_find(void)
{
    for (size_t i = 0; i < ARRAY_LENGTH(rank_variables); i++) {
        const char *text = getenv(rank_variables[i]);
        const char *problem = "unset";
        int rank = text ? (int)strtonum(text, 0, INT_MAX, &problem) : -1;
        if (!problem)
            return rank;
    }
    return -1;
}

void record_origin_init(record_origin *ret_origin)
{
    *ret_origin = (record_origin){.rank = rank_find()};
    uint64_t id;
    if (getrandom(&id, sizeof id, GRND_NONBLOCK) != sizeof id) /* early in boot, or in a sandbox */
        id = (uint64_t)clock_read(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;
    snprintf(ret_origin->scope, sizeof ret_origin->scope, "%016" PRIx64, id);
    const char *parent = getenv(SCOPE_VARIABLE);
    snprintf(ret_origin->parent_scope, sizeof ret_origin->parent_scope, "%s", parent ? parent : "");
    gethostname(ret_origin->host, sizeof ret_origin->host - 1);
}

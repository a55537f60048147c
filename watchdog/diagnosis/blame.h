/* Who most likely waits for whom. Where the proof counts everyone who could release a resource, this follows only those
 * who should, so it finds the cause of a hang that cannot be proven too. */
#ifndef HANGGUARD_DIAGNOSIS_BLAME_H
#define HANGGUARD_DIAGNOSIS_BLAME_H

#include "diagnosis/graph_nodes.h"

#define KIND_BIT(kind) (1U << (kind))

/* Nodes that each lead to all the others. A single node is such a group too. */
typedef struct wait_group {
    bool leads_elsewhere;
    unsigned kinds;      /* KIND_BIT of its resources */
    unsigned held_kinds; /* the same for those that have a live holder */
    size_t thread_count;
    pid_t first_pid;
    bool has_several_processes;
} wait_group;

/* Worked out once for each resource, since thousands of threads may wait for it. */
typedef struct resource_facts {
    const seen_thread *waiter; /* the first */
    const party *holder, *inheritor, *ended, *not_forked;
    bool has_other_party;   /* in another process than the waiter's */
    bool has_party_at_work; /* one that computes, sleeps or is outside the tree, and so may yet release it */
    bool is_death_known;    /* whether `death` is worked out; see resource_related_death */
    const seen_death *death;
} resource_facts;

/* How near a node is to the guarded process. Rules look at the nearer ones first. */
typedef enum nearness {
    AWAITED,       /* its main thread waits for it, step by step */
    MAYBE_AWAITED, /* the same, if a parent that names nobody waits for its children */
    ANYWHERE,
    NEARNESS_COUNT,
} nearness;

typedef struct blame {
    digraph graph;
    digraph shortcuts; /* those of its edges that lead from a pipe past a writer, to that writer's child */
    digraph_search may_go_on;
    digraph_search paths;        /* from the guarded process; `order` has the nearest nodes first */
    size_t ends[NEARNESS_COUNT]; /* of each nearness in that order */
    size_t *group_of;            /* for each node, an index of `groups` */
    wait_group *groups;
    resource_facts *resources;
} blame;

/* False without memory; free it in any case. */
bool blame_make(const snapshot *seen, blame *ret_blame);
void blame_free(blame *made);

/* The group of a thread at which waiting ends: nothing in it leads anywhere else. NULL for any other thread. */
const wait_group *blame_final_group(const blame *made, const snapshot *seen, const seen_thread *thread);

/* The earlier death that most likely took a party from the resource, or NULL. */
const seen_death *resource_related_death(const blame *made, const snapshot *seen, size_t index);

/* Whether the process may have shared something with the dead one: it is its parent, sibling or child. */
bool death_is_related(const seen_death *death, const seen_process *process);

#endif

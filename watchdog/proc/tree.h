/* The processes below one. */
#ifndef HANGGUARD_PROC_TREE_H
#define HANGGUARD_PROC_TREE_H

#include "proc/stat.h"

/* Returns whether to visit the processes below this one too. */
typedef bool proc_visitor(const proc_stat *process, void *context);

/* Visits each descendant of `root`, zombies included, after its parent and as soon as it is found, so that a visitor
 * can catch a process that lives for microseconds. A process that is born or orphaned meanwhile may be missed: walk
 * again to be sure. Returns 0, or a negative errno if it could not look everywhere. */
int proc_tree_walk(pid_t root, proc_visitor *visit, void *context);

/* The same, but also visits each process that `claims` picks out, whatever its parent, and what is below those. */
int proc_tree_walk_claiming(pid_t root, proc_visitor *claims, proc_visitor *visit, void *context);

/* Whether `pid` is `ancestor` or below it. */
bool proc_descends_from(pid_t pid, pid_t ancestor);

#endif

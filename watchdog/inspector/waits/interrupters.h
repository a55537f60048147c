/* A cycle of owned locks is proven while other threads tick on. This finds those of them that could still break it. */
#ifndef HANGGUARD_INSPECTOR_WAITS_INTERRUPTERS_H
#define HANGGUARD_INSPECTOR_WAITS_INTERRUPTERS_H

#include "inspector/waits/wait_reader.h"

/* Once the graph is built: reports `may_interrupt` for each such thread, and `wrapper` for each process above the one
 * that it is about. The waiters are in the order of the targets. */
void interrupters_report(const wait_search *search, const waiter *waiters, size_t waiter_count);

#endif

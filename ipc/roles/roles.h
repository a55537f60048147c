/* The programs of the processes that a run starts. Each returns its exit status. */
#ifndef STRESS_ROLES_ROLES_H
#define STRESS_ROLES_ROLES_H

int exporter_main(void);
int worker_main(void);

#endif

/* Finds and starts the program hangguard-supervisor. */
#ifndef HANGGUARD_CLIENT_SUPERVISOR_PROGRAM_H
#define HANGGUARD_CLIENT_SUPERVISOR_PROGRAM_H

#include <limits.h>
#include <sys/types.h>

/* `program` if it is given, else HANGGUARD_SUPERVISOR, else the one beside this library. Even on failure, `ret_path`
 * says what was tried. */
int supervisor_find(const char *program, char ret_path[PATH_MAX]);

/* Starts it with `socket` as its end of the protocol. */
int supervisor_spawn(const char *program, int socket, pid_t *ret_pid);

#endif

/* Which of libc's ways to end a wait by force a program or a library can call, going by its ELF file. */
#ifndef HANGGUARD_INSPECTOR_WAITS_PROGRAM_CALLS_H
#define HANGGUARD_INSPECTOR_WAITS_PROGRAM_CALLS_H

#include "inspector/process/target.h"

enum {
    CALLS_ALARM = 1,
    CALLS_KILL = 2, /* it can signal another process, or start a program that does */
    CALLS_EXIT = 4, /* it can end, replace or signal its own process, or cancel a thread */
    CALLS_LOCK = 8, /* of a mutex */
    CALLS_UNLOCK = 16,
    CALLS_TRYLOCK = 32,     /* or a lock with a timeout */
    USES_AWAITED_LOCK = 64, /* it has the address of one that was given to awaited_lock_note */
};

/* What any code of the file calls. A file that cannot be read may call anything. `path` is as in the process's maps. */
unsigned file_calls(const target *process, const char *path);

/* What the function at `offset` calls, by itself or through other functions of the file. Calls through pointers are not
 * followed. Without symbols, and on other processors than x86-64, the whole file counts. */
unsigned function_calls(const target *process, const char *path, uint64_t offset);

/* Call it before function_calls. It does nothing unless the lock is a global variable. */
void awaited_lock_note(const target *process, uint64_t address);

/* Whether the file is the system's or an installed package's, and so not the user's own. */
bool file_is_installed(const char *path);

#endif

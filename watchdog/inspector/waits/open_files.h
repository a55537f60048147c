/* Who has what open, among all processes: one outside the tree is what tells a long wait from a deadlock. */
#ifndef HANGGUARD_INSPECTOR_WAITS_OPEN_FILES_H
#define HANGGUARD_INSPECTOR_WAITS_OPEN_FILES_H

#include "inspector/waits/wait_reader.h"
#include "proc/tasks.h"

#include <limits.h>

typedef struct open_file {
    pid_t pid, tid;
    int fd;
} open_file;

typedef VECTOR(open_file) open_file_list;

/* Every descriptor that leads to `object`, which is such as "pipe:[123]" or a path. The first call scans /proc. */
const open_file_list *open_files_of(const wait_search *search, const char *object);

/* Once the parties are added: sets the resource's `way_out` if that scan may have missed one. */
void open_files_vouch(const wait_search *search, resource *awaited);

bool open_file_can_read(const open_file *file);
bool open_file_can_write(const open_file *file);
bool open_file_closes_on_exec(const open_file *file);

/* Its entry in "fd" or "fdinfo". */
task_path_text open_file_path(const open_file *file, const char *folder);

/* The text of its `fdinfo` file, or "". */
void open_file_info(const open_file *file, char *ret_text, size_t size);

static inline open_file waiter_file(const waiter *self, int fd)
{
    return (open_file){self->wait.pid, self->wait.tid, fd};
}

#endif

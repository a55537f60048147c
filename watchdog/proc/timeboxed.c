#include "proc/timeboxed.h"

#include "base/cleanup.h"
#include "base/thread.h"

#include <fcntl.h>
#include <stdio.h>

typedef struct reading {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    int owners; /* the caller and the thread; the last to leave frees it */
    char path[96];
    size_t limit;
    char *text;
    ssize_t result;
} reading;

static void reading_leave(reading *shared)
{
    bool last = --shared->owners == 0;
    pthread_cond_signal(&shared->finished);
    pthread_mutex_unlock(&shared->lock);
    if (last) {
        free(shared->text);
        free(shared);
    }
}

static ssize_t read_up_to(const char *path, char *text, size_t limit)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? -ESRCH : -errno;
    size_t length = 0;
    for (ssize_t count; length < limit && (count = read(fd, text + length, limit - length)) != 0;
         length += (size_t)count)
        if (count < 0)
            return -errno;
    text[length] = '\0';
    return (ssize_t)length;
}

static void *reading_run(void *argument)
{
    reading *shared = argument;
    ssize_t result = read_up_to(shared->path, shared->text, shared->limit);
    pthread_mutex_lock(&shared->lock);
    shared->result = result;
    reading_leave(shared);
    return NULL;
}

ssize_t proc_read_timeboxed(proc_id id, const char *file, size_t limit, nanos deadline, char **ret_text)
{
    if (clock_now() >= deadline)
        return -ETIMEDOUT;
    reading *shared = malloc(sizeof *shared);
    if (!shared)
        return -ENOMEM;
    *shared = (reading){.lock = PTHREAD_MUTEX_INITIALIZER, .owners = 1, .limit = limit, .text = malloc(limit + 1)};
    condition_init(&shared->finished);
    snprintf(shared->path, sizeof shared->path, "/proc/%d/%s", (int)id.pid, file);

    pthread_mutex_lock(&shared->lock);
    ssize_t result = shared->text ? thread_start_detached(reading_run, shared) : -ENOMEM;
    if (result == 0) {
        shared->owners++;
        while (shared->owners > 1 && condition_wait_until(&shared->finished, &shared->lock, deadline)) {
        }
        result = shared->owners > 1 ? -ETIMEDOUT : shared->result;
    }
    proc_stat same;
    if (result >= 0 && proc_stat_refresh(id, &same) != 0)
        result = -ESRCH;
    if (result >= 0) {
        *ret_text = shared->text;
        shared->text = NULL;
    }
    reading_leave(shared);
    return result;
}

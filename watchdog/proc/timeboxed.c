#include "proc/timeboxed.h"

#include "base/cleanup.h"
#include "base/thread.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

#define LOOK_INTERVAL (5 * MILLISECOND)

enum {
    /* A sound read sleeps too, for a moment. */
    BLOCKED_LOOKS_TO_GIVE_UP = 2
};

typedef struct reading {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    int owners;           /* the caller and the thread; the last to leave frees it */
    _Atomic pid_t reader; /* 0 until the thread has had a processor */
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
    shared->reader = (pid_t)syscall(SYS_gettid);
    ssize_t result = read_up_to(shared->path, shared->text, shared->limit);
    pthread_mutex_lock(&shared->lock);
    shared->result = result;
    reading_leave(shared);
    return NULL;
}

static bool reader_is_blocked(const reading *shared)
{
    pid_t reader = shared->reader;
    proc_stat thread;
    return reader && (proc_stat_read(reader, &thread) != 0 || thread.state != 'R');
}

static ssize_t reading_await(reading *shared, nanos deadline)
{
    for (int blocked_looks = 0; blocked_looks < BLOCKED_LOOKS_TO_GIVE_UP;) {
        nanos next_look = nanos_max(deadline, clock_now() + LOOK_INTERVAL);
        while (shared->owners > 1 && condition_wait_until(&shared->finished, &shared->lock, next_look)) {
        }
        if (shared->owners == 1)
            return shared->result;
        if (clock_now() >= nanos_add(deadline, TIMEBOX_OVERRUN))
            break;
        blocked_looks = reader_is_blocked(shared) ? blocked_looks + 1 : 0;
    }
    return -ETIMEDOUT;
}

ssize_t proc_read_timeboxed(proc_id id, const char *file, size_t limit, nanos deadline, char **ret_text)
{
    if (clock_now() >= nanos_add(deadline, TIMEBOX_OVERRUN))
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
        result = reading_await(shared, deadline);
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

#include "stuck_driver.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static volatile uint64_t *last_slot;
static long clock_offset;
static int dump_pipe = -1;

static void *file_map(const char *path, size_t size, int sharing)
{
    int fd = open(path, O_RDWR | O_CLOEXEC | (sharing == MAP_SHARED ? O_CREAT : 0), 0600);
    void *memory = fd < 0 || ftruncate(fd, (off_t)size) < 0 ? MAP_FAILED
                                                            : mmap(NULL, size, PROT_READ | PROT_WRITE, sharing, fd, 0);
    if (memory == MAP_FAILED)
        abort();
    close(fd);
    return memory;
}

static void thread_start(void *(*run)(void *), void *argument, const char *name)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, argument);
    if (name)
        pthread_setname_np(thread, name);
}

static void work_finish(long ago_s)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    last_slot[0]++;
    last_slot[1] = (uint64_t)(now.tv_sec - ago_s) * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The variable ends in %p. */
static const char *path_from(const char *variable, char path[1024])
{
    const char *pattern = getenv(variable);
    if (!pattern)
        abort();
    snprintf(path, 1024, "%.*s%d", (int)strlen(pattern) - 2, pattern, (int)getpid());
    return path;
}

/* A file with holes stands for one that is huge, and no file for a driver that never gets done. */
static void dump_write(void)
{
    char path[1024];
    struct stat status;
    close(open("dumped", O_WRONLY | O_CREAT, 0600));
    const char *staged = getenv("STUCK_DRIVER_DUMP");
    int from = staged ? open(staged, O_RDONLY) : -1;
    int to = open(path_from("CUDA_COREDUMP_FILE", path), O_WRONLY | O_CREAT, 0600);
    if (fstat(from, &status) == 0 && sendfile(to, from, NULL, 1 << 20) >= 0 && ftruncate(to, status.st_size) == 0)
        close(to);
}

static void *events_handle(void *unused)
{
    for (char byte;;)
        if (poll(&(struct pollfd){.fd = dump_pipe, .events = POLLIN}, 1, 100) > 0 && read(dump_pipe, &byte, 1) == 1)
            dump_write();
    return unused;
}

void cuInit(void)
{
    /* Private, since here the device is one plain file for all processes. */
    last_slot = (uint64_t *)((char *)file_map("/dev/nvidiactl", 2 << 20, MAP_PRIVATE) + 0xfff0);
    work_finish(60);
    char path[1024];
    if (getenv("CUDA_ENABLE_USER_TRIGGERED_COREDUMP") &&
        (mkfifo(path_from("CUDA_COREDUMP_PIPE", path), 0640) < 0 || (dump_pipe = open(path, O_RDWR | O_CLOEXEC)) < 0))
        abort();
    thread_start(events_handle, NULL, "cuda-EvtHandlr");
}

/* It yields, so that tests beside it keep their share of the processor, and calls from two places, as the driver does.
 */
__attribute__((noinline)) static void completion_await(void)
{
    for (;;) {
        sched_yield();
        getppid();
    }
}

void cuStreamSynchronize(void)
{
    completion_await();
}

void cuMemFree_v2(void)
{
    last_slot[-1] = 0; /* or the linker may make one function of the two */
    completion_await();
}

static void *host_functions_run(void *function)
{
    if (function)
        ((void (*)(void))function)();
    sem_t more;
    sem_init(&more, 0, 0);
    for (;;)
        sem_wait(&more);
    return NULL;
}

void cuLaunchHostFunc(void (*function)(void))
{
    thread_start(host_functions_run, (void *)function, NULL);
}

void stuck_driver_share_event(pid_t maker, unsigned records)
{
    char path[64];
    mkdir("/dev/shm", 0777);
    snprintf(path, sizeof path, "/dev/shm/cuda.shm.%x.%x.1", (unsigned)getuid(), (unsigned)maker);
    uint32_t *words = file_map(path, 0x14000, MAP_SHARED);
    words[0x13ffc / sizeof *words] += records;
}

void stuck_driver_drop_context(void)
{
    last_slot[0] = last_slot[1] = 0;
}

void stuck_driver_finish_work_once(void)
{
    work_finish(0);
}

static void *work_finish_always(void *unused)
{
    for (;; poll(NULL, 0, 5))
        work_finish(-clock_offset);
    return unused;
}

void stuck_driver_finish_work(long clock_offset_s)
{
    clock_offset = clock_offset_s;
    thread_start(work_finish_always, NULL, "cuda00001400006");
}

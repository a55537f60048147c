/* Jobs that move slowly or not at all, for --stall. The healthy ones take STEPS steps of 50 ms and exit with 0. */
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    STEPS = 40,
    STEP_US = 50000
};

void library_await(const volatile int *word, int value);

static int ends[2];
static sem_t posts;
static volatile int *counter;

static void require(bool holds)
{
    if (!holds)
        exit(3);
}

static void thread_start(void *(*run)(void *))
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, run, NULL) == 0);
}

static void *tick(void *unused)
{
    for (;;)
        poll(NULL, 0, 20);
    return unused;
}

static void *tick_by_timerfd(void *unused)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timer, 0, &(struct itimerspec){{.tv_nsec = 20000000}, {.tv_nsec = 1}}, NULL);
    for (uint64_t count; read(timer, &count, sizeof count) > 0;) {
    }
    return unused;
}

static void *await_posts(void *unused)
{
    while (sem_wait(&posts) == 0) {
    }
    return unused;
}

static void *receive_with_timeout(void *unused)
{
    for (char byte; poll(&(struct pollfd){.fd = ends[1], .events = POLLIN}, 1, 60000) > 0;)
        recv(ends[1], &byte, 1, 0);
    return unused;
}

/* Named as the thread of NCCL's that keeps in touch with the other ranks. */
static void *rasThreadMain(void *unused) // NOLINT(readability-identifier-naming)
{
    while (send(ends[0], "x", 1, 0) == 1)
        usleep(STEP_US);
    return unused;
}

static void *await_each_in_library(void *unused)
{
    for (int i = 1; i <= STEPS; i++)
        library_await(counter, i);
    return unused;
}

static void *spin_for_each(void *unused)
{
    for (int i = 1; i <= STEPS; i++)
        while (*counter < i) {
        }
    return unused;
}

static void post(void)
{
    sem_post(&posts);
}

static void byte_send(void)
{
    require(send(ends[0], "x", 1, 0) == 1);
}

static void byte_write(void)
{
    require(write(ends[0], "x", 1) == 1);
}

static void count_up(void)
{
    *counter += 1;
}

static void compute_briefly(void)
{
    for (clock_t until = clock() + CLOCKS_PER_SEC / 400; clock() < until;) {
    }
}

static void await_clock_and_exit(void)
{
    for (time_t until = time(NULL) + 4; time(NULL) < until;) {
    }
    exit(0);
}

static void child_run(void)
{
    if (fork() == 0)
        _exit(0);
    wait(NULL);
}

static void nothing(void)
{
}

/* The listener's queue takes the connection, and nobody reads from it. */
static void tcp_connect(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    require(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0 &&
            getsockname(listener, (struct sockaddr *)&address, &size) == 0 &&
            connect(ends[0], (struct sockaddr *)&address, size) == 0);
}

static const struct way {
    const char *name;
    void (*step)(void); /* it never ends if this is `nothing` */
    void *(*beside)(void *);
} ways[] = {
    {"polls", nothing, tick},
    {"ticks-by-timerfd", nothing, tick_by_timerfd},
    {"polls-beside-tcp-heartbeats", nothing, rasThreadMain},
    {"stays-in-library", nothing, await_each_in_library},
    {"spins", nothing, spin_for_each},
    {"writes", byte_write, NULL},
    {"posts", post, await_posts},
    {"sends", byte_send, receive_with_timeout},
    {"sends-by-tcp", byte_send, NULL},
    {"computes-between-sleeps", compute_briefly, NULL},
    {"spins-until-a-time", await_clock_and_exit, NULL},
    {"starts-children", child_run, NULL},
    {"passes-through-library", count_up, await_each_in_library},
    {"spins-for-each-message", count_up, spin_for_each},
};

int main(int count, char **arguments)
{
    const struct way *way = ways;
    while (strcmp(way->name, arguments[count - 1]) != 0)
        way++;
    counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && sem_init(&posts, 0, 0) == 0);
    if (strstr(way->name, "tcp"))
        tcp_connect();
    if (way->beside)
        thread_start(way->beside);
    for (int i = 0; i < STEPS || way->step == nothing; i += i < STEPS) {
        usleep(STEP_US);
        way->step();
    }
    return 0;
}

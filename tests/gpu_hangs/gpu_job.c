/* gpu_job STEP...: a program on the stuck driver, which takes these steps in order.
 *
 *   record, import=PID, record=PID   has a pending IPC event of its own; maps another's events; records one of those
 *   pool                             has an exported descriptor, which its children inherit
 *   work=SECONDS                     the GPU finishes work, by a clock that is off by so much
 *   finish                           it finishes one last piece of work
 *   contextless                      has started the driver, and has no context
 *   kernel                           tells the double of NVML that it runs a kernel
 *   ras=FILE                         listens as NCCL does, answers with the file, and creates FILE.asked
 *   serve=FILE                       the same on port 80, as a server of its own
 *   lock                             takes the mutex
 *   callback=lock|sleep|later        a host function takes the mutex, sleeps, or is not due yet
 *   thread                           starts a thread that sleeps
 *   fork                             goes on as its own child, and leaves the parent asleep
 *   ready=ROLE                       writes ROLE.pid
 *   sync, free, post, sleep          waits for ever: in the driver, for a semaphore, or for nothing
 *   crash                            dies of SIGKILL
 */
#include "../doubles/stuck_driver/stuck_driver.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int listener;

static void mutex_take(void)
{
    pthread_mutex_lock(&mutex);
}

static void sleep_long(void)
{
    sleep(1000);
}

static void *thread_sleep(void *unused)
{
    sleep_long();
    return unused;
}

/* With no file to send, it keeps the connection and stays silent. */
static void *ras_answer(void *path)
{
    char text[256];
    for (int client; (client = accept(listener, NULL, NULL)) >= 0;) {
        snprintf(text, sizeof text, "%s.asked", (const char *)path);
        close(open(text, O_WRONLY | O_CREAT, 0600));
        int answer = open(path, O_RDONLY);
        if (answer < 0 || read(client, text, sizeof text) <= 0)
            continue;
        while (sendfile(client, answer, NULL, 1 << 20) > 0) {
        }
        close(answer);
        close(client);
    }
    return NULL;
}

static void listen_on(const char *setting, char *path)
{
    const char *port = setting ? strchr(setting, ':') + 1 : "28028";
    struct sockaddr_in address = {AF_INET, htons(strtol(port, NULL, 10)), {htonl(INADDR_LOOPBACK)}, {0}};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    signal(SIGPIPE, SIG_IGN);
    setsockopt(listener, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int));
    if (bind(listener, (struct sockaddr *)&address, sizeof address) < 0 || listen(listener, 16) < 0)
        abort();
    pthread_create(&(pthread_t){0}, NULL, ras_answer, path);
}

static void pid_append(const char *path, const char *before, const char *after)
{
    FILE *file = fopen(path, "ae");
    fprintf(file, "%s%d%s\n", before, (int)getpid(), after);
    fclose(file);
}

static void step_take(const char *step, char *value)
{
    pid_t other = value ? (pid_t)strtol(value, NULL, 10) : getpid();
    char path[64];
    sem_t posted;
#define IS(name) (strcmp(step, name) == 0)
    if (IS("record") || IS("import")) {
        stuck_driver_share_event(other, IS("record"));
    } else if (IS("pool")) {
        open("/dev/nvidiactl", O_RDWR);
    } else if (IS("work")) {
        stuck_driver_finish_work(other);
    } else if (IS("finish")) {
        stuck_driver_finish_work_once();
    } else if (IS("contextless")) {
        stuck_driver_drop_context();
    } else if (IS("kernel")) {
        pid_append(getenv("NVML_DOUBLE"), "compute ", " 518");
        pid_append(getenv("NVML_DOUBLE"), "use ", " 100 0");
    } else if (IS("ras") || IS("serve")) {
        listen_on(IS("ras") ? getenv("NCCL_RAS_ADDR") : ":80", value);
    } else if (IS("lock")) {
        mutex_take();
    } else if (IS("callback") && value) {
        cuLaunchHostFunc(strcmp(value, "lock") == 0 ? mutex_take : strcmp(value, "sleep") == 0 ? sleep_long : NULL);
    } else if (IS("thread")) {
        pthread_create(&(pthread_t){0}, NULL, thread_sleep, NULL);
    } else if (IS("fork")) {
        if (fork() > 0)
            sleep_long();
    } else if (IS("ready")) {
        snprintf(path, sizeof path, "%s.pid", value);
        pid_append(path, "", "");
    } else if (IS("sync")) {
        cuStreamSynchronize();
    } else if (IS("free")) {
        cuMemFree_v2();
    } else if (IS("post")) {
        sem_init(&posted, 0, 0);
        sem_wait(&posted);
    } else if (IS("sleep")) {
        sleep_long();
    } else {
        raise(IS("crash") ? SIGKILL : SIGABRT);
    }
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    cuInit();
    for (int i = 1; i < argc; i++) {
        char *value = argv[i], *step = strsep(&value, "=");
        step_take(step, value);
    }
    return 0;
}

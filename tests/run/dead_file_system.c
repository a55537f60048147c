/* Real uninterruptible sleep, from a FUSE file system that takes requests and never answers them. */
#include "run/guarded.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

SANDBOXED_SUITE(dead_file_system);

/* Like a dead NFS server: the wait has no end, but KILL ends it. */
static void ignore_requests(int device)
{
    (void)device;
    pause();
}

/* Once a request has been read, not even KILL ends the wait for its answer. */
static void swallow_requests(int device)
{
    static char request[FUSE_MIN_READ_BUFFER * 16];
    const struct fuse_in_header *header = (const void *)request;
    while (read(device, request, sizeof request) > 0) {
        struct {
            struct fuse_out_header header;
            struct fuse_init_out init;
        } reply = {{.len = sizeof reply, .unique = header->unique}, {.major = 7, .minor = 26, .max_write = 4096}};
        if (header->opcode == FUSE_INIT && write(device, &reply, sizeof reply) < 0)
            break;
    }
}

/* Mounts it on "dead", for this test alone. Killing the returned server releases all who wait for it. */
static pid_t dead_file_system_mount(void (*serve)(int device))
{
    int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    const char *options = text_format("fd=%d,rootmode=40000,user_id=0,group_id=0", device);
    if (device < 0 || unshare(CLONE_NEWNS) < 0 || mount("", "/", "", MS_REC | MS_PRIVATE, NULL) < 0 ||
        mkdir("dead", 0777) < 0 || mount("dead", "dead", "fuse", 0, options) < 0)
        cr_skip_test("needs root and /dev/fuse");
    pid_t server = fork();
    if (server == 0) {
        alarm(SANDBOX_TIMEOUT_S);
        serve(device);
        _exit(1);
    }
    close(device);
    cr_assert_gt(server, 0);
    return server;
}

static void dead_file_system_release(pid_t server)
{
    kill(server, SIGKILL);
    EVENTUALLY(descendants_alive() == 0);
    umount2("dead", MNT_DETACH);
}

Test(dead_file_system, a_process_stuck_on_it_is_given_up)
{
    pid_t server = dead_file_system_mount(swallow_requests);
    command_result result = command_run(
        GUARDED_SCRIPT("sleep 99 & echo $$ >ready; exec cat dead/file", "--timeout", "1", "--outer-guard", "2"));
    assert_status(result, 122);
    pid_t stuck = file_await_pid("ready");
    assert_contains(result.err, text_format("cannot end %d (sh): uninterruptible", (int)stuck));
    assert_contains(result.err, "stopped 1 process, 1 LEFT ALIVE");
    assert_exit(stuck, "'outcome': 'unkillable'");
    records_summary(report(), "{'outcome': 'timed_out', 'reason': 'unclean', 'survivors': 1}");
    dead_file_system_release(server);
}

Test(dead_file_system, a_command_that_lies_on_it_still_times_out)
{
    pid_t server = dead_file_system_mount(swallow_requests);
    assert_status(command_run(ARGV("hangguard", "run", "--timeout", "1", "--outer-guard", "1", "dead/program")), 122);
    dead_file_system_release(server);
}

Test(dead_file_system, a_report_on_it_is_refused_in_time)
{
    pid_t server = dead_file_system_mount(ignore_requests);
    command_result result =
        command_run(ARGV("hangguard", "run", "--outer-guard", "1", "--report", "dead/r", "touch", "ran"));
    assert_status(result, 125);
    assert_contains(result.err, "cannot write dead/r: its file system does not answer");
    cr_assert_not(file_exists("ran"));
    dead_file_system_release(server);
}

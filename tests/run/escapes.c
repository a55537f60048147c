/* Nothing escapes a timeout, and nothing else is hit. */
#include "run/guarded.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>

SANDBOXED_SUITE(escapes);

Test(escapes, a_command_that_ignores_term)
{
    assert_times_out_cleanly("exec misbehave deaf ready");
    assert_exit(file_await_pid("ready"), "'outcome': 'timed_out', 'signal': 'SIGKILL'");
}

Test(escapes, a_deaf_daemon_with_an_empty_environment)
{
    assert_times_out_cleanly("(setsid env -i \"$(command -v misbehave)\" deaf ready &); sleep 99");
    assert_exit(file_await_pid("ready"), "'role': 'descendant', 'outcome': 'timed_out', 'signal': 'SIGKILL'");
}

Test(escapes, the_child_of_a_thread)
{
    assert_times_out_cleanly("misbehave thread-forks ready");
    assert_exit(file_await_pid("ready"), "'outcome': 'timed_out'");
}

Test(escapes, a_zombie_main_thread_with_a_live_thread)
{
    assert_times_out_cleanly("misbehave zombie-leader ready & wait");
    assert_exit(file_await_pid("ready"), "'signal': 'SIGKILL'");
}

Test(escapes, a_group_of_gnu_timeouts_own)
{
    assert_times_out_cleanly("timeout 99 sleep 99; true");
}

Test(escapes, a_process_that_keeps_forking)
{
    assert_times_out_cleanly("misbehave breed ready");
}

Test(escapes, a_process_that_forks_and_exits_to_stay_ahead)
{
    command_result result = command_run(ARGV("hangguard", "run", "--grace", "0", "misbehave", "hop", "ready"));
    assert_status(result, 0);
    assert_nothing_left();
    cr_assert(file_exists("ready"));
    cr_assert_not(file_exists("outran"), "it was caught only once it stood still");
}

static void assert_crowd_is_ended(const char *script, int processes)
{
    command running = command_start(ARGV("sh", "-c", script));
    file_await_pid("ready");
    kill(running.pid, SIGTERM);
    assert_status(command_finish(running), 143);
    assert_nothing_left();
    cr_assert_eq(records_count(report(), "{'event': 'exit', 'outcome': 'cancelled'}"), processes);
}

Test(escapes, more_processes_than_descriptors)
{
    assert_crowd_is_ended("ulimit -n 32; exec hangguard run --report " REPORT " misbehave crowd 300", 301);
}

Test(escapes, a_deep_chain)
{
    assert_crowd_is_ended("exec hangguard run --grace 0.1 --report " REPORT " misbehave chain 100", 101);
}

Test(escapes, a_stopped_process_runs_its_handler)
{
    assert_times_out_cleanly("trap ': >tidy; exit' TERM; kill -STOP $$");
    cr_assert(file_exists("tidy"));
}

Test(escapes, a_job_that_stops_its_whole_group)
{
    assert_times_out_cleanly("kill -STOP 0");
}

Test(escapes, a_job_that_stops_its_supervisor)
{
    assert_times_out_cleanly("kill -STOP $PPID; sleep 99");
}

Test(escapes, the_grace_is_for_the_whole_tree_and_its_handlers_children)
{
    const char *script = "sh -c 'trap \"sleep 0.5 && touch tidy; exit\" TERM; sleep 99 & wait' & wait";
    assert_status(command_run(GUARDED_SCRIPT(script, "--timeout", "1", "--grace", "15")), 124);
    cr_assert(file_exists("tidy"));
    assert_nothing_left();
}

Test(escapes, term_is_sent_once)
{
    assert_times_out_cleanly("misbehave note-signals signals & wait");
    cr_assert_str_eq(file_read("signals"), "15\n");
}

Test(escapes, orphans_are_reaped_and_recorded_while_the_job_runs)
{
    command running = command_start(GUARDED_SCRIPT("for i in $(seq 50); do (sleep 0.05 &); done; sleep 99", "--"));
    EVENTUALLY(text_count(file_read(REPORT), "\"name\":\"sleep\",\"role\":\"descendant\",\"outcome\":\"exited\"") >=
               40);
    cr_assert(process_is_alive(running.pid));
}

static void assert_shared_memory_is_removed(const char *const *argv, int signal, int status)
{
    file_write("job.py",
               "import signal, time\nfrom multiprocessing import shared_memory\n"
               "signal.signal(signal.SIGTERM, signal.SIG_IGN); signal.signal(signal.SIGINT, signal.SIG_IGN)\n"
               "memory = shared_memory.SharedMemory(create=True, size=64)\n"
               "time.sleep(1)\nprint(memory.name, file=open('name', 'w'), end='', flush=True)\ntime.sleep(99)\n");
    command running = command_start(argv);
    EVENTUALLY(*file_read("name"));
    const char *segment = text_format("/dev/shm/%s", file_read("name"));
    cr_assert(file_exists(segment));
    kill(running.pid, signal);
    assert_status(command_finish(running), status);
    cr_assert_neq(unlink(segment), 0, "the segment was left behind");
    assert_nothing_left();
}

Test(escapes, pythons_resource_tracker_gets_to_remove_shared_memory)
{
    assert_shared_memory_is_removed(ARGV("hangguard", "run", "--grace", "0.2", "python3", "job.py"), SIGTERM, 143);
}

Test(escapes, it_does_so_under_the_timeout_command_too)
{
    assert_shared_memory_is_removed(ARGV("hangguard", "timeout", "-k0.2", "99", "python3", "job.py"), SIGALRM, 137);
}

Test(escapes, inherited_children_and_their_orphans_are_bystanders)
{
    command running =
        command_start(ARGV("sh", "-c",
                           "(" AWAIT_READY "; sleep 99 & echo $! >orphan) & sleep 99 & echo $! >child; "
                           "exec hangguard run --report " REPORT " sh -c 'echo $PPID >supervisor; misbehave named x'"));
    pid_t orphan = file_await_pid("orphan");
    sleep_seconds(0.2);
    kill(file_await_pid("supervisor"), SIGKILL);
    assert_status(command_finish(running), 125);
    cr_assert_not(process_is_alive(file_await_pid("ready")));
    cr_assert(process_is_alive(file_await_pid("child")) && process_is_alive(orphan));
    cr_assert_eq(descendants_alive(), 2);
}

/* A parent in the same session would make the kernel hang up the caller's whole group here. */
Test(escapes, a_stopped_leak_does_not_hang_up_the_callers_group)
{
    command_result result =
        shell_run("hangguard run sh -c 'sleep 99 & sleep 0.1; kill -STOP $!; sleep 0.1'; echo caller lives");
    cr_assert_str_eq(result.out, "caller lives\n");
    assert_nothing_left();
}

static void without_pidfd(void)
{
    const unsigned pidfd_send_signal = 424;
    const unsigned pidfd_open = 434;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, pidfd_send_signal, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, pidfd_open, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
        _exit(99);
}

#define DEAF_TREE "trap '' TERM; setsid misbehave deaf ready & wait"

Test(escapes, without_pidfd)
{
    const char *const *argv = GUARDED_SCRIPT(DEAF_TREE, "--timeout", "1", "--grace", "0.1");
    assert_status(command_finish(command_start_with(argv, without_pidfd)), 124);
    assert_nothing_left();
    assert_exit(file_await_pid("ready"), "'outcome': 'timed_out'");
}

Test(escapes, as_pid_1)
{
    REQUIRE_NAMESPACES();
    command_result result =
        command_run(ARGV("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "hangguard", "run", "--report",
                         REPORT, "--timeout", "1", "--grace", "0.1", "--retries", "1", "sh", "-c", DEAF_TREE));
    assert_status(result, 124);
    cr_assert_eq(records_count(report(), "{'event': 'exit', 'outcome': 'timed_out'}"), 4);
    records_summary(report(), "{'attempts': 2, 'survivors': 0}");
}

Test(escapes, without_root)
{
    const char *as_user = geteuid() == 0 ? "setpriv --reuid=65534 --regid=65534 --clear-groups" : "";
    command_result result = shell_run(
        text_format("cp \"$BUILD/bin/hangguard\" \"$BUILD/tests/fixtures/misbehave\" .; PATH=$PWD:$PATH; "
                    "exec %s hangguard run --report " REPORT " --timeout 1 --grace 0.1 sh -c \"" DEAF_TREE "\"",
                    as_user));
    assert_status(result, 124);
    assert_nothing_left();
    assert_exit(file_await_pid("ready"), "'outcome': 'timed_out'");
}

/* Root without this capability cannot signal another user's process. */
static void without_cap_kill(void)
{
    if (prctl(PR_CAPBSET_DROP, CAP_KILL) < 0)
        _exit(99);
}

#define OTHER_USERS_SLEEP "setpriv --reuid=65534 sh -c 'echo $$ >ready; exec sleep 99' & " AWAIT_READY

Test(escapes, what_kill_cannot_end_is_given_up_with_122_and_keeps_the_lock)
{
    REQUIRE_ROOT();
    setenv("HANGGUARD_LOCK_DIR", ".", 1);
    const char *const *argv =
        GUARDED_SCRIPT(OTHER_USERS_SLEEP, "--outer-guard", "0.5", "--retries", "3", "--lock", "gpu");
    command_result result = command_finish(command_start_with(argv, without_cap_kill));
    assert_status(result, 122);
    pid_t survivor = file_await_pid("ready");
    assert_contains(result.err, text_format("cannot end %d (sleep): Operation not permitted", (int)survivor));
    assert_exit(survivor, "'outcome': 'unkillable', 'exit_code': null, 'user_s': null");
    records_summary(report(), "{'outcome': 'failed', 'reason': 'unclean', 'survivors': 1, 'attempts': 1}");

    assert_status(command_run(ARGV("hangguard", "run", "--lock", "gpu", "--lock-wait", "0", "true")), 125);
    kill(survivor, SIGKILL);
    assert_status(command_run(ARGV("hangguard", "run", "--lock", "gpu", "true")), 0);
    EVENTUALLY(descendants_alive() == 0);
}

Test(escapes, a_process_that_proc_hides_is_not_taken_for_gone)
{
    REQUIRE_NAMESPACES();
    file_write("job", "setpriv --reuid=65534 sh -c 'echo $$ >ready; exec sleep 99' &\n" AWAIT_READY "\n");
    command_result result = shell_run(
        "unshare --pid --fork --mount-proc --kill-child sh -c 'mount -o remount,hidepid=2,gid=4242 /proc && "
        "ASAN_OPTIONS=detect_leaks=0 setpriv --bounding-set=-kill,-sys_ptrace hangguard run --outer-guard 0.5 sh job'");
    assert_status(result, 122);
    assert_contains(result.err, "cannot tell that all processes are gone");
}

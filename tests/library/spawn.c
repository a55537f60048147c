/* What a child is started with. */
#include "library/harness.h"

#include <math.h>
#include <sys/stat.h>

LIBRARY_SUITE(spawn);

/* What the child writes to its standard output. */
static const char *output_of(const hangguard_spawn_options *given)
{
    int file = open("output", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    hangguard_fd_map output = {file, STDOUT_FILENO};
    hangguard_spawn_options options = *given;
    options.fds = &output;
    options.fd_count = 1;
    hangguard_exit end = child_run(&options);
    close(file);
    cr_assert_eq(end.exit_code, 0, "%s", messages());
    return file_read("output");
}

Test(spawn, arguments_arrive_as_they_are_at_any_length)
{
    scope_open(OPTIONS());
    cr_assert_str_eq(output_of(SPAWN(.argv = ARGV("printf", "[%s]", "", "a b", "\xff\n"))), "[][a b][\xff\n]");
    for (int length = 1; length < 120000; length = length * 3 + 1) {
        const char *word = text_format("%0*d", length, 7);
        cr_assert_str_eq(output_of(SPAWN(.argv = ARGV("/bin/echo", "-n", word), .env = ARGV("A=1"))), word);
    }
}

Test(spawn, the_environment_and_directory_are_the_hosts_at_the_time)
{
    scope_open(OPTIONS());
    setenv("LATER", "set", 1);
    cr_assert(mkdir("later", 0777) == 0 && chdir("later") == 0);
    assert_contains(output_of(SPAWN(.argv = SHELL("echo $LATER $(pwd -P)"))), "set /");
    assert_contains(file_read("output"), "/later\n");
}

Test(spawn, a_given_environment_replaces_the_hosts_and_its_path_is_searched)
{
    scope_open(OPTIONS());
    cr_assert(mkdir("bin", 0777) == 0 && symlink("/usr/bin/env", "bin/only-here") == 0);
    const char *seen = output_of(SPAWN(.argv = ARGV("only-here"), .env = ARGV("PATH=bin")));
    const char *id = field_text(records_only(report(), "{'event': 'start'}"), "scope");
    cr_assert_str_eq(seen, text_format("PATH=bin\nHANGGUARD_SCOPE=%s\n", id));
}

Test(spawn, a_directory_is_relative_to_the_hosts)
{
    scope_open(OPTIONS());
    cr_assert(mkdir("a", 0777) == 0 && chdir("a") == 0 && mkdir("b", 0777) == 0);
    assert_contains(output_of(SPAWN(.argv = ARGV("pwd", "-P"), .directory = "b")), "/a/b\n");
    assert_result(hangguard_spawn(scope, SPAWN(.argv = SLEEPER, .directory = "c"), NULL, NULL), -ENOENT);
}

Test(spawn, names_and_arguments_are_recorded_with_secrets_masked)
{
    scope_open(OPTIONS(.test = "suite::case"));
    cr_assert_str_eq(child_run(SPAWN(.argv = ARGV("/bin/true", "--token=hunter2"))).name, "true");
    hangguard_exit named = child_run(SPAWN(.argv = ARGV("true"), .name = "rank\033[2J password=hunter2"));
    assert_lacks(named.description, "\033");
    assert_lacks(named.description, "hunter2");
    assert_lacks(file_read(REPORT), "hunter2");
    records_only(report(), "{'event': 'start', 'name': 'true', 'test': 'suite::case'}");
}

Test(spawn, the_child_has_the_standard_descriptors_and_the_mapped_ones_only)
{
    int inheritable = open("/dev/null", O_RDONLY);
    scope_open(OPTIONS());
    hangguard_fd_map map = {inheritable, 77};
    pid_t pid;
    child_start(SPAWN(.argv = SLEEPER, .fds = &map, .fd_count = 1), &pid);
    close(inheritable);
    EVENTUALLY(strcmp(shell_run(text_format("ls /proc/%d/fd | xargs", pid)).out, "0 1 2 77\n") == 0);
}

Test(spawn, any_arrangement_of_descriptors_arrives)
{
    scope_open(OPTIONS());
    unsigned seed = 1;
    for (int round = 0; round < 4; round++) {
        hangguard_fd_map maps[HANGGUARD_MAX_FDS];
        for (int i = 0; i < HANGGUARD_MAX_FDS; i++) {
            int other = rand_r(&seed) % (i + 1);
            maps[i] = (hangguard_fd_map){open(text_format("file-%d", i), O_RDWR | O_CREAT | O_CLOEXEC, 0666), 0};
            maps[i].to = maps[other].to;
            maps[other].to = i + round;
        }
        pid_t pid;
        child_start(SPAWN(.argv = SLEEPER, .fds = maps, .fd_count = HANGGUARD_MAX_FDS), &pid);
        for (int i = 0; i < HANGGUARD_MAX_FDS; i++) {
            struct stat ours;
            struct stat theirs;
            cr_assert(fstat(maps[i].from, &ours) == 0 && close(maps[i].from) == 0);
            cr_assert(stat(text_format("/proc/%d/fd/%d", pid, maps[i].to), &theirs) == 0);
            cr_assert_eq(ours.st_ino, theirs.st_ino, "round %d, descriptor %d", round, maps[i].to);
        }
    }
}

Test(spawn, the_supervisor_keeps_no_passed_descriptor)
{
    scope_open(OPTIONS());
    int ends[2];
    cr_assert_eq(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
    hangguard_fd_map map = {ends[1], 9};
    assert_result(hangguard_spawn(scope, SPAWN(.argv = ARGV("/no/such"), .fds = &map, .fd_count = 1), NULL, NULL),
                  -ENOENT);
    child_start(SPAWN(.argv = SHELL("exec 9>&-; echo $$ >closed; exec sleep 600"), .fds = &map, .fd_count = 1), NULL);
    close(ends[1]);
    file_await_pid("closed");
    cr_assert_eq(read(ends[0], &(char){0}, 1), 0);
    close(ends[0]);
}

Test(spawn, the_supervisor_keeps_no_inherited_descriptor)
{
    int ends[2];
    cr_assert_eq(pipe2(ends, O_NONBLOCK), 0);
    scope_open(OPTIONS());
    close(ends[1]);
    cr_assert_eq(read(ends[0], &(char){0}, 1), 0);
    close(ends[0]);
}

Test(spawn, the_child_has_no_blocked_signal_and_may_found_a_session)
{
    scope_open(OPTIONS());
    assert_contains(output_of(SPAWN(.argv = ARGV("grep", "SigBlk", "/proc/self/status"))), "0000000000000000");
    output_of(SPAWN(.argv = ARGV("python3", "-c", "import os; os.setsid()")));
}

Test(spawn, a_program_that_cannot_run_gives_its_errno_and_a_record)
{
    scope_open(OPTIONS());
    file_write("plain", "");
    assert_result(hangguard_spawn(scope, SPAWN(.argv = ARGV("no-such-program")), NULL, NULL), -ENOENT);
    assert_result(hangguard_spawn(scope, SPAWN(.argv = ARGV("./plain")), NULL, NULL), -EACCES);
    assert_result(hangguard_wait(scope, HANGGUARD_ANY, 0, NULL), -ECHILD);
    cr_assert_eq(records_count(report(), "{'event': 'exit', 'outcome': 'spawn_failed', 'exit_code': null}"), 2);
}

Test(spawn, bad_options_start_nothing)
{
    scope_open(OPTIONS());
    static const hangguard_fd_map twice[HANGGUARD_MAX_FDS + 1] = {{0, 5}, {1, 5}};
    assert_result(hangguard_spawn(scope, NULL, NULL, NULL), -EINVAL);
    assert_result(hangguard_spawn(scope, SPAWN(.argv = (const char *[]){NULL}), NULL, NULL), -EINVAL);
    assert_result(hangguard_spawn(scope, &(hangguard_spawn_options){.argv = SLEEPER}, NULL, NULL), -EINVAL);
    assert_result(hangguard_spawn(scope, SPAWN(.argv = SLEEPER, .timeout_s = NAN), NULL, NULL), -EINVAL);
    assert_result(hangguard_spawn(scope, SPAWN(.argv = SLEEPER, .fd_count = 1), NULL, NULL), -EINVAL);
    assert_result(hangguard_spawn(scope, SPAWN(.argv = SLEEPER, .fds = twice, .fd_count = 2), NULL, NULL), -EINVAL);
    assert_result(
        hangguard_spawn(scope, SPAWN(.argv = SLEEPER, .fds = twice, .fd_count = HANGGUARD_MAX_FDS + 1), NULL, NULL),
        -EINVAL);
    assert_result(
        hangguard_spawn(scope, SPAWN(.argv = SLEEPER, .fds = &(hangguard_fd_map){900, 3}, .fd_count = 1), NULL, NULL),
        -EBADF);
    assert_result(hangguard_spawn(scope, SPAWN(.argv = ARGV("true", text_format("%*s", 17 << 20, ""))), NULL, NULL),
                  -E2BIG);
    cr_assert_eq(json_array_size(report()), 0);
}

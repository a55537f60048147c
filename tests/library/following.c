/* Processes that the host starts by itself, and their owners. */
#include "library/harness.h"

#include <sys/stat.h>

LIBRARY_SUITE(following);

static const hangguard_owner fixture = 1;
static const hangguard_owner test = 2;

/* Starts a sleeper for each line that it reads from the FIFO "orders", and writes its pid to the file named there. */
#define SERVER_SCRIPT "while read -r file; do sleep 600 & echo $! >$file; done <>orders"

static pid_t server_order(const char *file)
{
    file_write("orders", text_format("%s\n", file));
    return file_await_pid(file);
}

static pid_t server_start(const char *const *argv)
{
    cr_assert_eq(mkfifo("orders", 0666), 0);
    return own_child_start(argv);
}

Test(following, it_must_be_asked_for_and_owners_are_checked)
{
    scope_open(OPTIONS());
    assert_result(hangguard_claim(scope, test), -EINVAL);
    assert_result(hangguard_time_out(scope, NULL, 0), -EINVAL);
    scope_close(NULL);
    scope_open(OPTIONS(.flags = HANGGUARD_FOLLOW));
    assert_result(hangguard_claim(scope, 0), -EINVAL);
    assert_result(hangguard_time_out(scope, &(hangguard_owner){0}, 1), -EINVAL);
    assert_result(hangguard_time_out(scope, &test, HANGGUARD_MAX_OWNERS + 1), -EINVAL);
    assert_result(hangguard_sweep_owned(scope, &test, 1, 7), -EINVAL);
    assert_result(hangguard_claim(scope, test), 0);
}

Test(following, a_timeout_ends_its_owners_processes_and_has_the_host_in_its_evidence)
{
    scope_open(OPTIONS(.flags = HANGGUARD_FOLLOW, .test = "the test"));
    pid_t server = server_start(SHELL(SERVER_SCRIPT));
    assert_result(hangguard_claim(scope, fixture), 1);
    pid_t servers_child = server_order("child");
    own_child_reap(own_child_start(SHELL("setsid sleep 600 & echo $! >daemon")));
    pid_t worker = own_child_start(SLEEPER);

    assert_result(hangguard_time_out(scope, &test, 1), 0);
    cr_assert(!process_is_alive(file_await_pid("daemon")));
    cr_assert(process_is_alive(server) && process_is_alive(servers_child));
    cr_assert_eq(own_child_reap(worker), SIGTERM);
    assert_contains(hangguard_diagnosis(scope), "timed out after 30s (child timeout)");
    json_t *processes = json_object_get(records_only(report(), "{'event': 'hang'}"), "processes");
    cr_assert_eq(json_array_size(processes), 5);
    records_only(processes, text_format("{'pid': %d}", getpid()));
    hangguard_summary summary = scope_close(NULL);
    cr_assert(summary.exit_status == 124 && summary.leaked == 2);
}

Test(following, a_timeout_with_no_process_is_still_a_hang)
{
    scope_open(OPTIONS(.flags = HANGGUARD_FOLLOW));
    assert_result(hangguard_time_out(scope, NULL, 0), 0);
    cr_assert_eq(json_array_size(json_object_get(records_only(report(), "{'event': 'hang'}"), "processes")), 1);
    cr_assert_eq(scope_close(NULL).exit_status, 124);
}

Test(following, what_ran_before_is_left_alone_with_its_descendants)
{
    pid_t server = server_start(SHELL(SERVER_SCRIPT));
    scope_open(OPTIONS(.flags = HANGGUARD_FOLLOW));
    pid_t child = server_order("child");
    assert_result(hangguard_time_out(scope, &test, 1), 0);
    cr_assert_eq(scope_close(NULL).leaked, 0);
    kill(server, SIGUSR1);
    kill(child, SIGUSR1);
    cr_assert(own_child_reap(server) == SIGUSR1 && own_child_reap(child) == SIGUSR1);
}

Test(following, a_fork_server_is_no_leak_but_its_children_are)
{
    scope_open(OPTIONS(.flags = HANGGUARD_FOLLOW));
    pid_t server = server_start(SHELL(": from multiprocessing.forkserver import main; " SERVER_SCRIPT));
    hangguard_claim(scope, fixture);
    pid_t child = server_order("child");
    assert_result(hangguard_sweep_owned(scope, &test, 1, HANGGUARD_LEAKS_KILL), 1);
    cr_assert(!process_is_alive(child));
    cr_assert_eq(scope_close(NULL).leaked, 1);
    kill(server, SIGUSR1);
    cr_assert_eq(own_child_reap(server), SIGUSR1);
}

Test(following, each_sweep_has_its_own_policy_and_a_leak_counts_once)
{
    scope_open(OPTIONS(.flags = HANGGUARD_FOLLOW));
    pid_t cached = own_child_start(SLEEPER);
    assert_result(hangguard_sweep_owned(scope, &fixture, 1, HANGGUARD_LEAKS_KEEP), 1);
    assert_contains(hangguard_diagnosis(scope), "(sleep 600), left running");
    own_child_start(SLEEPER);
    assert_result(hangguard_sweep_owned(scope, &test, 1, HANGGUARD_LEAKS_FAIL), 1);
    cr_assert(process_is_alive(cached));
    hangguard_summary summary = scope_close(NULL);
    cr_assert(summary.exit_status == HANGGUARD_STATUS_LEAK && summary.leaked == 2 && !process_is_alive(cached));
}

Test(following, a_keep_pattern_spares_even_at_a_timeout)
{
    scope_open(OPTIONS(.flags = HANGGUARD_FOLLOW, .keep = ARGV("sleep 601")));
    pid_t kept = own_child_start(SHELL("exec sleep 601"));
    EVENTUALLY(strcmp(file_read(text_format("/proc/%d/cmdline", kept)), "sleep") == 0);
    assert_result(hangguard_time_out(scope, &test, 1), 0);
    scope_close(NULL);
    kill(kept, SIGUSR1);
    cr_assert_eq(own_child_reap(kept), SIGUSR1);
}

Test(following, a_sweep_finds_what_a_dying_process_leaves_to_the_host)
{
    scope_open(OPTIONS(.flags = HANGGUARD_FOLLOW));
    own_child_start(SHELL("trap 'sleep 600 & exit' TERM; sleep 600 & echo $$ >up; wait"));
    file_await_pid("up");
    assert_result(hangguard_sweep(scope), 3);
    cr_assert_eq(descendants_alive(), 2); /* the keeper and the supervisor */
}

Test(following, so_it_does_if_a_routine_look_has_seen_that_first)
{
    scope_open(OPTIONS(.flags = HANGGUARD_FOLLOW, .grace_s = 2));
    own_child_start(SHELL("trap 'sleep 600 & exit' TERM; sleep 600 & echo $$ >up; wait"));
    own_child_start(DEAF); /* so that the first round lasts for several looks */
    file_await_pid("up");
    file_await_pid("deaf");
    int leaked = hangguard_sweep(scope);
    cr_assert_eq(descendants_alive(), 2);
    cr_assert_eq(leaked, 4);
}

Test(following, orphans_are_reaped_and_the_hosts_own_children_never)
{
    scope_open(OPTIONS(.flags = HANGGUARD_FOLLOW));
    pid_t own = own_child_start(ARGV("setsid", "false"));
    pid_t parent = own_child_start(SHELL("sleep 600 & echo $! >seen; wait"));
    pid_t seen = file_await_pid("seen");
    hangguard_claim(scope, test);
    kill(parent, SIGKILL);
    own_child_reap(parent);
    kill(seen, SIGKILL);
    own_child_reap(own_child_start(ARGV("setsid", "sh", "-c", "sleep 0.01 & echo $! >unseen")));
    pid_t unseen = file_await_pid("unseen");
    EVENTUALLY(hangguard_reap_orphans(scope) >= 0 && kill(seen, 0) < 0 && kill(unseen, 0) < 0);
    int status;
    cr_assert(waitpid(own, &status, 0) == own && WEXITSTATUS(status) == 1);
}

static void host_crashes(void)
{
    scope_open(OPTIONS(.flags = HANGGUARD_FOLLOW | HANGGUARD_DETACH));
    own_child_start(SLEEPER);
    REQUIRE(hangguard_claim(scope, test) == 1);
    raise(SIGKILL);
}

Test(following, a_crash_ends_what_the_host_started)
{
    command_finish(host_start(host_crashes));
    EVENTUALLY(descendants_alive() == 0);
    records_only(report(), "{'event': 'exit', 'name': 'sleep', 'outcome': 'cancelled'}");
}

Test(following, so_does_a_killed_supervisor)
{
    scope_open(OPTIONS(.flags = HANGGUARD_FOLLOW));
    pid_t own = own_child_start(SLEEPER);
    assert_result(hangguard_claim(scope, test), 1);
    kill(process_named("hg-supervisor"), SIGKILL);
    cr_assert_eq(own_child_reap(own), SIGTERM);
}

/* A machine that runs short of something at each moment in turn. */
#include "support/shortage.h"
#include "run/guarded.h"

#include <limits.h>

SANDBOXED_SUITE(shortage);

enum {
    MAX_CALLS = 200
};

/* Until a run makes too few calls to meet the shortage. */
static void assert_a_hang_always_ends(const char *what, bool lasts)
{
    const char *const *argv = GUARDED_SCRIPT("setsid sleep 99 & sleep 99", "--timeout", "0.05", "--idle", "60",
                                             "--evidence", "0", "--grace", "0.1", "--outer-guard", "3");
    int refusals = 0;
    long first = 0;
    command_result result;
    do {
        cr_assert_lt(++first, MAX_CALLS);
        result = shortage_run(what, first, lasts ? LONG_MAX : first, argv);
        /* libuv aborts in a forked child that cannot make a pipe. */
        cr_assert(result.status == 124 || result.status == 125 || result.status == 128 + SIGABRT,
                  "status %d at call %ld\n%s", result.status, first, result.err);
        refusals += result.status == 125;
        assert_nothing_left();
    } while (shortage_calls() >= first);
    assert_status(result, 124);
    cr_assert_gt(refusals, 0);
}

Test(shortage, a_hang_ends_whichever_descriptor_is_refused)
{
    assert_a_hang_always_ends("descriptors", false);
}

Test(shortage, a_hang_ends_whenever_descriptors_run_out)
{
    assert_a_hang_always_ends("descriptors", true);
}

Test(shortage, a_hang_ends_whichever_process_or_thread_is_refused)
{
    assert_a_hang_always_ends("processes", false);
}

Test(shortage, a_hang_ends_whenever_processes_run_out)
{
    assert_a_hang_always_ends("processes", true);
}

static command_result deaf_command_time_out_blind(const char *first_step)
{
    const char *script = text_format("%s trap '' TERM; echo $$ >ready; exec sleep 99", first_step);
    command_result result = shortage_run(
        "sight", 1, LONG_MAX, GUARDED_SCRIPT(script, "--timeout", "2", "--grace", "0.1", "--outer-guard", "3"));
    assert_exit(file_await_pid("ready"), "'outcome': 'timed_out', 'signal': 'SIGKILL'");
    return result;
}

Test(shortage, with_no_sight_of_processes_the_command_is_still_killed)
{
    command_result result = deaf_command_time_out_blind("");
    assert_status(result, 124);
    assert_contains(result.err, "none left");
    records_only(report(), "{'event': 'hang', 'cause': {'kind': 'unknown'}}");
}

Test(shortage, with_no_sight_of_processes_a_descendant_is_not_taken_for_gone)
{
    command_result result = deaf_command_time_out_blind("sleep 99 &");
    assert_status(result, 122);
    assert_contains(result.err, "cannot tell that all processes are gone");
}

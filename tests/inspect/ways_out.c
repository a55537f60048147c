/* Real processes that look deadlocked and would yet go on. None is proven, and the doubt names the way out. */
#include "stuck_processes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

SANDBOXED_SUITE(ways_out);

enum {
    FROM_TEST = 100, /* as in the fixture */
    CALL_IO_URING_SETUP = 425,
};

#define BY_FORCE "could end the wait by force"

/* With NULL it must be proven. A thread may be seen on its way to the wait, so this looks until the answer comes. */
static void assert_doubt(const char *scenario, const char *doubt)
{
    command_start(ARGV("way_out", scenario));
    pid_t parent = role_blocked("parent");
    for (double give_up_at = seconds_now() + PATIENCE_S;;) {
        const json_t *cause = json_object_get(inspect_fields(parent), "cause");
        bool is_proven = text_at_is(cause, "certainty", "proven");
        cr_assert(!doubt || !is_proven, "%s", json_text(cause));
        if (doubt ? strstr(text_at(cause, "doubt"), doubt) != NULL : is_proven)
            return;
        cr_assert(seconds_now() < give_up_at, "%s", json_text(cause));
    }
}

static void descriptor_lend(int fd)
{
    cr_assert_eq(dup2(fd, FROM_TEST), FROM_TEST);
}

Test(ways_out, a_thread_may_end_the_process)
{
    assert_doubt("thread_exits", BY_FORCE);
}

Test(ways_out, a_thread_may_cancel_a_join)
{
    assert_doubt("thread_cancels", BY_FORCE);
}

Test(ways_out, a_thread_may_unlock_a_mutex_that_it_never_took)
{
    assert_doubt("thread_unlocks", BY_FORCE);
}

Test(ways_out, so_may_one_that_takes_another_mutex)
{
#ifndef __x86_64__
    cr_skip_test("a function's variables are followed only on x86-64");
#endif
    assert_doubt("thread_unlocks_after_counting", BY_FORCE);
}

Test(ways_out, a_thread_may_start_a_program_that_sends_a_signal)
{
    assert_doubt("thread_starts_program", BY_FORCE);
}

Test(ways_out, a_thread_that_only_tries_the_mutex_is_no_way_out)
{
#ifndef __x86_64__
    cr_skip_test("a function's calls are followed only on x86-64");
#endif
    assert_doubt("thread_tries", NULL);
}

Test(ways_out, a_thread_that_does_none_of_these_is_no_way_out_though_its_program_does)
{
#ifndef __x86_64__
    cr_skip_test("a function's calls are followed only on x86-64");
#endif
    assert_doubt("thread_counts", NULL);
}

Test(ways_out, a_count_that_equals_a_threads_id_is_no_join)
{
    command_start(ARGV("way_out", "count_like_a_tid"));
    pid_t parent = role_blocked("parent");
    const json_t *fields;
    EVENTUALLY(strstr(json_text(json_object_get(fields = inspect_fields(parent), "graph")), "a futex"));
    cr_assert_not(text_at_is(json_object_get(fields, "cause"), "certainty", "proven"));
}

Test(ways_out, a_child_may_send_a_signal)
{
    assert_doubt("child_signals", BY_FORCE);
}

Test(ways_out, a_childs_exit_may_run_a_handler)
{
    assert_doubt("child_ends", BY_FORCE);
}

Test(ways_out, another_threads_cpu_time_may_run_a_handler)
{
    assert_doubt("cpu_timer", BY_FORCE);
}

Test(ways_out, input_may_run_a_handler)
{
    assert_doubt("asynchronous_input", "by the kernel");
}

Test(ways_out, a_poll_of_a_signalfd_may_end_by_its_other_descriptors)
{
    int ends[2];
    cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);
    descriptor_lend(ends[0]);
    assert_doubt("child_polls_signals_and_more", BY_FORCE);
}

Test(ways_out, an_io_uring_may_write_to_a_pipe)
{
    uint64_t parameters[15] = {0};
    int ring = (int)syscall(CALL_IO_URING_SETUP, 1, parameters);
    if (ring < 0)
        cr_skip_test("needs io_uring");
    descriptor_lend(ring);
    assert_doubt("ring", "by the kernel");
}

Test(ways_out, an_outsider_may_map_a_memory_file_later)
{
    descriptor_lend(memfd_create("way_out", MFD_CLOEXEC));
    command_start(ARGV("way_out", "memory_file"));
    pid_t parent = role_blocked("parent");
    const json_t *resources = json_object_get(json_object_get(inspect_fields(parent), "graph"), "resources");
    const json_t *parties = json_object_get(json_array_get(resources, 0), "parties");
    bool has_us = false;
    for (size_t i = 0; i < json_array_size(parties); i++)
        has_us |= pid_of(json_array_get(parties, i)) == getpid();
    cr_assert(has_us, "%s", json_text(resources));
}

Test(ways_out, a_tcp_connection_may_give_up)
{
    assert_doubt("tcp_timeout", "timeout");
}

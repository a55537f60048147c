/* Which mechanism and which culprits follow from a graph. */
#include "snapshot_builder.h"

#include <string.h>

TestSuite(mechanisms, .init = snapshot_restart, .fini = snapshot_restart);

Test(mechanisms, a_lock_cycle_blames_its_members_and_not_who_waits_for_them)
{
    process_add(1, 0);
    process_add(2, 1);
    process_add(3, 1);
    process_add(4, 1);
    exit_wait_add(1, 4);
    resource *first = RESOURCE(RESOURCE_LOCK, HOLDER(2, 2));
    wait_add(4, first);
    wait_add(3, first);
    wait_add(2, RESOURCE(RESOURCE_LOCK, HOLDER(3, 3)));
    assert_mechanism("lock_cycle", CULPRITS(2, 3));
}

Test(mechanisms, joining_a_child_that_needs_ones_own_lock_is_a_lock_cycle)
{
    process_add(1, 0);
    process_add(2, 1);
    exit_wait_add(1, 2);
    wait_add(2, RESOURCE(RESOURCE_LOCK, HOLDER(1, 1)));
    assert_mechanism("lock_cycle", CULPRITS(1, 2));
}

Test(mechanisms, in_a_chain_of_locks_the_last_holder_is_the_culprit)
{
    process_add(1, 0);
    process_add(2, 1);
    process_add(3, 1);
    wait_add(1, RESOURCE(RESOURCE_LOCK, HOLDER(2, 2)));
    wait_add(2, RESOURCE(RESOURCE_LOCK, HOLDER(3, 3)));
    assert_mechanism("held_lock", CULPRITS(3));
    thread_of(3)->is_busy = true;
    thread_of(3)->motion = MOTION_COMPUTES;
    assert_mechanism("slow", CULPRITS(3));
}

/* The parent waits for a result, and two idle workers for a task. */
static void idle_pool_add(double age_s)
{
    process_add(1, 0);
    process_add(2, 1);
    process_add(3, 1);
    resource *results = RESOURCE(RESOURCE_DATA, ABLE(1), EXPECTED(2), EXPECTED(3));
    resource *tasks = RESOURCE(RESOURCE_DATA, EXPECTED(1));
    results->age_s = tasks->age_s = age_s;
    wait_add(1, results);
    wait_add(2, tasks);
}

static void second_worker_idles(void)
{
    resource *read_lock = RESOURCE(RESOURCE_LOCK, HOLDER(2, 2));
    read_lock->is_routine = true;
    wait_add(3, read_lock);
}

Test(mechanisms, a_killed_worker_is_blamed_and_the_idle_ones_are_not)
{
    idle_pool_add(60);
    second_worker_idles();
    death_add(8, 1, "SIGKILL");
    death_add(9, 1, "");
    assert_mechanism("dead_peer", CULPRITS(8));
    cr_assert(strstr(cause_now()->advice, "memory"));
}

Test(mechanisms, a_death_is_not_blamed_while_a_live_worker_is_at_work)
{
    idle_pool_add(60);
    death_add(8, 1, "SIGKILL");
    assert_mechanism("unknown", CULPRITS(3));
}

Test(mechanisms, nor_one_from_before_the_pipe_was_made)
{
    idle_pool_add(1);
    second_worker_idles();
    death_add(8, 1, "SIGKILL");
    assert_mechanism("channel_cycle", CULPRITS(1, 2, 3));
}

Test(mechanisms, nor_a_strangers_death)
{
    idle_pool_add(60);
    second_worker_idles();
    death_add(8, 77, "SIGKILL");
    assert_mechanism("channel_cycle", CULPRITS(1, 2, 3));
}

Test(mechanisms, nor_any_while_the_program_only_sleeps_beside_an_idle_pool)
{
    process_add(1, 0);
    thread_add(5);
    process_add(2, 1);
    wait_add(5, RESOURCE(RESOURCE_DATA, EXPECTED(2)));
    wait_add(2, RESOURCE(RESOURCE_DATA, EXPECTED(1)));
    death_add(8, 1, "SIGKILL");
    assert_mechanism("unknown", CULPRITS(1));
}

Test(mechanisms, a_lock_names_its_dead_holder_even_if_nobody_saw_that_process)
{
    process_add(1, 0);
    wait_add(1, RESOURCE(RESOURCE_LOCK, ENDED(8), ABLE(1)));
    death_add(9, 1, "SIGKILL");
    assert_mechanism("dead_holder", CULPRITS(8));
}

Test(mechanisms, a_semaphore_is_blamed_on_a_failure_and_not_on_a_clean_exit)
{
    process_add(1, 0);
    wait_add(1, RESOURCE(RESOURCE_SEMAPHORE, ABLE(1)));
    death_add(9, 1, "");
    assert_mechanism("no_waker", CULPRITS(1));
    death_add(8, 1, "SIGSEGV");
    assert_mechanism("dead_holder", CULPRITS(8));
}

Test(mechanisms, all_forked_children_that_inherited_a_lock_are_blamed)
{
    process_add(1, 0);
    for (pid_t child = 2; child <= 3; child++) {
        process_add(child, 1);
        wait_add(child, RESOURCE(RESOURCE_LOCK, (party){.role = PARTY_NOT_FORKED, .pid = 1}, ABLE(child)));
    }
    exit_wait_add(1, 2);
    assert_mechanism("inherited_lock", CULPRITS(2, 3));
}

Test(mechanisms, an_inherited_descriptor_counts_only_if_no_rightful_writer_is_left)
{
    process_add(1, 0);
    process_add(2, 99);
    process_add(3, 1);
    resource *output = RESOURCE(RESOURCE_DATA, (party){.role = PARTY_INHERITOR, .pid = 2}, EXPECTED(3));
    wait_add(1, output);
    cr_assert_eq(cause_now()->mechanism, MECHANISM_UNKNOWN);
    output->parties.count = 1;
    assert_mechanism("inherited_descriptor", CULPRITS(2));
}

Test(mechanisms, a_side_thread_that_ticks_does_not_hide_a_full_pipe)
{
    process_add(1, 0);
    thread_add(5);
    process_add(2, 1);
    exit_wait_add(1, 2);
    wait_add(2, RESOURCE(RESOURCE_ROOM, EXPECTED(1)));
    assert_mechanism("channel_cycle", CULPRITS(1, 2));
    cr_assert_eq(cause_now()->certainty, CERTAINTY_LIKELY);
    cr_assert_str_eq(cause_now()->doubt.text, "thread 5 of 1 will wake from its sleep");
}

Test(mechanisms, an_idle_thread_is_an_exit_wait_only_once_the_program_is_done)
{
    process_add(1, 0);
    thread_add(5);
    wait_add(1, RESOURCE(RESOURCE_THREAD_EXIT, HOLDER(1, 5)));
    wait_add(5, RESOURCE(RESOURCE_CONDITION, ABLE(1)));
    assert_mechanism("no_waker", CULPRITS(1));
    thread_of(1)->python_stack = PYTHON("/usr/lib/python3.12/threading.py|_shutdown");
    assert_mechanism("exit_wait", CULPRITS(1));
}

Test(mechanisms, a_timed_wait_for_nobody_is_a_sleep)
{
    process_add(1, 0);
    wait_add(1, RESOURCE(RESOURCE_CONDITION, ABLE(1)))->is_timed = true;
    assert_mechanism("unknown", CULPRITS(1));
}

Test(mechanisms, a_parent_that_polls_is_taken_to_wait_for_its_children)
{
    process_add(1, 0);
    thread_of(1)->is_busy = true;
    process_add(2, 1);
    wait_add(2, RESOURCE(RESOURCE_LOCK, HOLDER(2, 2)));
    assert_mechanism("lock_cycle", CULPRITS(2));
}

Test(mechanisms, helpers_and_our_own_processes_are_never_culprits)
{
    process_add(1, 0)->name = "hangguard";
    process_add(2, 1)->name = "hg-supervisor";
    process_add(3, 2);
    seen_process *tracker = process_add(4, 3);
    vector_append(&tracker->argv, "from multiprocessing.resource_tracker import main;main(5)");
    thread_of(4)->is_busy = true;
    assert_mechanism("unknown", CULPRITS(3));
}

Test(mechanisms, a_stop_is_the_terminals_if_its_signal_or_the_process_group_says_so)
{
    seen_process *process = process_add(1, 0);
    thread_of(1)->state = thread_of(1)->first_state = STATE_STOPPED;
    assert_mechanism("stopped", CULPRITS(1));
    process->is_in_background = true;
    assert_mechanism("terminal", CULPRITS(1));
    process->stop_signal = "SIGSTOP";
    assert_mechanism("stopped", CULPRITS(1));
}

/* Ranks 10 and up, below a launcher. A call of NULL is none. */
static void ranks_add(const char *const *calls, int count)
{
    process_add(1, 0)->name = "mpirun";
    for (int rank = 0; rank < count; rank++) {
        process_add(10 + rank, 1)->rank = rank;
        thread_of(10 + rank)->native_stack = calls[rank] ? NATIVE(calls[rank]) : NULL;
    }
}

#define BARRIER "libmpi.so.40|PMPI_Barrier"

Test(mechanisms, the_rank_in_another_call_is_the_odd_one)
{
    ranks_add((const char *[]){BARRIER, "libmpi.so.40|PMPI_Bcast", BARRIER}, 3);
    assert_mechanism("rank_mismatch", CULPRITS(11));
}

Test(mechanisms, ranks_that_are_finishing_are_the_odd_ones_however_many)
{
    ranks_add((const char *[]){"libmpi.so.40|ompi_mpi_finalize", BARRIER, "libmpi.so.40|PMPI_Finalize"}, 3);
    assert_mechanism("rank_mismatch", CULPRITS(10, 12));
}

Test(mechanisms, a_rank_in_no_call_is_missing_unless_it_computes)
{
    ranks_add((const char *[]){BARRIER, NULL}, 2);
    assert_mechanism("rank_mismatch", CULPRITS(11));
    thread_of(11)->is_busy = true;
    thread_of(11)->motion = MOTION_COMPUTES;
    assert_mechanism("slow", CULPRITS(11));
}

static bool is_shown(pid_t tid)
{
    const cause *found = cause_now();
    VECTOR_FOREACH (thread, &found->threads)
        if ((*thread)->tid == tid)
            return true;
    return false;
}

Test(mechanisms, the_child_that_a_missing_rank_waits_for_is_shown)
{
    ranks_add((const char *[]){BARRIER, NULL}, 2);
    for (pid_t pid = 20; pid <= 21; pid++)
        process_add(pid, 11)->name = "loader";
    thread_of(20)->python_stack = PYTHON("/src/data.py|load");
    thread_of(21)->python_stack = PYTHON("/src/other.py|unrelated");
    wait_add(11, RESOURCE(RESOURCE_DATA, EXPECTED(20)));
    assert_mechanism("rank_mismatch", CULPRITS(11));
    cr_assert(is_shown(20) && !is_shown(21));
}

Test(mechanisms, capturing_the_output_hides_no_step_of_the_story)
{
    process_add(1, 0);
    process_add(2, 1);
    process_add(3, 2)->state = STATE_STOPPED;
    thread_of(3)->state = thread_of(3)->first_state = STATE_STOPPED;
    wait_add(1, RESOURCE(RESOURCE_DATA, EXPECTED(3), EXPECTED(2)));
    wait_add(2, RESOURCE(RESOURCE_FILE_LOCK, HOLDER(3, 0)));
    assert_mechanism("stopped", CULPRITS(3));
    cr_assert(is_shown(2));
}

Test(mechanisms, a_shell_that_reads_the_output_is_not_blamed_for_a_fifo)
{
    process_add(1, 0);
    process_add(2, 1);
    thread_of(2)->python_stack = PYTHON("/src/job.py|main");
    wait_add(1, RESOURCE(RESOURCE_DATA, EXPECTED(2)));
    wait_add(2, resource_add(RESOURCE_CONNECTION, NULL, 0));
    assert_mechanism("channel_cycle", CULPRITS(2));
}

Test(mechanisms, xargs_is_not_done_when_it_waits_at_its_exit)
{
    process_add(1, 0);
    process_add(2, 1);
    exit_wait_add(1, 2);
    wait_add(2, RESOURCE(RESOURCE_SEMAPHORE, ABLE(2)));
    thread_of(1)->native_stack = NATIVE("libc.so.6|exit", "mine|main");
    assert_mechanism("exit_wait", CULPRITS(1, 2));
    thread_of(1)->native_stack = NATIVE("libc.so.6|exit", "xargs|");
    assert_mechanism("no_waker", CULPRITS(2));
}

Test(mechanisms, an_xdist_worker_with_no_test_is_neither_blamed_nor_shown)
{
    process_add(1, 0);
    process_add(2, 1);
    thread_of(2)->python_stack =
        PYTHON("/usr/lib/python3.12/threading.py|wait", "/x/site-packages/xdist/remote.py|get");
    wait_add(2, RESOURCE(RESOURCE_SEMAPHORE, ABLE(2)));
    process_add(3, 1);
    assert_mechanism("unknown", CULPRITS(3));
    cr_assert_not(is_shown(2));
}

Test(mechanisms, the_users_line_in_a_child_comes_before_the_python_tool_that_runs_it)
{
    process_add(1, 0);
    thread_of(1)->python_stack = PYTHON("/x/lib/python3.12/site-packages/tool/run.py|main", "/x/bin/tool|<module>");
    process_add(2, 1);
    thread_of(2)->python_stack = PYTHON("/src/cell.py|<module>");
    wait_add(2, RESOURCE(RESOURCE_SEMAPHORE, ABLE(2)));
    thread_add(5)->python_stack = PYTHON("/x/lib/python3.12/site-packages/tool/beat.py|run");
    assert_mechanism("unknown", CULPRITS(2));
    cr_assert(is_shown(2) && !is_shown(5));
}

Test(mechanisms, two_ranks_in_two_calls_are_both_named)
{
    ranks_add((const char *[]){BARRIER, "libmpi.so.40|PMPI_Recv"}, 2);
    assert_mechanism("rank_mismatch", CULPRITS(10, 11));
}

Test(mechanisms, ranks_that_all_send_first_are_all_named)
{
    ranks_add((const char *[]){"libmpi.so.40|PMPI_Send", "libmpi.so.40|PMPI_Send"}, 2);
    assert_mechanism("rank_mismatch", CULPRITS(10, 11));
    cr_assert(strstr(cause_now()->advice, "send"));
}

Test(mechanisms, ranks_that_wait_for_a_dead_one_blame_that)
{
    ranks_add((const char *[]){BARRIER, BARRIER}, 2);
    death_add(12, 1, "SIGSEGV");
    assert_mechanism("dead_peer", CULPRITS(12));
}

Test(mechanisms, a_rank_whose_peers_are_elsewhere_blames_nobody)
{
    ranks_add((const char *[]){BARRIER}, 1);
    assert_mechanism("rank_mismatch", CULPRITS(0));
}

Test(mechanisms, a_parent_that_polls_a_child_with_a_full_pipe_is_in_a_cycle_with_it)
{
    process_add(1, 0);
    process_add(2, 1);
    wait_add(2, RESOURCE(RESOURCE_ROOM, EXPECTED(1)));
    assert_mechanism("channel_cycle", CULPRITS(1, 2));
    cr_assert_eq(cause_now()->certainty, CERTAINTY_LIKELY);
}

Test(mechanisms, a_writer_that_keeps_the_reading_end_waits_for_the_reader_that_died)
{
    process_add(1, 0);
    wait_add(1, RESOURCE(RESOURCE_ROOM, ABLE(1)));
    death_add(8, 1, "");
    assert_mechanism("channel_cycle", CULPRITS(1));
    death_add(9, 1, "SIGKILL");
    assert_mechanism("dead_peer", CULPRITS(9));
}

Test(mechanisms, a_lock_with_no_known_holder_is_named_before_a_thread_that_sleeps)
{
    process_add(1, 0);
    thread_add(2);
    resource *lock = RESOURCE(RESOURCE_LOCK, ABLE(1));
    lock->is_shared = false;
    wait_add(1, lock);
    assert_mechanism("held_lock", CULPRITS(1));
    cr_assert_eq(cause_now()->subject, thread_of(1));
}

Test(mechanisms, workers_that_keep_failing_are_blamed_while_a_new_one_starts)
{
    process_add(1, 0);
    process_add(20, 1);
    wait_add(1, RESOURCE(RESOURCE_CONDITION, EXPECTED(20)));
    for (pid_t pid = 10; pid < 15; pid++) {
        assert_mechanism("unknown", CULPRITS(20));
        death_add(pid, 1, "SIGSEGV")->ended_ago_s = 0.5;
    }
    assert_mechanism("dead_peer", CULPRITS(14));
}

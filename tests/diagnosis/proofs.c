/* Each way out of a wait takes the proof away, and threads that can release nothing do not. */
#include "snapshot_builder.h"

#include <string.h>

static seen_process *parent, *child;
static resource *room;
static graph_wait *writing;

/* The parent waits for a child that writes to a full pipe. */
static void cycle_add(void)
{
    snapshot_restart();
    parent = process_add(1, 0);
    child = process_add(2, 1);
    exit_wait_add(1, 2);
    room = RESOURCE(RESOURCE_ROOM, EXPECTED(1));
    writing = wait_add(2, room);
    cr_assert_eq(cause_now()->certainty, CERTAINTY_PROVEN);
}

TestSuite(proofs, .init = cycle_add, .fini = snapshot_restart);

static void assert_doubt(const char *part)
{
    const cause *found = cause_now();
    cr_assert_neq(found->certainty, CERTAINTY_PROVEN);
    cr_assert(strstr(inquiry_now()->proof.doubt.text, part), "%s", inquiry_now()->proof.doubt.text);
}

Test(proofs, a_timeout_is_a_way_out)
{
    writing->is_timed = true;
    assert_doubt("2 waits with a timeout");
}

Test(proofs, so_is_a_thread_that_moved)
{
    writing->is_still = false;
    assert_doubt("2 ran");
}

Test(proofs, so_is_an_alarm)
{
    parent->timer = "an alarm";
    assert_doubt("timer");
}

Test(proofs, so_is_a_party_outside_the_tree)
{
    vector_append(&room->parties, ABLE(77));
    assert_doubt("outside the tree");
}

Test(proofs, so_is_a_name_by_which_anyone_can_open_it)
{
    room->way_out = "it has a name";
    assert_doubt("it has a name");
}

Test(proofs, so_is_a_thread_that_could_not_be_seen)
{
    child->has_all_threads = false;
    assert_doubt("could not be");
}

Test(proofs, so_is_any_process_that_could_not_be_read)
{
    process_add(3, 1)->has_all_threads = false;
    assert_doubt("3 could not be read");
}

Test(proofs, so_is_a_sibling_that_may_kill_the_child)
{
    process_add(3, 1);
    assert_doubt("3 may go on");
}

Test(proofs, so_is_a_guard_inside_the_tree)
{
    process_add(3, 1)->name = "hg-supervisor";
    assert_doubt("a guard inside");
}

Test(proofs, so_is_a_stop)
{
    thread_of(2)->state = STATE_STOPPED;
    assert_doubt("continued");
}

Test(proofs, so_is_a_library_with_threads_of_its_own)
{
    thread_of(2)->native_stack = NATIVE("libc.so.6|write", "libnccl.so.2|ncclSend");
    assert_doubt("inside a library");
}

Test(proofs, so_is_a_wait_for_the_threads_of_openblas)
{
    thread_of(2)->native_stack = NATIVE("libc.so.6|pthread_cond_wait", "libopenblas.so.0|exec_blas");
    assert_doubt("inside a library");
}

Test(proofs, an_idle_xdist_worker_waits_for_its_receiver_but_a_test_in_one_does_not)
{
    thread_of(2)->python_stack =
        PYTHON("/usr/lib/python3.12/threading.py|wait", "/x/site-packages/xdist/remote.py|get");
    assert_doubt("inside a library");
    thread_of(2)->python_stack = PYTHON("/usr/lib/python3.12/threading.py|wait",
                                        "/x/site-packages/execnet/gateway_base.py|integrate_as_primary_thread");
    assert_doubt("inside a library");
    thread_of(2)->python_stack = PYTHON("/usr/lib/python3.12/threading.py|wait", "/x/test_a.py|test_a",
                                        "/x/site-packages/xdist/remote.py|run_one_test");
    cr_assert_eq(cause_now()->certainty, CERTAINTY_PROVEN);
}

Test(proofs, our_own_thread_and_a_librarys_service_hide_nothing)
{
    thread_add(5)->name = "hg-timer";
    thread_add(6)->name = "pt_nccl_watchdg";
    thread_add(7)->python_stack = PYTHON("/x/site-packages/execnet/gateway_base.py|_thread_receiver");
    cr_assert_eq(cause_now()->certainty, CERTAINTY_PROVEN);
}

Test(proofs, the_drivers_thread_may_run_a_callback_until_the_gpu_is_known_to_be_idle)
{
    thread_add(5)->name = "cuda-EvtHandlr";
    assert_doubt("thread 5 of 2");
    child->gpu.state = GPU_IDLE;
    cr_assert_eq(cause_now()->certainty, CERTAINTY_PROVEN);
}

Test(proofs, a_cycle_of_owned_locks_is_proven_while_other_threads_tick)
{
    snapshot_restart();
    process_add(1, 0);
    thread_add(5);
    thread_add(6);
    wait_add(1, RESOURCE(RESOURCE_THREAD_EXIT, HOLDER(1, 5)));
    resource *lock = RESOURCE(RESOURCE_LOCK, HOLDER(1, 1));
    wait_add(5, lock);
    cr_assert_eq(cause_now()->certainty, CERTAINTY_PROVEN);
    lock->parties.items[0].is_sure = false;
    assert_doubt("thread 6 of 1");
}

Test(proofs, but_not_while_one_of_them_could_break_it)
{
    snapshot_restart();
    process_add(1, 0);
    thread_add(5)->may_interrupt = true;
    wait_add(1, RESOURCE(RESOURCE_LOCK, HOLDER(1, 1)));
    assert_doubt("by force");
}

Test(proofs, a_script_around_such_a_cycle_changes_neither_answer)
{
    snapshot_restart();
    seen_process *script = process_add(1, 0);
    process_add(2, 1);
    seen_thread *ticker = thread_add(5);
    exit_wait_add(1, 2);
    wait_add(2, RESOURCE(RESOURCE_LOCK, HOLDER(2, 2)));
    assert_doubt("thread 5 of 2");
    script->is_wrapper = true;
    cr_assert_eq(cause_now()->certainty, CERTAINTY_PROVEN);
    ticker->may_interrupt = true;
    assert_doubt("by force");
    ticker->may_interrupt = false;
    script->timer = "an alarm";
    assert_doubt("a timer");
}

Test(proofs, the_state_changes_exactly_when_a_stuck_thread_has_moved)
{
    hash before = inquiry_now()->proof.state;
    cause_now();
    cr_assert_eq(inquiry_now()->proof.state, before);
    writing->progress++;
    cause_now();
    cr_assert_neq(inquiry_now()->proof.state, before);
}

"""early_end.py [CHECK]...: --deadlock end and --stall, on jobs that use the GPU. The GPU must be otherwise idle."""

import sys

import hangs
from runs import JOB, SHORT, TORCHRUN, check, guard, hang_of, main, run

STALL = "--timeout=35 --deadlock=end --stall=2"


def expect_proven(job: str, mechanism: str, culprit: str, *words: str) -> None:
    hang = hang_of("--timeout=20 --deadlock=end", job).expect(mechanism, [culprit], *words)
    assert (hang["cause"]["certainty"], hang["trigger"]) == ("proven", "deadlock"), hang["cause"]


def expect_stalled(mechanism: str, culprit: str, *job: str) -> None:
    done = run(*guard(*STALL.split()), *job)
    assert (done.status, done.expect(mechanism, [culprit])["trigger"]) == (124, "stall")


def expect_finished(flags: str, *job: str) -> None:
    done = run(*guard(*flags.split()), *job)
    assert done.status == 0 and "hangguard:" not in done.output, done.status


def expect_unproven(job: str) -> None:
    hang = hang_of(SHORT + " --deadlock=end", job).hangs[0]
    assert hang["cause"]["certainty"] != "proven" and hang["trigger"] == "limit", hang["cause"]


@check("no kernel")
def a_callback_that_waits_for_the_gil_is_proven() -> None:
    expect_proven("callback_wants_gil", "lock_cycle", "waiter", "the GIL", "host callback", "cuCtxSynchronize")


@check("no kernel")
def a_callback_that_waits_for_a_lock_is_proven() -> None:
    expect_proven("callback_wants_lock", "lock_cycle", "waiter", "host callback")


@check("no kernel")
def a_cycle_of_a_mutex_and_the_gil_is_proven() -> None:
    expect_proven("mutex_and_gil", "lock_cycle", "waiter", "the GIL", "mutex")


@check("no kernel")
def a_dead_importer_is_proven() -> None:
    expect_proven("importer_dies", "dead_peer", "importer", "SIGKILL")


@check("no kernel")
def a_callback_that_sleeps_is_not_proven() -> None:
    expect_unproven("healthy_callback_sleeps")


@check()
def a_wait_for_a_callback_behind_a_kernel_is_not_proven() -> None:
    expect_unproven("healthy_callback_behind_kernel")


@check()
def a_callback_that_waits_until_a_kernel_frees_the_gil_is_not_proven() -> None:
    expect_unproven("healthy_gil_held_for_a_kernel")


@check("torch alone")
def a_backward_pass_that_waits_in_the_thread_of_autograd_finishes() -> None:
    expect_finished("--timeout=35 --deadlock=end", *JOB, "healthy_backward")


@check("torch alone")
def polling_beside_the_threads_of_torch_is_a_stall() -> None:
    assert hang_of(STALL, "poll_beside_torch").hangs[0]["trigger"] == "stall"


@check()
def a_kernel_that_spins_is_a_stall() -> None:
    expect_stalled("gpu_kernel", "spinner", *JOB, "spin")


@check()
def a_wait_for_a_dead_recorder_is_a_stall() -> None:
    expect_stalled("gpu_event", "spinner", *JOB, "events", "0", "kill")


@check()
def ranks_that_mostly_sleep_between_collectives_finish() -> None:
    expect_finished(STALL, *TORCHRUN, hangs.__file__, "rank", "slow")


@check()
def a_rank_that_polls_under_torchrun_is_a_stall() -> None:
    expect_stalled("rank_mismatch", "rank1", *TORCHRUN, hangs.__file__, "rank", "polls")


@check()
def one_long_wait_for_many_kernels_finishes() -> None:
    expect_finished(STALL, *JOB, "healthy_queue")


@check()
def training_with_loader_processes_finishes() -> None:
    expect_finished(STALL, *JOB, "healthy_training")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

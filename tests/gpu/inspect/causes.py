"""causes.py [CHECK]...: what hangguard says of hangs on the GPU. The GPU must be otherwise idle."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import hangs
from checks import only
from runs import JOB, LONG, SHORT, TORCHRUN, check, guard, hang_of, main, run

MAX_EVIDENCE_S = 0.5


@check()
def a_dead_recorder_is_named() -> None:
    hang_of(SHORT, "events", "0", "kill").expect("gpu_event", ["spinner"], "SIGKILL")


@check()
def a_kernel_that_spins_is_told_in_time_and_a_retry_names_it() -> None:
    done = hang_of("--timeout=3 --retries=1", "spin", "40")
    hang = done.expect("gpu_kernel", ["spinner"], "--gpu-dump on", "demo::poll(int*)", f"poll.cu:{hangs.POLL_LINE}")
    kernel = only(hang["processes"][0]["kernels"])
    assert 0 < kernel["resident_blocks"] < kernel["grid"][0], kernel
    assert f"{kernel['resident_blocks']} of its {kernel['grid'][0]} blocks" in done.output
    assert done.hangs[0]["processes"][0]["gpu"]["activity"] == "spinning"
    assert done.hangs[0]["evidence"]["wall_s"] < MAX_EVIDENCE_S


@check()
def events_are_followed_to_the_kernel_at_their_end() -> None:
    done = hang_of(SHORT + " --gpu-dump=on", "events", "1")
    done.expect("gpu_kernel", ["spinner"], "demo::poll", f"event of {done.pid('relay')}")


@check()
def kernels_that_finish_are_slow() -> None:
    for seconds_each in "0.01", "0.7":
        assert hang_of("--timeout=3", "healthy_kernels", seconds_each).hangs[0]["cause"]["mechanism"] == "slow"


@check("many kernels")
def a_free_only_waits_behind_a_kernel() -> None:
    hang_of(SHORT, "behind", "free").expect("gpu_kernel", ["spinner"], "cuMemFree", "only waits behind")


@check("many kernels")
def a_module_load_only_waits_behind_a_kernel() -> None:
    hang_of(SHORT, "behind", "load").expect("gpu_kernel", ["spinner"], "cuModule", "only waits behind")


@check("many kernels")
def both_of_two_that_spin_on_each_other_are_named() -> None:
    hang_of(SHORT, "each_others_flags").expect("gpu_kernel", ["parent", "child"])


@check()
def inspect_names_the_kernel_and_leaves_it_running() -> None:
    if not shutil.which("cuda-gdb"):
        print("skipped: there is no cuda-gdb")
        return
    with subprocess.Popen([*JOB, "spin"], stdout=subprocess.PIPE) as job:
        try:
            assert job.stdout and job.stdout.readline()
            assert "demo::poll" in run("hangguard", "inspect", "--kernels", str(job.pid)).output
            assert job.poll() is None
        finally:
            job.kill()


@check()
def the_plugin_names_the_kernels_of_a_child_and_of_pytest_itself() -> None:
    flags = "--hangguard --hangguard-gpu-dump=on --hangguard-timeout=3 --hangguard-outer-guard=5 -p no:cacheprovider"
    suite = str(Path(__file__).with_name("spinning_tests.py"))
    done = run(sys.executable, "-m", "pytest", *flags.split(), "--hangguard-report=REPORTS/all.jsonl", suite)
    for hang in done.hangs[0], done.hangs[-1]:
        assert hang["cause"]["mechanism"] == "gpu_kernel" and "demo::poll" in hang["cause"]["text"], hang["cause"]
    assert done.status == 124 and done.hangs[-1]["layer"] == "outer"
    assert not list(Path(tempfile.gettempdir()).glob("hangguard-gpu-*"))


def place_of_rank_1() -> str:
    lines = Path(hangs.__file__).read_text().splitlines()
    return f"hangs.py:{next(number for number, line in enumerate(lines, 1) if 'where rank 1 is' in line)}"


# It also reads NCCL's kernels from the disk, which the limits of the next checks have no time for.
@check()
def a_healthy_job_under_torchrun_passes_when_it_is_armed() -> None:
    done = run(*guard("--timeout=100", "--deadlock=end", "--gpu-dump=on"), *TORCHRUN, hangs.__file__, "rank", "none")
    assert done.status == 0 and not done.hangs and "coredump" not in done.output


@check()
def one_guard_around_torchrun_names_the_rank_that_is_elsewhere() -> None:
    done = run(*guard(LONG), *TORCHRUN, hangs.__file__, "rank", "elsewhere")
    hang = done.expect("rank_mismatch", ["rank1"], "rank 1", "AllReduce", place_of_rank_1())
    assert done.status == 124 and hang["evidence"]["wall_s"] < MAX_EVIDENCE_S, hang["evidence"]


# Both jobs have their listeners on one port.
@check("two jobs")
def a_guard_for_each_rank_of_torchrun_names_it_too() -> None:
    done = run(*TORCHRUN, "--no-python", *guard(LONG, "--gpu-dump=on"), *JOB, "rank", "elsewhere")
    assert done.status != 0 and len(done.hangs) == 2
    for hang in done.hangs:
        done.expect("rank_mismatch", ["rank1"], "AllReduce", "ncclDevKernel", place_of_rank_1(), hang=hang)


@check("two jobs")
def equal_counts_with_one_rank_still_in_its_kernel_are_a_mismatch() -> None:
    done = run(*guard(LONG), *TORCHRUN, hangs.__file__, "rank", "sizes")
    cause = done.hangs[0]["cause"]
    assert cause["mechanism"] == "rank_mismatch" and "sizes" in cause["advice"], cause
    assert set(cause["culprits"]) <= {done.pid("rank0"), done.pid("rank1")}


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

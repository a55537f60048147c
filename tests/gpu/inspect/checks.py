"""Runs hangguard on the jobs of jobs.py. nvidia-smi is the witness for memory, so the GPU must be otherwise idle."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

JOB = [sys.executable, str(Path(__file__).with_name("jobs.py"))]
GIB = 1 << 30
Fields = dict[str, Any]


def hangguard(*arguments: str, status: int = 0) -> str:
    done = subprocess.run(["hangguard", *arguments], stdout=subprocess.PIPE, text=True, timeout=60, check=False)
    if "--json" not in arguments:
        print(done.stdout, end="")
    assert done.returncode == status, f"hangguard {arguments[0]} gave {done.returncode}, not {status}"
    return done.stdout


def only(objects: list[Fields], **wanted: object) -> Fields:
    matching = [each for each in objects if all(each.get(key) == value for key, value in wanted.items())]
    assert len(matching) == 1, f"{len(matching)} match {wanted} in {objects}"
    return matching[0]


def first_gpu() -> Fields:
    gpu: Fields = json.loads(hangguard("gpu", "--json"))["gpus"][0]
    return gpu


def used_mib() -> int:
    query = ["nvidia-smi", "--id", first_gpu()["uuid"], "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.check_output(query, timeout=30))


@contextmanager
def running(job: str) -> Iterator[int]:
    """Gives the pid that the job prints, and afterwards kills the job's group and waits for its memory."""
    free_before = first_gpu()["free_bytes"]
    with subprocess.Popen([*JOB, job], stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout
        try:
            yield int(process.stdout.readline())
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    hangguard("gpu", "--wait-free", str(free_before - GIB // 8), "--timeout", "10")


def guarded(job: str, status: int) -> tuple[int, list[Fields]]:
    """The pid that the job prints, and the records."""
    with tempfile.NamedTemporaryFile() as report:
        output = hangguard("run", "--timeout=3", "--leaks=fail", "--report", report.name, *JOB, job, status=status)
        records = [json.loads(line) for line in report]
    for record in records:
        if record["event"] == "gpu":
            print({key: record[key] for key in ("device", "verdict", "holders", "wall_s")})
        if record["event"] == "hang":
            print(record["evidence"], record["fingerprint"])
    return int(output), records


def a_wait_on_a_dead_recorders_event_is_a_gpu_wait() -> None:
    fingerprints = set()
    for _ in range(2):
        waiter, records = guarded("wait_for_dead_recorder", 124)
        hang = only(records, event="hang")
        assert (hang["cause"]["kind"], hang["cause"]["pids"]) == ("gpu_wait", [waiter]), hang["cause"]
        assert "cuStreamSynchronize" in hang["cause"]["text"], hang["cause"]
        assert only(hang["processes"], pid=waiter)["gpu_bytes"] > 0
        only(hang["earlier"], signal="SIGKILL")
        only(records, event="gpu", verdict="released")
        fingerprints.add(hang["fingerprint"])
    assert len(fingerprints) == 1, fingerprints


def a_killed_4_gib_job_is_waiting_and_ends_released() -> None:
    before = used_mib()
    holder, records = guarded("hold", 124)
    assert used_mib() == before
    hang = only(records, event="hang")
    assert hang["cause"]["kind"] == "waiting", hang["cause"]
    assert only(hang["processes"], pid=holder)["gpu_bytes"] >= 4 * GIB
    only(only(records, event="gpu", verdict="released", device=first_gpu()["uuid"])["holders"], pid=holder)


def a_holder_of_only_a_descriptor_is_named() -> None:
    free_before = first_gpu()["free_bytes"]
    with running("leave_descriptor") as heir:
        deadline = time.monotonic() + 10
        while not only(first_gpu()["holders"], pid=heir)["orphan"]:
            assert time.monotonic() < deadline, "the exporter did not end"
        assert used_mib() >= 4096, "this driver does not keep the memory for a descriptor"
        hangguard("gpu", "--wait-free", str(free_before - GIB), "--timeout", "1", status=122)
        gpu = first_gpu()
        only(gpu["holders"], pid=heir, name="sleep", possible=True, orphan=True)
        assert gpu["uncharged_bytes"] >= 4 * GIB, gpu


def a_leaked_descriptor_ends_released() -> None:
    before = used_mib()
    heir, records = guarded("leave_descriptor", 123)
    assert used_mib() == before
    only(only(records, event="gpu", verdict="released")["holders"], pid=heir)


def a_job_beside_a_busy_neighbour_is_not_held() -> None:
    with running("keep_busy") as neighbour:
        _, records = guarded("hold", 124)
        only(records, event="gpu", verdict="released")
        hangguard("inspect", str(neighbour))
        assert only(first_gpu()["holders"], pid=neighbour, possible=False)["bytes"] >= 4 * GIB


def doctor_finds_the_driver_nvml_and_pool_ipc() -> None:
    capabilities = json.loads(hangguard("doctor", "--json"))["capabilities"]
    for name in ("driver", "nvml", "pool-ipc"):
        print(name, only(capabilities, name=name, works=True)["detail"])


CHECKS = (
    a_wait_on_a_dead_recorders_event_is_a_gpu_wait,
    a_killed_4_gib_job_is_waiting_and_ends_released,
    a_holder_of_only_a_descriptor_is_named,
    a_leaked_descriptor_ends_released,
    a_job_beside_a_busy_neighbour_is_not_held,
    doctor_finds_the_driver_nvml_and_pool_ipc,
)


def main() -> int:
    failures = 0
    for check in CHECKS:
        try:
            check()
            print(f"ok - {check.__name__}")
        except (AssertionError, LookupError, TypeError, ValueError, OSError, subprocess.SubprocessError):
            traceback.print_exc()
            print(f"not ok - {check.__name__}")
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

"""Hangs inside real libraries. scripts/library-hangs installs those, and runs this."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HANGGUARD = Path(os.environ["BUILD"], "bin/hangguard")


@pytest.mark.parametrize(
    ("program", "mechanism", "culprit_count", "line"),
    [
        ("loky_worker_waits", "no_waker", 1, "threading.Event().wait()"),
        ("dask_nested_compute", "no_waker", 1, "dask.delayed(sum)([1, 2]).compute(pool=pool)"),
        ("loader_inherits_lock", "inherited_lock", 2, "with lock:"),
        ("loader_worker_waits", "no_waker", 1, "threading.Event().wait()"),
    ],
)
def test_the_message_has_the_mechanism_and_the_users_line(tmp_path, program, mechanism, culprit_count, line):
    report = tmp_path / "report.jsonl"
    job = [sys.executable, "-B", Path(__file__).with_name(f"{program}.py")]
    options = ["--timeout", "20s", "--deadlock", "end", "--report", report]
    run = subprocess.run([HANGGUARD, "run", *options, "--", *job], stderr=subprocess.PIPE, text=True)
    print(run.stderr)
    assert run.returncode == 124
    (hang,) = (each for each in map(json.loads, report.read_text().splitlines()) if each["event"] == "hang")
    assert hang["cause"]["mechanism"] == mechanism
    assert len(hang["cause"]["culprits"]) == culprit_count
    assert line in run.stderr
    assert len(run.stderr.splitlines()) <= 30


def torchrun_with_stall(batch_s):
    torchrun = [Path(sys.executable).with_name("torchrun"), "--standalone", "--nproc-per-node=2"]
    job = [*torchrun, Path(__file__).with_name("ranks_load_data.py"), batch_s]
    run = subprocess.run([HANGGUARD, "run", "--timeout=60s", "--stall=2s", *job], stderr=subprocess.PIPE, text=True)
    print(run.stderr)
    return run


def test_a_stuck_loader_under_torchrun_is_a_stall_and_its_line_is_shown():
    run = torchrun_with_stall("1000")
    assert run.returncode == 124
    assert "is stalled" in run.stderr
    assert "likely cause: rank 1" in run.stderr
    assert "in load " in run.stderr


def test_a_slow_loader_is_not():
    assert torchrun_with_stall("0.4").returncode == 0

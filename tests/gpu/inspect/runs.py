"""Runs hangguard on the jobs of hangs.py, for checks that go in groups."""

import json
import re
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import hangs
from checks import Fields

JOB = [sys.executable, hangs.__file__]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
# Each is time enough for a job to get stuck: one that loads only the driver, and one that loads PyTorch.
SHORT, LONG = "--timeout=5", "--timeout=22"

Check = Callable[[], None]
# The checks of one group run side by side.
GROUPS: dict[str, list[Check]] = {}


def check(group: str = "") -> Callable[[Check], Check]:
    def register(function: Check) -> Check:
        GROUPS.setdefault(group or function.__name__, []).append(function)
        return function

    return register


@dataclass
class Run:
    status: int
    output: str
    hangs: list[Fields]

    def pid(self, role: str) -> int:
        return int(re.findall(rf"\b{role}=(\d+)", self.output)[-1])

    def expect(self, mechanism: str, culprits: list[str], *words: str, hang: Fields | None = None) -> Fields:
        hang = hang or self.hangs[-1]
        cause = hang["cause"]
        assert (cause["mechanism"], set(cause["culprits"])) == (mechanism, set(map(self.pid, culprits))), cause
        for word in words:
            assert word in self.output, f"the message lacks {word!r}"
        return hang


def run(*command: str) -> Run:
    """In `command`, REPORTS stands for a folder for reports."""
    with tempfile.TemporaryDirectory() as folder:
        argv = [word.replace("REPORTS", folder) for word in command]
        done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=120, check=False)
        lines = [line for report in sorted(Path(folder).iterdir()) for line in report.read_bytes().splitlines()]
    found = [record for record in map(json.loads, lines) if record["event"] == "hang"]
    output = done.stdout.decode(errors="replace")
    print(f"$ {' '.join(command)}\n{output}  evidence took {[hang['evidence']['wall_s'] for hang in found]} s")
    return Run(done.returncode, output, found)


def guard(*flags: str) -> list[str]:
    return ["hangguard", "run", "--report=REPORTS/%r.jsonl", *flags]


def hang_of(limit: str, *job: str) -> Run:
    done = run(*guard(*limit.split()), *JOB, *job)
    assert done.status == 124, done.status
    return done


def passes(function: Check) -> bool:
    try:
        function()
    except (AssertionError, LookupError, TypeError, ValueError, OSError, subprocess.SubprocessError):
        print(f"{traceback.format_exc()}not ok - {function.__name__}")
        return False
    print(f"ok - {function.__name__}")
    return True


def main(wanted: list[str]) -> int:
    results: list[bool] = []
    for group in GROUPS.values():
        with ThreadPoolExecutor(len(group)) as pool:
            results += pool.map(passes, [each for each in group if not wanted or each.__name__ in wanted])
    return 0 if results and all(results) else 1

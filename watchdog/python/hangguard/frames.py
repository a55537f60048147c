"""What the Python stacks tell: where each thread is, and whether pytest is inside a step of a test."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from collections.abc import Iterator
from types import FrameType

import pytest

# Each set-up, call, teardown and collection runs below this function, which makes a report of any exception.
_STEP_CODE = pytest.CallInfo.from_call.__code__
_OUR_FOLDER = os.path.dirname(__file__) + os.sep
_RUNNER_PACKAGES = ("_pytest", "pluggy")
_MAX_FRAMES = 30


def _outward(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def step_depth(frame: FrameType | None) -> int:
    return sum(each.f_code is _STEP_CODE for each in _outward(frame))


def is_ours(frame: FrameType | None) -> bool:
    """Whether the plugin's own bookkeeping is running, which an exception would leave half done."""
    return any(each.f_code.co_filename.startswith(_OUR_FOLDER) for each in _outward(frame))


def runs_as_a_command() -> bool:
    """False under pytest.main(), whose caller may have work of its own to do afterwards."""
    for frame in _outward(sys._getframe()):
        if _package(frame) not in (*_RUNNER_PACKAGES, "hangguard"):
            break
        if frame.f_code.co_name in ("console_main", "_console_main"):
            return True
    return False


def _describe(innermost: FrameType) -> str:
    """Only the suite's part of the stack, without the frames by which pytest got there."""
    frames: list[tuple[FrameType, int]] = []
    for frame in _outward(innermost):
        if frames and _package(frame) in _RUNNER_PACKAGES:
            break
        frames.append((frame, frame.f_lineno or 0))
    return "".join(traceback.StackSummary.extract(reversed(frames[:_MAX_FRAMES])).format())


def describe_other_threads() -> str:
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    stacks = sys._current_frames()
    del stacks[threading.get_ident()]
    main_first = sorted(stacks, key=lambda ident: ident != threading.main_thread().ident)
    return "".join(f"{names.get(ident, ident)}:\n{_describe(stacks[ident])}" for ident in main_first)

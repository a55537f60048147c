"""Raises the interrupt so that it reaches the test. An event loop would log it and go on, or be left broken."""

from __future__ import annotations

import contextlib
import itertools
import sys
from types import FrameType
from typing import Any

import pytest

from hangguard import frames


class Interrupted(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """Raised in a test whose time is up. `except Exception` does not catch it."""


class LoopInterrupted(Interrupted, SystemExit):
    """asyncio lets only SystemExit and KeyboardInterrupt out of a task or a callback."""


def _waiting_greenlet(running: FrameType | None) -> Any:
    """The greenlet in which pytest runs the test, if another one is running now, such as gevent's hub; else None."""
    module = sys.modules.get("greenlet")
    greenlet = module.getcurrent().parent if module and not frames.step_depth(running) else None
    while greenlet is not None and not frames.step_depth(greenlet.gr_frame):
        greenlet = greenlet.parent
    return greenlet


def pytests_frame(running: FrameType | None) -> FrameType | None:
    """The innermost frame of the stack on which pytest is."""
    greenlet = _waiting_greenlet(running)
    frame: FrameType | None = running if greenlet is None else greenlet.gr_frame
    return frame


def _cancel_trio(running: FrameType | None) -> bool:
    """An exception inside Trio's loop would abandon all tasks, whose clean-up would then run in a later test."""
    if not any(frames.package(frame) == "trio" for frame in frames.outward(running)):
        return False
    lowlevel = sys.modules["trio"].lowlevel
    try:
        scope = lowlevel.current_root_task().child_nurseries[-1].cancel_scope  # of the main task
        lowlevel.current_trio_token().run_sync_soon(scope.cancel)
    except (RuntimeError, AttributeError, IndexError):  # it is starting or ending
        return False
    return bool(lowlevel.currently_ki_protected()) or frames.package(running) == "trio"


def _leave_trio(running: FrameType | None, message: str) -> None:
    """For tasks that cannot be cancelled. Trio's loop is a generator, and no new run can start until it has ended."""
    for frame in frames.outward(running):
        if frame.f_code.co_name == "run" and frames.package(frame) == "trio":
            with contextlib.suppress(Exception):  # Trio turns it into an error of its own
                frame.f_locals["gen"].throw(Interrupted(message))


def _leave_asyncio(running: FrameType | None, message: str) -> None:
    __tracebackhide__ = True
    events = sys.modules.get("asyncio.events")
    if not events or not events._get_running_loop():
        return
    # A loop that tests share would otherwise go on with this test's task during the next one.
    for frame in frames.outward(running):
        if frame.f_code.co_name == "run_until_complete" and frames.package(frame) == "asyncio":
            frame.f_locals["future"].cancel()
    raise LoopInterrupted(message)


def _leave_asyncio_soon(running: FrameType | None, message: str) -> bool:
    """An exception in the loop's own code could lose the callback that it is about to run, and strand a task."""
    own = itertools.takewhile(lambda frame: frames.package(frame) == "asyncio", frames.outward(running))
    run = next((frame for frame in own if frame.f_code.co_name == "run_forever"), None)
    if run is None:
        return False

    def leave() -> None:
        __tracebackhide__ = True
        if run in frames.outward(sys._getframe()):  # or this run has ended by itself, and the loop serves another test
            _leave_asyncio(sys._getframe(), message)

    run.f_locals["self"].call_soon_threadsafe(leave)
    return True


def interrupt(running: FrameType | None, message: str, *, is_first: bool) -> None:
    """Call it in a signal handler, with that handler's frame."""
    __tracebackhide__ = True
    greenlet = _waiting_greenlet(running)
    if greenlet is not None:
        greenlet.throw(Interrupted(message))
    elif not (is_first and (_cancel_trio(running) or _leave_asyncio_soon(running, message))):
        _leave_trio(running, message)
        _leave_asyncio(running, message)
        raise Interrupted(message)

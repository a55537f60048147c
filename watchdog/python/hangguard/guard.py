"""The hooks of the process that runs the tests: which clock runs when, who owns what, and which reports fail."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Sequence
from typing import Any

import pytest

from hangguard.event_loops import Interrupted
from hangguard.fixtures import Fixture, Fixtures, fail_users
from hangguard.gpu_dump import Arming
from hangguard.hook_wrappers import NewStyle, OldStyle, outermost
from hangguard.junit import JUnitCopy
from hangguard.settings import NO_LIMIT, Rules, Settings, longest
from hangguard.test_timer import CLOCK_IS_NEVER_SLOW, Clock, Leaks
from hangguard.watch import EVERYONE, Watch

# A test's outcome is the gravest of its steps'.
_OUTCOMES = ("passed", "skipped", "failed", "timed_out")


@dataclasses.dataclass
class Attempt:
    item: pytest.Item
    rules: Rules
    owner: int
    pid: int
    marker_error: str | None
    outcome: str = "passed"
    runs_here: bool = False  # and not in a forked copy, as under pytest-forked
    has_forked_reports: bool = False
    arming: Arming | None = None  # of a rerun
    finished_fixtures: list[int] = dataclasses.field(default_factory=list)

    def note(self, outcome: str) -> None:
        if outcome != self.outcome and outcome in _OUTCOMES:
            self.outcome = max(self.outcome, outcome, key=_OUTCOMES.index)

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("failed", "timed_out")


def _failure(text: str) -> pytest.ExceptionInfo[BaseException]:
    try:
        pytest.fail(text.rstrip("\n"), pytrace=False)
    except pytest.fail.Exception as error:
        error.__suppress_context__ = True
        return pytest.ExceptionInfo.from_current()


def _fail_report(report: Any, node: Any, text: str) -> None:
    report.outcome = "failed"
    report.longrepr = node.repr_failure(_failure(text))
    vars(report).pop("wasxfail", None)  # a hang is never an expected failure
    # On CI, pytest's short summary repeats the whole of this.
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        crash.message = crash.message.partition("\n")[0]


class Guard:
    def __init__(self, settings: Settings, watch: Watch, junit: JUnitCopy | None, *, is_worker: bool) -> None:
        self._settings = settings
        self._watch = watch
        self._junit = junit
        self._fixtures = Fixtures(watch)
        self._records = bool(settings.report or os.environ.get("HANGGUARD_REPORT_DIR"))
        self._attempt: Attempt | None = None
        self._attempts_made = 0
        self._session_owner = watch.new_owner("a hook outside the tests")
        # A worker of pytest-xdist waits for the others for as long as they take.
        limit, flags = (NO_LIMIT, CLOCK_IS_NEVER_SLOW) if is_worker else (settings.hook_limit, 0)
        self._clock = self._idle_clock = watch.clock("between tests", limit, flags)
        self.stray_hangs: list[str] = []  # which are no test's failure
        self.leaks: list[Sequence[str]] = []  # each is a test and a description
        watch.before_kill = self._before_kill
        self._rest()

    def _start_clock(self, clock: Clock) -> None:
        self._clock = clock
        self._watch.timer.start_clock(clock)

    def _rest(self) -> None:
        self._watch.test_owner = EVERYONE
        self._enter(self._session_owner, self._idle_clock)

    def _enter(self, owner: int, clock: Clock | None) -> tuple[int, Clock | None]:
        """Returns the arguments that undo it. A clock that is resumed starts anew."""
        before = self._watch.owner, self._clock if clock else None
        if clock:
            self._clock = clock
        self._watch.switch(owner, clock)
        return before

    def _before_kill(self) -> None:
        if self._attempt:
            self._fixtures.look_before_kill(self._attempt.item)
            self._watch.threads.interrupt(self._attempt.owner, str(self._attempt.item.path))

    def _take_stray_hang(self) -> None:
        if self._watch.has_hang:
            self.stray_hangs.append(self._watch.take_hang())

    def take_last_hang(self) -> None:
        """One at the end of the session, after which no test comes to find it."""
        self._watch.switch(self._session_owner)
        self._take_stray_hang()

    def mark_shown(self) -> None:
        self._watch.timer.mark_shown()

    def collect_kept_leaks(self) -> None:
        until = "" if self._settings.observe else " until the run ends"
        for line in self._watch.timer.take_kept().split("\n")[:-1]:
            test, _, command = line.partition("\t")
            self.leaks.append((test, f"{command}, left running{until}"))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> OldStyle:
        name = f"{collector.nodeid}::collection"
        before = self._enter(self._watch.new_owner(name), self._watch.clock(name, self._settings.shared_limit))
        self._take_stray_hang()
        outcome = yield
        owner = self._watch.owner
        self._watch.switch(owner)
        hang = self._watch.take_hang() if self._watch.has_hang and not outcome.excinfo else None
        self._enter(*before)
        if hang:
            report = outcome.get_result()
            report.hangguard_hang = hang
            if not self._settings.observe:
                report.result = []
                _fail_report(report, collector, hang)
                self._watch.sweep(owner, Leaks.CANCEL)

    def pytest_collection_finish(self) -> None:
        if self._junit:
            self._junit.catch_up(self._watch.timer)

    def _begin_attempt(self, item: pytest.Item) -> Attempt:
        watch = self._watch
        if self._fixtures.damaged:
            self._fixtures.tear_down_damaged()
        try:
            rules, marker_error = self._settings.rules_for(item), None
        except ValueError as error:
            rules, marker_error = self._settings.rules, f"bad hangguard marker: {error}"
        self._attempts_made += 1
        owner = watch.test_owner = watch.new_owner(item.nodeid, is_guarded=rules.is_guarded)
        attempt = self._attempt = Attempt(item, rules, owner, os.getpid(), marker_error)
        if self._records:
            watch.timer.begin_attempt(item.nodeid, self._attempts_made, rules.limit.seconds)
        self._enter(owner, self._test_clock(attempt, is_body=False))
        if self._attempts_made > 1:
            attempt.arming = Arming(watch.timer)
        self._take_stray_hang()
        return attempt

    def _test_clock(self, attempt: Attempt, *, is_body: bool) -> Clock:
        limit = attempt.rules.limit
        if not is_body and not limit.covers_fixtures:
            limit = longest(limit, self._settings.hook_limit)
        return self._watch.clock(attempt.item.nodeid, limit, rules=attempt.rules)

    def _end_attempt(self, attempt: Attempt) -> None:
        if self._records:
            self._watch.timer.end_attempt(attempt.outcome)
        if self._fixtures.suspects and attempt.outcome == "passed":
            self._fixtures.clear_suspects(attempt.item)
        if attempt.arming:
            attempt.arming.undo()
        self._attempt = None
        self._rest()

    @outermost
    def pytest_runtest_protocol(self, item: pytest.Item) -> NewStyle:
        self._attempts_made = 0
        self._begin_attempt(item)
        try:
            return (yield)
        finally:
            if self._attempt:  # after Ctrl-C, and if the test ran in a forked copy
                if not self._attempt.has_forked_reports:
                    self._attempt.outcome = "timed_out" if self._watch.has_hang else "unknown"
                self._end_attempt(self._attempt)
            if self._junit:
                self._junit.catch_up(self._watch.timer)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        attempt = self._attempt or self._begin_attempt(item)  # a rerun
        if attempt.pid != os.getpid():
            self._watch.timer.share_clock()
        if attempt.marker_error:
            pytest.fail(attempt.marker_error, pytrace=False)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool | None:
        """Its timer would fire just before ours, with no evidence, and its thread method would end the run."""
        return None if self._settings.observe or (self._attempt and not self._attempt.rules.is_guarded) else True

    # In the old style, which keeps this frame out of the traceback of a fixture's error.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> OldStyle:
        if getattr(fixturedef.func, "__name__", "") == "get_direct_param_fixture_func":  # only a parameter's value
            yield
            return
        watch = self._watch
        is_wide = fixturedef.scope != "function"
        name = f"the fixture {fixturedef.argname!r}"
        owner = watch.new_owner(name, is_guarded=is_wide or not self._attempt or self._attempt.rules.is_guarded)
        fixture = self._fixtures.live[owner] = Fixture(fixturedef, request, owner, is_wide)
        entered: list[tuple[int, Clock | None]] = []

        def enter() -> None:
            entered.append(self._enter(owner, self._wide_fixture_clock() if is_wide else None))

        def leave_teardown() -> None:
            self._enter(*entered.pop())
            self._fixtures.forget(fixture)
            if self._attempt and watch.has_processes(owner):
                self._attempt.finished_fixtures.append(owner)

        # Finalizers run last to first, so these two enclose the fixture's own.
        fixturedef.addfinalizer(leave_teardown)
        enter()
        had_hang = watch.has_hang
        outcome = yield
        self._enter(*entered.pop())
        fixturedef.addfinalizer(enter)
        # The kill may have ended its wait, and let it return as if all were well.
        if is_wide and watch.has_hang and not (had_hang or outcome.excinfo or self._settings.observe):
            fail_users(fixture, f"hangguard: {name} ran out of time in its set-up, and its processes were ended")

    def _wide_fixture_clock(self) -> Clock:
        if not self._attempt:
            name = "the teardown of a damaged fixture" if self._fixtures.is_tearing_down else "the last teardown"
            return self._watch.clock(name, self._settings.shared_limit)
        limit = longest(self._settings.shared_limit, self._attempt.rules.limit)
        return self._watch.clock(self._attempt.item.nodeid, limit, rules=self._attempt.rules)

    @outermost
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> NewStyle:
        attempt = self._attempt or self._begin_attempt(item)
        attempt.runs_here = True
        watch = self._watch
        watch.switch(attempt.owner)
        has_work = watch.has_hang or watch.has_processes(attempt.owner) or attempt.finished_fixtures
        # A subtest is reported in the middle of its test.
        if (has_work or attempt.outcome == "timed_out") and not watch.is_inside_a_step(sys._getframe()):
            hang = watch.take_hang() if watch.has_hang else None
            was_interrupted = not call.excinfo or call.excinfo.errisinstance(Interrupted)
            if hang and not self._settings.observe and not call.excinfo:
                call.excinfo = _failure(hang)  # for the plugins that look at the call
            report = yield
            self._judge(attempt, report, hang, has_own_error=not was_interrupted)
        else:
            report = yield
            attempt.note(report.outcome)
        if call.when == "teardown":
            self._end_attempt(attempt)
        elif not attempt.rules.limit.covers_fixtures and not watch.is_inside_a_step(sys._getframe()):
            self._start_clock(self._test_clock(attempt, is_body=call.when == "setup"))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        """The reports of a test that ran in a forked copy come here first, once that copy has ended."""
        attempt = self._attempt
        if not attempt or attempt.runs_here or (report.when == "setup" and report.passed):
            return
        attempt.has_forked_reports = True
        self._watch.switch(attempt.owner)
        hang = self._watch.take_hang() if self._watch.has_hang else None
        if hang and not self._settings.observe and report.when not in ("setup", "teardown"):
            report.when = "call"  # a crash has none
        self._judge(attempt, report, hang, has_own_error=not hang)

    def _judge(self, attempt: Attempt, report: Any, hang: str | None, *, has_own_error: bool) -> None:
        """The report of a step in which there was a hang, or after which processes may live."""
        watch, observes = self._watch, self._settings.observe
        hung = bool(hang) and not observes
        attempt.note("timed_out" if hung else report.outcome)
        sweeps = self._sweeps_due(attempt, report.when)
        kills = not observes and any(leaks != Leaks.KEEP and watch.has_processes(owner) for owner, leaks in sweeps)
        if kills:
            self._fixtures.look_before_kill(attempt.item)
        results = [watch.sweep(*sweep) for sweep in sweeps]
        # A sweep says nothing if all had ended by themselves.
        has_killed = hung or (kills and any(text for _, text in results))
        notes = self._check_after_kill(attempt, hung=hung) if has_killed else ""
        self._fixtures.forget_holdings()
        if hang:
            report.hangguard_hang = hang = hang + notes
        elif notes:
            report.sections.append(("hangguard", notes))
        for line in (line for fails, text in results if not fails for line in text.split("\n")[:-1]):
            self.leaks.append((attempt.item.nodeid, line.removeprefix("hangguard: ")))
        problems = ([hang] if hang and hung else []) + [text for fails, text in results if fails]
        if problems:
            if has_own_error and report.failed:
                report.sections.append(("The test's own failure", report.longreprtext))
            attempt.note("failed")
            _fail_report(report, attempt.item, "\n".join(problems))

    def _check_after_kill(self, attempt: Attempt, *, hung: bool) -> str:
        """Deals with the test's threads and fixtures before its teardown. Returns lines about them."""
        stuck = self._watch.threads.await_interrupted()
        if hung:  # what those threads have started while they unwound
            self._watch.sweep(attempt.owner, Leaks.CANCEL)
        lines = [f"  thread {thread.name!r} could not be interrupted; nothing will wait for it\n" for thread in stuck]
        for thread in stuck:  # so that the diagnosis of a later test leaves it out
            thread.name = f"abandoned {thread.name}"
        return "".join(lines) + self._fixtures.check_after_kill(attempt.item, hung=hung, stuck=stuck)

    def _sweeps_due(self, attempt: Attempt, when: str) -> list[tuple[int, Leaks]]:
        leaks = Leaks.KILL if attempt.has_failed else attempt.rules.leaks
        # What a hung test has now was mostly started in answer to our kill, as by a pool that replaces its workers.
        leaks = Leaks.CANCEL if attempt.outcome == "timed_out" else leaks
        if when == "teardown":
            return [(owner, leaks) for owner in (attempt.owner, *attempt.finished_fixtures)]
        # What is only recorded waits until after the teardown, which may well end it.
        is_over = when == "call" or attempt.has_failed
        return [(attempt.owner, leaks)] if is_over and leaks != Leaks.KEEP else []

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> OldStyle:
        self._enter(self._session_owner, self._watch.clock("the end of the session", self._settings.hook_limit))
        yield

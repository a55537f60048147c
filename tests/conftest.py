"""Gives every pytest suite the option --tap, and its children the usual signals."""

import signal
from pathlib import Path

# A shell's background job ignores these, and so would all that the tests start. A handler is not inherited.
for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def pytest_addoption(parser):
    parser.addoption("--tap", metavar="FILE", help="write each test's result as scripts/test counts them")


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("tap"):
        return
    lines = {}
    for outcome, start in ("passed", "ok"), ("skipped", "ok"), ("failed", "not ok"), ("error", "not ok"):
        for report in terminalreporter.stats.get(outcome, []):
            why = f" # SKIP {report.longrepr[2]}" if outcome == "skipped" else ""
            lines[report.nodeid] = f"{start} - {report.nodeid}{why}\n"
    Path(config.getoption("tap")).write_text("".join(lines.values()))

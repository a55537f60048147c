"""The edges that Python adds to the wait graph, and the causes that come of them."""

import itertools
import json
import re
import subprocess
import sys

import pytest
from conftest import HANGGUARD, PROGRAMS, VERSIONS, eventually, interpreter, threads_of

# For each thread of thread_waits.py: what it waits for, and the thread that should end that wait.
THREAD_WAITS = {
    "plain": ("threading.Lock", "holder"),
    "timed": ("threading.Lock", "holder"),
    "wrapped": ("threading.Lock", "holder"),
    "acquired": ('threading.Lock "acquired"', "acquirer"),
    "takes_own": ("threading.Lock", "takes_own"),
    "MainThread": ("threading.Lock", "MainThread"),
    "recursive": ("threading.RLock", "holder"),
    "abandoned": ("threading.RLock", None),
    "condition lock": ("the lock of a threading.Condition", "holds_condition"),
    "sleeps_in_condition": ("a threading.Condition", None),
    "import": ("the import lock of module slow_module", "importer"),
    "join": ('thread "holder" to end', "holder"),
    "event": ("a threading.Event", None),
    "semaphore": ("a threading.Semaphore", None),
    "barrier": ("the other parties of a threading.Barrier", None),
    "get": ("an item from a queue.Queue", None),
    "put": ("room in a queue.Queue", None),
    "tasks done": ("task_done() for each item of a queue.Queue", None),
    "simple get": ("an item from a queue.SimpleQueue", None),
    "future": ("the result of a concurrent.futures.Future", "executor_0"),
    "futures": ("concurrent.futures.wait()", "executor_0"),
    "loop": ("an asyncio loop that has nothing scheduled", None),
}
ONLY_ONE_CAN_END = {"recursive", "abandoned", "import", "join"}


def test_each_wait_inside_a_process_has_its_name_and_its_holder(python, start):
    program = start(python, PROGRAMS / "thread_waits.py")
    source = (PROGRAMS / "thread_waits.py").read_text().splitlines()

    def check():
        fields = program.evidence()
        names = {thread["tid"]: name for name, thread in threads_of(fields).items()}
        waits = {names[wait["tid"]]: wait for wait in fields["graph"]["waits"]}
        assert waits.keys() == THREAD_WAITS.keys()
        taken_at = {}
        for name, (what, who) in THREAD_WAITS.items():
            (resource,) = (fields["graph"]["resources"][index] for index in waits[name]["resources"])
            named = [party for party in resource["parties"] if "tid" in party]
            assert what in resource["name"]
            assert [names[party["tid"]] for party in named] == ([who] if who else []), name
            assert waits[name]["timed"] == (name == "timed")
            assert any(party["role"] == "able" for party in resource["parties"]) == (name not in ONLY_ONE_CAN_END)
            assert all((party["certainty"] == "proven") == (name in ONLY_ONE_CAN_END) for party in named)
            if named and "line" in named[0]:
                taken_at[name] = source[named[0]["line"] - 1].partition("# takes ")[2]
        same = {name: name for name in ("plain", "wrapped", "recursive")}
        assert taken_at == {**same, "timed": "plain", "takes_own": "own", "condition lock": "condition"}

    eventually(check)


# A function of hangs.py with its arguments; the mechanism; the certainty, where that is not chance; words of the cause.
HANGS = [
    ("opposite_order", "lock_cycle", "proven", "threading.Lock"),
    ("join_while_holding", "lock_cycle", "proven", "threading.RLock"),
    ("handler_takes_lock", "lock_cycle", "proven", "threading.Lock"),
    ("sleeper_may_release", "lock_cycle", "likely", "threading.Lock"),
    ("timer_may_interrupt", "lock_cycle", "likely", "threading.RLock"),
    ("join_with_gil", "lock_cycle", "proven", "the GIL"),
    ("fork_while_held", "inherited_lock", "likely", "threading.Lock"),
    ("fork_while_owned", "inherited_lock", "likely", "threading.RLock"),
    ("fork_with_executor", "inherited_lock", "proven", "concurrent.futures.Future"),
    ("task_waits_for_task", "no_waker", "proven", "concurrent.futures.Future"),
    ("event_never_set", "no_waker", "proven", "threading.Event"),
    ("loop_has_nothing", "no_waker", "proven", "asyncio loop"),
    ("exit_waits_for_thread", "exit_wait", "proven", "threading.Event"),
    ("holder_dies", "dead_holder", "proven", "multiprocessing.Lock"),
    ("holder_sleeps", "held_lock", "likely", "multiprocessing.Lock"),
    ("holder_sleeps spawn", "held_lock", "likely", "multiprocessing.Lock"),
    ("processes_in_opposite_order", "lock_cycle", "proven", "multiprocessing.RLock"),
    ("processes_in_opposite_order forkserver", "lock_cycle", "proven", "multiprocessing.RLock"),
    ("reader_dies", "dead_holder", "proven", "the read lock of a multiprocessing.Queue"),
    ("join_before_get", "channel_cycle", "proven", "room in a multiprocessing.Queue"),
    ("sleeper_dies", "dead_peer", "proven", "a waiter of a multiprocessing.Event"),
    ("pool_worker_waits", "lock_cycle", "proven", "threading.Lock"),
    ("result_cannot_be_unpickled", "no_waker", None, "whose thread for results is gone"),
    ("executor_worker_waits", "lock_cycle", "proven", "threading.Lock"),
]


# Each runs on the version that most people use, and on one other, in turn.
OTHERS = [version for version in VERSIONS if version != "3.12"]
CASES = [(version, *row) for row, other in zip(HANGS, itertools.cycle(OTHERS)) for version in ("3.12", other)]


@pytest.mark.parametrize(
    ("version", "hang", "mechanism", "certainty", "words"), CASES, ids=[f"{case[1]}-{case[0]}" for case in CASES]
)
def test_the_cause_is_said_in_pythons_terms(version, hang, mechanism, certainty, words, start):
    program = start(
        interpreter(version), "-Wignore", *(["-Xgil=1"] if "gil" in hang else []), PROGRAMS / "hangs.py", *hang.split()
    )

    def check():
        cause = program.evidence()["cause"]
        assert (cause["mechanism"], cause["certainty"]) == (mechanism, certainty or cause["certainty"]), cause
        assert words in cause["text"]
        assert sorted(cause["culprits"]) == sorted(program.said.get("culprits", [program.pid]))

    eventually(check)


# What comes before a cycle of a join and an RLock, and words of the doubt that it casts.
WAYS_OUT = {
    "alarm": ("signal.alarm(1000)", "since it may use an alarm"),
    "alarm from a function": ("def arm(): signal.alarm(1000)\narm()", "timer"),
    "thread exits": ("def end(): os._exit(0)\nspawn(lambda: (time.sleep(1000), end()))", "by force"),
    "thread runs kill": (
        "def end(): subprocess.run(['kill', '-l'])\nspawn(lambda: (time.sleep(1000), end()))",
        "by force",
    ),
    "by a bare name": ("from subprocess import run\nspawn(lambda: (time.sleep(1000), run(['false'])))", "by force"),
    "faulthandler exits": ("faulthandler.dump_traceback_later(1000, exit=True)", "by force"),
    "child signals": ("subprocess.Popen('sleep 1000; kill -INT $PPID', shell=True)", "by force"),
    "perl's alarm": ("os.execvp('perl', ['perl', '-e', '$|=1; alarm 1000; pipe R, W; print qq({}\\n); <R>'])", "timer"),
}


@pytest.mark.parametrize(
    ("version", "way"), [*zip(itertools.cycle(VERSIONS), WAYS_OUT), (VERSIONS[-1], "alarm from a function")]
)
def test_a_cycle_with_a_way_out_is_not_proven(version, way, start):
    before, doubt = WAYS_OUT[way]
    script = f"""import faulthandler, os, signal, subprocess, threading, time
from inspected import say, spawn
{before}
with (lock := threading.RLock()):
    other = spawn(lock.acquire)
    say()
    other.join()"""
    program = start(interpreter(version), "-c", script)

    def check():
        assert doubt in (program.evidence()["cause"]["doubt"] or "")

    eventually(check)


def test_a_thousand_threads_at_locks_of_their_own_all_get_their_waits(start):
    script = """import inspected, threading
def twice(lock):
    lock.acquire()
    lock.acquire()
for _ in range(1000):
    inspected.spawn(twice, threading.Lock())
inspected.say()
threading.Event().wait()"""
    program = start(interpreter("system"), "-c", script)

    def check():
        names = [resource["name"] for resource in program.evidence()["graph"]["resources"]]
        assert names.count('the threading.Lock "lock"') == 1000

    eventually(check)


def test_the_message_shows_the_line_at_which_the_lock_was_taken(start):
    program = start(interpreter("system"), PROGRAMS / "hangs.py", "handler_takes_lock")

    def check():
        assert [line for line in program.inspect().splitlines() if "took at" in line and line.endswith("with lock:")]

    eventually(check)


def test_the_message_shows_where_the_tasks_of_a_waiting_loop_are_parked(start):
    program = start(interpreter("system"), PROGRAMS / "tasks.py", "1")

    def check():
        assert re.search(r"task Task-2 awaits +tasks.py:\d+ in forever +await asyncio", program.inspect())

    eventually(check)


# A script, and a pattern for a line of its message.
MESSAGES = {
    "tasks at one line": (
        "async def main(): say(); await asyncio.gather(idle(), idle(), idle())\n"
        "async def idle(): await asyncio.Event().wait()\nasyncio.run(main())",
        r"task Task-2 \+2 awaits",
    ),
    "asyncio's sleep": ("say(); asyncio.run(asyncio.sleep(1000))", "waits for the next timer of its asyncio loop"),
    "an OpenMP lock": (
        "omp, lock = ctypes.CDLL('libgomp.so.1'), ctypes.create_string_buffer(8)\n"
        "say(); omp.omp_set_lock(lock); omp.omp_set_lock(lock)",
        "waits for an OpenMP lock(.|\n)*try: release each OpenMP lock",
    ),
    "a Manager's queue": (
        "queue = (manager := multiprocessing.Manager()).Queue(); say(); queue.get()",
        "likely cause: .* waits for an item from a queue.Queue",
    ),
}


@pytest.mark.parametrize("case", MESSAGES)
def test_the_message_names_the_wait_that_matters(case, start, tmp_path):
    script, pattern = MESSAGES[case]
    (tmp_path / "job.py").write_text(f"import asyncio, ctypes, multiprocessing\nfrom inspected import say\n{script}\n")
    program = start(interpreter("system"), "-c", f"import runpy; runpy.run_path('{tmp_path}/job.py')")

    def check():
        assert re.search(pattern, program.inspect())

    eventually(check)


def test_a_forked_worker_that_only_sleeps_is_no_way_out_of_a_cycle(start):
    script = """import multiprocessing, threading, time
from inspected import say, spawn
multiprocessing.get_context("fork").Process(target=time.sleep, args=(1000,)).start()
with (lock := threading.RLock()):
    other = spawn(lock.acquire)
    say()
    other.join()"""
    program = start(interpreter("system"), "-c", script)

    def check():
        assert program.evidence()["cause"]["doubt"] is None

    eventually(check)


@pytest.mark.parametrize("hang", ["file_lock_is_polled", "file_lock_is_polled_through_a_link"])
def test_the_holder_of_a_lock_that_filelock_polls_is_blamed(hang, start):
    pytest.importorskip("filelock")
    program = start(sys.executable, PROGRAMS / "hangs.py", hang)

    def check():
        cause = program.evidence()["cause"]
        assert (cause["mechanism"], cause["culprits"]) == ("held_lock", program.said["culprits"])
        assert "the lock on data.lock" in cause["text"]

    eventually(check)


def test_a_pools_killed_worker_is_blamed_and_not_the_idle_ones(tmp_path):
    job = [interpreter("system"), "-B", PROGRAMS / "hangs.py", "pool_worker_dies"]
    guard = [HANGGUARD, "run", "--timeout", "4s", "--evidence", "15s", "--report", tmp_path / "report.jsonl", "--"]
    said = json.loads(subprocess.run([*guard, *job], stdout=subprocess.PIPE, check=False, timeout=60).stdout)
    records = map(json.loads, (tmp_path / "report.jsonl").read_text().splitlines())
    (cause,) = (record["cause"] for record in records if record["event"] == "hang")
    assert (cause["mechanism"], cause["culprits"]) == ("dead_peer", said["culprits"])
    assert "a result from a multiprocessing.Pool" in cause["text"]


@pytest.mark.parametrize(
    ("hang", "pattern"),
    [
        ("manager_lock_is_taken_twice", r"waits for a threading.Lock +managers.py:\d+ in serve_client"),
        ("loop_blocks_on_itself", "try: this call blocks the thread's asyncio loop"),
        ("database_is_opened_twice", "SQLite's lock on data.db held by itself"),
    ],
)
def test_the_message_says_what_is_in_the_way(hang, pattern, start):
    program = start(interpreter("system"), PROGRAMS / "hangs.py", hang)

    def check():
        assert re.search(pattern, program.inspect())

    eventually(check)

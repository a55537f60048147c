"""--hangguard-deadlock, -stall and --hangguard-slow: what happens before the limit."""

import pytest

LONG = ("--hangguard-timeout=1h", "--hangguard-outer-guard=1h")

CYCLE = """
        import threading

        def lock_cycle():
            first, second, both = threading.RLock(), threading.RLock(), threading.Barrier(2)

            def take(held, wanted):
                with held:
                    both.wait()
                    wanted.acquire()

            threading.Thread(target=take, args=(second, first), daemon=True).start()
            take(first, second)
"""


@pytest.mark.parametrize("workers", [[], ["-n1"]], ids=["alone", "xdist"])
def test_only_the_deadlocked_test_fails(suite, workers):
    suite.write(f"""{CYCLE}
        def test_deadlocks(): lock_cycle()
        def test_after(): pass
    """)
    assert suite.guarded(*LONG, "--hangguard-deadlock=end", *workers) == 1
    assert suite.results() == {"test_deadlocks": "failure", "test_after": "passed"}
    assert " is deadlocked after " in suite.failure("test_deadlocks")
    assert "(its limit is 1h)" in suite.failure("test_deadlocks")
    assert len(suite.records("hang", trigger="deadlock", layer="child", test="test_it.py::test_deadlocks")) == 1


def test_an_override_in_the_settings_file_can_ask_for_the_end(suite):
    suite.write("overrides: [{match: '*deadlocks', deadlock: end}]", "hangguard.yaml")
    suite.write(f"""{CYCLE}
        def test_deadlocks(): lock_cycle()
    """)
    assert suite.guarded(*LONG) == 1
    assert " is deadlocked after " in suite.failure("test_deadlocks")


def test_the_marker_holds_for_its_test_alone_and_the_default_only_reports(suite):
    suite.write(f"""{CYCLE}
        def join_a_stuck_child():
            child = multiprocessing.get_context("fork").Process(target=lock_cycle)
            child.start()
            child.join()

        @pytest.mark.hangguard(deadlock="end")
        def test_marked(): join_a_stuck_child()

        def test_plain(): join_a_stuck_child()
    """)
    process = suite.start("-m", "pytest", "--hangguard", "--hangguard-report=report.jsonl", *LONG)
    suite.eventually(lambda: "--hangguard-deadlock=end would end it now" in suite.read("output"))
    assert "test_it.py::test_plain: " in suite.read("output")
    process.kill()
    suite.finish(process)
    assert [hang["test"] for hang in suite.records("hang")] == ["test_it.py::test_marked"]


def test_a_later_test_is_not_given_the_threads_that_a_hung_one_left(suite):
    suite.write(f"""{CYCLE}
        import queue

        def test_first():
            (other := threading.Thread(target=lock_cycle, daemon=True)).start()
            other.join()

        def test_second(): queue.Queue().get()
    """)
    assert suite.guarded(*LONG, "--hangguard-deadlock=end") == 1
    assert [hang["cause"]["mechanism"] for hang in suite.records("hang")] == ["lock_cycle", "no_waker"]
    assert "RLock" not in suite.failure("test_second")


def test_an_idle_pool_is_no_part_of_a_deadlock(suite):
    suite.write("""
        import concurrent.futures, threading

        @pytest.fixture(scope="module", autouse=True)
        def pool():
            with concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
                yield pool.submit(int).result()

        def test_lock():
            lock = threading.Lock()
            lock.acquire()
            lock.acquire()

        def test_event(): threading.Event().wait()
    """)
    assert suite.guarded(*LONG, "--hangguard-deadlock=end") == 1
    causes = [hang["cause"] for hang in suite.records("hang")]
    assert [(cause["mechanism"], len(cause["threads"])) for cause in causes] == [("lock_cycle", 1), ("no_waker", 1)]


def test_a_deadlock_in_c_ends_pytest_with_its_results(suite):
    suite.write("""
        import ctypes

        def test_before(): pass

        def test_deadlocks():
            libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)
            libc.pthread_mutex_lock(mutex)
            libc.pthread_mutex_lock(mutex)
    """)
    assert suite.guarded("--hangguard-deadlock=end") == 124
    assert "(the outer guard would be up after 5m30s)" in suite.output
    assert "raise it with" not in suite.output
    assert suite.results() == {"test_before": "passed", "test_deadlocks": "failure"}
    assert len(suite.records("hang", trigger="deadlock", layer="outer")) == 1


def test_a_test_that_waits_for_a_timer_passes_and_is_called_slow(suite):
    suite.write("""
        import threading

        def test_waits():
            done = threading.Event()
            threading.Timer(3, done.set).start()
            done.wait()
    """)
    assert suite.guarded(*LONG, "--hangguard-deadlock=end", "--hangguard-slow=1s") == 0
    assert "hangguard: test_it.py::test_waits: " in suite.output
    assert " is still running after " in suite.output
    assert "is deadlocked" not in suite.output


def test_bad_values_are_refused(suite):
    suite.write("""
        @pytest.mark.hangguard(deadlock="kill")
        def test_it(): pass
    """)
    assert suite.guarded("--hangguard-deadlock=stop") == 4
    assert "--hangguard-deadlock: 'stop' is not report, end or ignore" in suite.output
    assert suite.guarded() == 1
    assert "'kill' is not report, end or ignore" in suite.failure("test_it")


def test_only_the_stalled_test_fails_and_the_marker_allows_a_long_sleep(suite):
    suite.write("""
        def test_polls():
            while not os.path.exists("never"):
                time.sleep(0.02)

        @pytest.mark.hangguard(stall=0)
        def test_sleeps(): time.sleep(2.5)
    """)
    assert suite.guarded(*LONG, "--hangguard-stall=0.5") == 1
    assert suite.results() == {"test_polls": "failure", "test_sleeps": "passed"}
    assert " made no progress for 500ms " in suite.failure("test_polls")
    assert len(suite.records("hang", trigger="stall", test="test_it.py::test_polls")) == 1


def test_an_xdist_worker_that_waits_for_the_others_is_neither_deadlocked_nor_stalled(suite):
    suite.write("""
        @pytest.mark.hangguard(stall=0)
        def test_sleeps(): time.sleep(3)

        def test_passes(): pass
    """)
    assert suite.guarded(*LONG, "-n2", "--hangguard-deadlock=end", "--hangguard-stall=0.5") == 0
    assert not suite.records("hang")

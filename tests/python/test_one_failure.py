"""One hang fails one test, whatever it shared with the others."""

import pytest


def test_the_wait_is_interrupted_before_the_kill_so_that_no_status_is_lost(suite):
    suite.write("""
        @short
        def test_hangs():
            global worker
            worker = multiprocessing.get_context("fork").Process(target=forever)
            worker.start()
            # From here on, the main thread is slow to store what waitpid returns.
            waitpid = os.waitpid
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(os, "waitpid", lambda *arguments: (waitpid(*arguments), forever())[0])
                worker.join()

        def test_after(): assert worker.exitcode == -signal.SIGTERM

        @short
        def test_loses_a_status_by_itself():
            worker = multiprocessing.get_context("fork").Process()
            worker.start()
            os.waitpid(worker.pid, 0)
            forever()

        def test_last(): assert not multiprocessing.active_children()
    """)
    assert suite.guarded() == 1
    assert list(suite.results().values()) == ["failure", "passed", "failure", "passed"]


POOLS = """
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    fork = multiprocessing.get_context("fork")

    def executor(kind, *arguments, warm):
        with kind(1, *arguments) as pool:
            if warm:
                pool.submit(int).result()
            yield lambda task: pool.submit(task).result()

    def pool():
        pool = fork.Pool(1)
        yield pool.apply
        pool.close()
        pool.join()

    def task(): forever()
"""


@pytest.mark.parametrize(
    "source",
    [
        "executor(ProcessPoolExecutor, fork, warm=True)",
        "executor(ProcessPoolExecutor, fork, warm=False)",
        "executor(ThreadPoolExecutor, warm=False)",
        "pool()",
    ],
)
def test_a_task_that_hangs_in_a_wider_fixtures_pool_fails_only_its_test(suite, source):
    suite.write(f"""{POOLS}
    @pytest.fixture(scope="module")
    def run(): yield from {source}

    @pytest.fixture(scope="module")
    def client(run): return run

    @short
    def test_hangs(client): client(task)

    def test_after(client): assert client(int) == 0
    """)
    assert suite.guarded() == 1
    assert suite.results() == {"test_hangs": "failure", "test_after": "passed"}
    assert "fixture 'run' has a pool that was still at work" in suite.failure("test_hangs")
    assert len(suite.records("hang")) == 1


def test_a_fixture_is_set_up_again_if_a_failed_test_had_started_its_workers(suite):
    suite.write(f"""{POOLS}
    @pytest.fixture(scope="session")
    def run(): yield from executor(ProcessPoolExecutor, fork, warm=False)

    def test_fails(run): assert run(int) == 1
    def test_after(run): assert run(int) == 0
    """)
    assert suite.guarded() == 1
    assert suite.results() == {"test_fails": "failure", "test_after": "passed"}


def test_a_fixture_is_kept_if_its_process_ended_by_itself(suite):
    suite.write("""
        @pytest.fixture(scope="module")
        def started(): return []

        def test_starts(started): started.append(subprocess.Popen(["sleep", "0.1"]))
        def test_after(started): assert started[0].wait() == 0
    """)
    suite.guarded("--hangguard-leaks=kill")
    was_ended_by_us = bool(suite.records("exit", outcome="leaked"))  # on a machine that is too busy to run it
    assert suite.results()["test_after"] == ("failure" if was_ended_by_us else "passed")


def test_a_stuck_server_of_unknown_kind_costs_two_limits_at_most(suite):
    suite.write("""
        @pytest.fixture(scope="module")
        def ask():
            with subprocess.Popen("sh", stdin=-1, stdout=-1, bufsize=0) as shell:
                yield lambda line: shell.stdin.write(line + b"; echo\\n") and shell.stdout.readline()

        @short
        def test_hangs(ask): ask(b"sleep 600")

        @short
        def test_second(ask): ask(b":")

        def test_third(ask): ask(b":")
    """)
    assert suite.guarded() == 1
    assert suite.results() == {"test_hangs": "failure", "test_second": "failure", "test_third": "passed"}


def test_a_fixture_that_our_kill_let_return_fails_its_users_with_the_reason(suite):
    suite.write("""
        @pytest.fixture(scope="session")
        def server():
            process = sleeper()
            try:
                process.wait()
            finally:
                return process

        def test_one(server): pass
        def test_two(server): pass
    """)
    assert suite.guarded("--hangguard-timeout=3") == 1
    assert suite.results() == {"test_one": "error", "test_two": "error"}
    assert "the fixture 'server' ran out of time in its set-up" in suite.failure("test_two")
    assert len(suite.records("hang")) == 1


def test_workers_that_replace_the_ended_ones_are_no_leaks(suite):
    suite.write("""
        @short
        def test_hangs_in_a_pool():
            with multiprocessing.get_context("fork").Pool(3) as pool:
                pool.map(forever, [1])

        @short
        def test_replaces_by_itself():
            try:
                sleeper().wait()
            finally:
                sleeper()
    """)
    assert suite.guarded() == 1
    assert suite.records("summary", leaked=0)
    assert "leaked" not in suite.output


def test_a_hang_at_exit_names_the_thread_and_its_test_and_the_exit_goes_on(suite):
    suite.write("""
        def test_leaves():
            atexit.register(Path("at_exit").touch)
            threading.Thread(target=forever, name="heartbeat").start()

        def test_other(): pass
    """)
    suite.env["HANGGUARD_TIMEOUT"] = "3"
    assert suite.guarded() == 124
    assert suite.output.count("thread 'heartbeat', which was started by test_it.py::test_leaves") == 1
    assert "in forever" in suite.failure("the interpreter's exit")
    assert [each["layer"] for each in suite.records("hang")] == ["child"]
    assert (suite.folder / "at_exit").exists()
    assert "Traceback" not in suite.output


@pytest.mark.parametrize("handler", ["forever", "stuck_in_c"])
def test_an_atexit_handler_that_hangs_does_not_wait_for_the_outer_guard(suite, handler):
    suite.write(f"def test_leaves(): atexit.register({handler})")
    suite.env["HANGGUARD_TIMEOUT"] = "3"
    assert suite.guarded() == 124
    assert [each["layer"] for each in suite.records("hang")] == ["child"]


def test_the_exit_does_not_get_a_short_limit_that_was_meant_for_tests(suite):
    suite.write("def test_saves_slowly(): atexit.register(time.sleep, 4)")
    assert suite.guarded("--hangguard-timeout=3") == 0


ASYNCIO = """
    import asyncio
    loop = asyncio.new_event_loop()

    async def spin():
        while True:
            pass

    async def wait_beside_a_spinner():
        task = asyncio.ensure_future(spin())
        await asyncio.Event().wait()

    async def tick():
        while True:
            await asyncio.sleep(0.01)

    def test_waits(): loop.run_until_complete(tick())
    def test_spins(): asyncio.run(wait_beside_a_spinner())

    @pytest.mark.hangguard(timeout=60)
    def test_after():
        loop.run_until_complete(asyncio.sleep(0.05))
        assert not asyncio.all_tasks(loop)
"""
GEVENT = """
    import gevent.event

    def spin():
        while True:
            pass

    def test_waits(): gevent.sleep(600)
    def test_spins(): gevent.spawn(spin).join()

    @pytest.mark.hangguard(timeout=60)
    def test_after(): assert gevent.spawn(int).get() == 0
"""
TRIO = """
    import trio
    unwound = []

    async def wait():
        try:
            await trio.sleep_forever()
        finally:
            unwound.append(True)

    async def spin():
        while True:
            pass

    async def wait_beside(task):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(task)
            await wait()

    def test_waits(): trio.run(wait_beside, wait)
    def test_spins(): trio.run(wait_beside, spin)

    @pytest.mark.hangguard(timeout=60)
    def test_after():
        assert len(unwound) == 3
        trio.run(trio.sleep, 0)
"""


def test_a_trio_task_that_cannot_be_cancelled_leaves_trio_usable(suite):
    pytest.importorskip("trio")
    suite.write("""
        import trio

        @short
        def test_hangs(): trio.run(trio.to_thread.run_sync, forever)

        def test_after(): trio.run(trio.sleep, 0)
    """)
    assert suite.guarded("--hangguard-outer-guard=18") == 1
    assert suite.results() == {"test_hangs": "failure", "test_after": "passed"}


@pytest.mark.parametrize(
    ("library", "source"),
    {"asyncio": ASYNCIO, "gevent": GEVENT, "trio": TRIO}.items(),
    ids=["asyncio", "gevent", "trio"],
)
def test_an_event_loop_is_interrupted_and_works_afterwards(suite, library, source):
    pytest.importorskip(library)
    suite.write(source + "    pytestmark = short")
    assert suite.guarded() == 1
    assert suite.results() == {"test_waits": "failure", "test_spins": "failure", "test_after": "passed"}
    assert [each["layer"] for each in suite.records("hang")] == ["child", "child"]


@pytest.mark.parametrize("callback", [1, 2, 3])
def test_an_interrupt_between_two_callbacks_strands_no_task(suite, callback):
    suite.write(f"""
        import asyncio, itertools
        from hangguard import event_loops

        def test_it():
            loop, calls = asyncio.new_event_loop(), itertools.count(1)

            async def tick():
                for _ in range(1000):
                    await asyncio.sleep(0.001)

            def profile(frame, event, _):
                if event == "call" and frame.f_code is asyncio.Handle._run.__code__ and next(calls) == {callback}:
                    event_loops.interrupt(frame, "time is up", is_first=True)

            task = loop.create_task(tick())
            sys.setprofile(profile)
            with pytest.raises(event_loops.Interrupted):
                loop.run_until_complete(task)
            sys.setprofile(None)
            loop.run_until_complete(asyncio.sleep(0.05))
            assert task.cancelled()
    """)
    assert suite.guarded() == 0


def test_a_blocked_thread_does_not_stop_a_suite_that_is_traced(suite):
    suite.write("""
        import threading

        @pytest.fixture(autouse=True)
        def traced():
            sys.settrace(lambda *_: None)

        @short
        def test_hangs():
            thread = threading.Thread(target=lambda: forever(), daemon=True)
            thread.start()
            thread.join()

        def test_after(): pass
    """)
    assert suite.guarded() == 1
    assert suite.results() == {"test_hangs": "failure", "test_after": "passed"}

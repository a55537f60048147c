"""Plugins that run a test somewhere else: on threads, in a forked copy, or in a worker."""

import pytest

# pytest-forked does not work with pytest 9.2, so this does the same where that is installed.
FORKING_PLUGIN = """
    import pickle
    from _pytest import runner

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(item):
        def run():
            Path("reports").write_bytes(pickle.dumps([each._to_json() for each in runner.runtestprotocol(item, False)]))

        copy = multiprocessing.get_context("fork").Process(target=run)
        copy.start()
        copy.join()
        if copy.exitcode:
            reports = [pytest.TestReport(item.nodeid, item.location, {}, "failed", "crashed", "???")]
        else:
            reports = map(pytest.TestReport._from_json, pickle.loads(Path("reports").read_bytes()))
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        return True
"""


def test_a_test_in_a_forked_copy_has_its_limit_its_leaks_and_its_diagnosis(suite):
    suite.write("""
        @pytest.fixture
        def slow(): time.sleep(2)

        @pytest.mark.timeout(1.5, func_only=True)
        def test_quick(slow): pass

        @pytest.mark.timeout(1.5, func_only=True)
        def test_hangs(): forever()

        def test_leaks(): sleeper()
    """)
    options = ["--hangguard-leaks=fail"]
    if pytest.version_tuple < (9,):
        pytest.importorskip("pytest_forked")
        options.append("--forked")
    else:
        suite.write(FORKING_PLUGIN, "conftest.py")
    assert suite.guarded(*options) == 1
    assert suite.results() == {"test_quick": "passed", "test_hangs": "failure", "test_leaks": "failure"}
    assert "timed out after 1.5s" in suite.failure("test_hangs")
    assert [each["outcome"] for each in suite.records("test")] == ["passed", "timed_out", "failed"]


def test_a_parallel_tests_threads_are_interrupted_before_its_teardown(suite):
    pytest.importorskip("pytest_run_parallel")
    suite.write("""
        unwound = []

        @pytest.fixture
        def counts():
            yield
            Path("unwound").write_text(str(len(unwound)))

        @short
        @pytest.mark.parametrize("wait", [lambda: sleeper().wait(), threading.Event().wait], ids=["child", "event"])
        def test_hangs(wait, counts):
            try:
                wait()
                sleeper()
            finally:
                unwound.append(True)

        @short
        def test_cannot_be_interrupted(): forever()

        def test_after(): pass
    """)
    assert suite.guarded("--parallel-threads=2", "--iterations=2", "--hangguard-leaks=fail", "-Werror") == 1
    assert list(suite.results().values()) == ["failure", "failure", "failure", "passed"]
    assert suite.read("unwound") == "4"
    assert suite.failure("test_cannot_be_interrupted").count("could not be interrupted") == 2
    assert len(suite.records("hang")) == 3


@pytest.mark.parametrize(("mode", "workers"), [("loadfile", 1), ("loadscope", 2), ("loadgroup", 1)])
def test_xdist_runs_the_rest_of_a_lost_workers_group_and_not_the_hung_test(suite, mode, workers):
    suite.write("""
        pytestmark = pytest.mark.xdist_group("one")

        def test_before(): pass

        @short
        def test_stuck(): stuck_in_c()

        def test_after(): pass
    """)
    suite.write("def test_other(): pass", "test_other.py")
    assert suite.guarded(f"-n{workers}", f"--dist={mode}", "--hangguard-outer-guard=2") == 1
    assert "1 failed, 3 passed" in suite.output
    assert len(suite.records("hang", layer="outer")) == 1


def test_a_guard_around_xdist_blames_the_test_and_not_an_idle_worker(suite):
    suite.write("""
        def test_passes(): pass

        def test_polls():
            while True: time.sleep(0.1)
    """)
    suite.launcher = [suite.python, "-m", "hangguard", "run", "--stall=1.5", "--report=report.jsonl", "--"]
    assert suite.pytest("-n2") == 124
    (hang,) = suite.records("hang")
    assert "in test_polls" in hang["cause"]["text"]
    assert len(hang["cause"]["culprits"]) == 1

"""What the terminal is told, and how often."""

import pytest
from hangguard.summary import leak_lines


@pytest.mark.parametrize(
    "options", [[], ["--tb=no"], ["--no-summary"], ["-n2", "--tb=no"], ["-n2", "--no-summary"]], ids=" ".join
)
def test_each_diagnosis_is_printed_once_and_in_one_piece(suite, options):
    suite.write("""
        @short
        @pytest.mark.parametrize("name", "ab")
        def test_hangs(name): sleeper().wait()
    """)
    suite.env["CI"] = "true"
    assert suite.guarded(*options) == 1
    diagnoses = suite.output.partition("short test summary")[0].split("timed out after")[1:]
    assert [each.count("stopped 1 process") for each in diagnoses] == [1, 1]
    assert suite.output.count("stopped 1 process") == 2


def test_a_diagnosis_is_printed_even_if_pytest_dies_before_its_summary(suite):
    suite.write("""
        @short
        def test_hangs(): sleeper().wait()

        def test_crashes(): os.kill(os.getpid(), signal.SIGKILL)
    """)
    assert suite.guarded() < 0
    suite.eventually(lambda: not suite.processes())
    assert suite.read("output").count("stopped 1 process") == 1


def test_an_observed_hang_is_printed_once_while_it_lasts(suite):
    suite.write("""
        @short
        def test_slow():
            child = sleeper()
            while "would have stopped" not in Path("output").read_text():
                time.sleep(0.05)
            child.kill()
    """)
    assert suite.guarded("--hangguard-observe") == 0
    assert suite.output.count("would have stopped") == 1


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_kept_leaks_are_summed_up_once(suite, workers):
    suite.write("""
        @pytest.mark.parametrize("number", range(12))
        def test_leaves(number): subprocess.Popen(["sleep", str(600 + number)])
    """)
    assert suite.guarded(workers) == 0
    assert suite.output.count("left running until the run ends") == 1
    assert "12 processes like this: sleep 6" in suite.output
    assert " and 10 other tests" in suite.output
    assert len({each["test"] for each in suite.records("leak", action="kept")}) == 12
    # Waiting for one costs 250 ms, however fast the machine is.
    assert min(each["wall_s"] for each in suite.records("test")) < 0.25


def test_an_observer_does_not_say_that_a_leak_will_end(suite):
    suite.write('def test_leaves(): subprocess.Popen(["sleep", "3"])')
    assert suite.guarded("--hangguard-observe") == 0
    assert "sleep 3, left running\n" in suite.output


def test_the_commonest_leaks_come_first_and_the_rest_are_counted():
    leaks = [("test_a", letter) for letter in "abcdefghijkl"] + [("test_a", "worker 1"), ("test_b", "worker 22")]
    lines = leak_lines(leaks)
    assert lines[:3] == ["2 processes like this: worker 1", "  from test_a, test_b", "1 process: a"]
    assert lines[-1].startswith("3 other processes")


def test_no_keep_pattern_is_advised_that_would_spare_every_worker(suite):
    suite.write("""
        def test_leaves():
            multiprocessing.get_context("fork").Process(target=forever).start()
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            sleeper()
    """)
    assert suite.guarded("--hangguard-leaks=fail") == 1
    failure = suite.failure("test_leaves")
    assert failure.count("leaked process") == 3
    assert failure.count("would spare it") == failure.count("--hangguard-keep sleep would spare it") == 1

"""Runs under xdist, and runs that are stopped."""

import json
import os
import signal
import xml.etree.ElementTree as ET
from collections import Counter

import pytest

from ..gpu.fake_driver import is_alive

STEPS = "@cases(step=range(12))\ndef test_case(device, step): device.work()"


def assert_alone(project, exclusive, steps):
    """Each step has written when it had the GPU, and the first ones are exclusive."""
    spans = [json.loads((project.path / f"{step}.json").read_text()) for step in range(steps)]
    for start, end in spans[:exclusive]:
        assert [span for span in spans if span[0] < end and start < span[1]] == [[start, end]]


def test_an_exclusive_case_has_its_gpu_alone_and_contexts_are_bounded(project):
    project.machine("sm_100a")
    project.write("""
        @cases(step=[marked(n, pytest.mark.exclusive) if n < 4 else n for n in range(44)])
        def test_case(device, step):
            device.work()
            with device.turn:
                start = time.monotonic()
                time.sleep(0.02)
                end = time.monotonic()
            if step < 4:  # it keeps the GPU between its exchanges too
                time.sleep(0.1)
                end = time.monotonic()
            Path(f"{step}.json").write_text(str([start, end]))
    """)
    assert project.run("-n3", "--workers-per-gpu=2").ret == 0
    assert project.openings() == ["gpu:0", "gpu:0"]
    assert_alone(project, exclusive=4, steps=44)


def test_another_projects_exclusive_test_overlaps_no_part_of_its_other_tests(project):
    project.machine("sm_100a")
    source = """
        @cases(step=[marked(n, pytest.mark.exclusive) if n < 3 else n for n in range(12)])
        def test_case(device, step):
            start = time.monotonic()
            time.sleep(0.1)
            Path(f"{step}.json").write_text(str([start, time.monotonic()]))
            device.work()
    """
    project.write(source, "test_own.py")
    assert project.run("-n2").ret == 0
    assert_alone(project, exclusive=3, steps=12)


def test_an_exclusive_case_need_not_wait_for_anothers_work_on_the_host(project):
    project.machine("sm_100a")
    project.write("""
        def wait_for(name):
            deadline = time.monotonic() + 20
            while not Path(name).exists():
                assert time.monotonic() < deadline
                time.sleep(0.01)

        @pytest.mark.exclusive
        @cases(step=range(2))
        def test_exclusive(device, step):
            wait_for("computing")
            device.work()
            Path("alone").touch()

        @cases(step=range(2))
        def test_long_reference(device, step):
            device.work()
            Path("computing").touch()
            wait_for("alone")
    """)
    assert project.run("-n2").ret == 0


def test_workers_run_every_case_on_every_gpu_and_count_what_they_left_out(project):
    project.machine("sm_100a", "sm_100a")
    project.write("""
        @cases(step=[marked(0, pytest.mark.exhaustive), marked(1, pytest.mark.heavy), 2, 3])
        def test_case(device, step): device.work()
    """)
    project.write("def test_ordinary(): assert True", "test_other.py")
    result = project.run("-n2", "--device=gpu,model", "-m", "not heavy", "--report=out")
    result.assert_outcomes(passed=7)
    result.stdout.fnmatch_lines(["*100%*", "Not selected: --exhaustive adds 3 cases", "PASS*; 2 deselected*"])


def test_a_files_slow_cases_do_not_all_fall_to_one_worker(project):
    project.machine("sm_100a")
    project.write("""
        @cases(step=[marked(n, pytest.mark.slow) if n < 6 else n for n in range(120)])
        def test_case(device, step):
            device.work()
            if step < 6:
                Path(f"slow-{os.getpid()}").touch()
    """)
    assert project.run("-n2").ret == 0
    assert len(list(project.path.glob("slow-*"))) == 2


def test_a_case_named_for_one_gpu_is_found_by_every_worker(project):
    project.machine("sm_100a", "sm_100a")
    project.write(STEPS)
    project.run("-n2", "suite/test_cases.py::test_case[gpu:1-step=3]").assert_outcomes(passed=1)


def test_a_gpu_whose_workers_never_collect_does_not_pass(project):
    project.machine("sm_100a", "sm_100a")
    project.write(f"if os.environ['PYTEST_XDIST_WORKER'] == 'gw1': time.sleep(1); os._exit(1)\n{STEPS}")
    result = project.run("-n2", "--max-worker-restart=0")
    assert result.ret != 0
    result.stdout.no_fnmatch_line("PASS*")


def test_a_crashed_workers_replacement_finishes_its_gpu(project):
    project.machine("sm_100a", "sm_100a")
    project.write(STEPS + "; (device.info.name, step) == ('gpu:1', 2) and os._exit(1)")
    assert project.run("-n2", "--report=out").ret == 11
    assert Counter(project.column("outcomes", 1).values()) == {"passed": 11, "blocked": 1}
    assert set(project.column("outcomes", 0).values()) == {"passed"}


def test_a_gpu_in_exclusive_process_mode_gets_one_worker_unasked(project):
    project.machine("sm_100a", exclusive=True)
    project.write(STEPS)
    assert project.run("-n2").ret == 0
    assert project.openings() == ["gpu:0"]


def test_no_distribution_lifts_the_bound(project):
    project.machine("sm_100a")
    project.write(STEPS)
    assert project.run("-n5", "--dist=worksteal", "--workers-per-gpu=1").ret == 0
    assert project.openings() == ["gpu:0"]
    project.run("--tx=5*popen", "--dist=load").stderr.fnmatch_lines(["*--workers-per-gpu*"])


def test_a_killed_worker_is_the_hosts_fault_and_the_cases_that_it_leaves_are_reported(project):
    project.machine("sm_100a")
    project.write("""
        @cases(step=range(3))
        def test_case(device, step):
            device.work()
            if step == 1:
                os.kill(os.getpid(), 9)
    """)
    assert project.run("-n1", "--max-worker-restart=0", "--report=out").ret == 11
    assert list(project.column("outcomes").values()) == ["passed", "blocked", "not run"]


def test_a_worker_that_is_killed_in_a_teardown_leaves_no_pass(project):
    project.machine("sm_100a")
    project.write("def test_case(device, request): device.work(); request.addfinalizer(lambda: os._exit(1))")
    assert project.run("-n1").ret == 11


@pytest.mark.nightly
def test_a_worker_that_dies_before_it_is_ready_is_replaced(project, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # this test may itself be in a worker
    project.machine("sm_100a", "sm_100a")
    project.write(STEPS)
    project.write("if os.environ.get('PYTEST_XDIST_WORKER') == 'gw1': os._exit(1)", "dies.py")
    output, _ = project.start("-p", "dies", "-n2").communicate(timeout=120)
    assert "PASS: sm_100a (2 GPUs): 24 passed" in output


def test_waivers_from_a_pipe_reach_the_workers(project):
    project.machine("sm_100a")
    project.write(STEPS + "; assert step")
    reading, writing = os.pipe()
    with open(reading):
        with open(writing, "w") as pipe:
            pipe.write('[[waiver]]\ncases = "*[step=0]"\nreason = "known"')
        project.run("-n1", f"--waivers=/dev/fd/{reading}").stdout.fnmatch_lines(["PASS*1 waived*"])


def test_last_failed_runs_nothing_on_a_gpu_that_had_no_failure(project):
    project.machine("sm_100a", "sm_100a")
    project.write(STEPS + "; assert (device.info.name, step) != ('gpu:1', 2)")
    with_the_cache = "--override-ini=addopts="
    project.run(with_the_cache, "-n0").assert_outcomes(passed=23, failed=1)
    project.run(with_the_cache, "-n2", "--lf").assert_outcomes(failed=1)


def test_a_usage_error_that_the_workers_meet_ends_the_run(project):
    project.machine("sm_100a", "sm_90a")
    project.write("""
        pytestmark = []
        time.sleep(os.environ["PYTEST_XDIST_WORKER"] == "gw1")

        @needs("tcgen05")
        def test_without_a_grade(device): device.work()
    """)
    process = project.start("-n2")
    assert "must state a grade" in process.communicate(timeout=120)[0]
    assert process.returncode == pytest.ExitCode.USAGE_ERROR


STALLS = """
    @cases(step=range(4))
    def test_case(device, step):
        device.work()
        if step == 1:
            Path("stalled").write_text(str(os.getpid()))
            time.sleep(600)
"""


@pytest.mark.nightly(sample=3)
@pytest.mark.parametrize(("number", "workers"), [(signal.SIGTERM, "0"), (signal.SIGHUP, "0"), (signal.SIGINT, "1")])
def test_a_stopped_run_leaves_a_report_of_what_did_not_run_and_no_process(project, number, workers):
    project.write(STALLS)
    assert project.stop_when_stalled(number, "-n", workers) == 2
    assert list(project.column("outcomes").values()) == ["passed", "not run", "not run", "not run"]
    entries = ET.parse(project.path / "out/junit.xml").findall(".//testcase")
    assert (
        sorted(entry[0].tag if len(entry) else "passed" for entry in entries) == ["failure", "passed"] + ["skipped"] * 3
    )
    assert "INCOMPLETE" in (project.path / "out/report.html").read_text()
    assert not is_alive((project.path / "stalled").read_text())

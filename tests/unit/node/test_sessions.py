"""A session for each GPU, and one verdict."""

import os
import signal
import xml.etree.ElementTree as ET

import pytest

from ..gpu.fake_driver import eventually

STEPS = "pytestmark = witness('w')\n@cases(step=range(6))\ndef test_case(device, step):\n    device.work()\n"


def verdicts(project):
    return [device["verdict"]["word"] for device in project.report()["devices"]]


@pytest.mark.parametrize("workers", ["-n0", "-n4"])
def test_each_gpu_has_its_own_processes_and_the_judge_has_all_their_facts(project, command, workers):
    project.machine("sm_100a", "sm_100a")
    project.write("""
        @cases(step=[marked(0, pytest.mark.exhaustive), marked(1, pytest.mark.heavy), 2, 3, 4, 5])
        def test_case(device, screen, observe, step):
            device.work()
            observe("seed", screen.seed)
    """)

    run = command(workers, "-m", "not heavy", "--report=out", "--junitxml=named.xml")

    run.match.fnmatch_lines(
        ["Not selected: --exhaustive adds 2 cases", "PASS: sm_100a (2 GPUs): 8 passed; 2 deselected"]
    )
    openings = [line.split() for line in (project.path / "opened.log").read_text().splitlines()]
    assert len({pid for _, pid in openings}) == len(openings) == (2 if workers == "-n0" else 4)
    report = project.report()
    assert {each["seed"] for gpu in report["devices"] for each in gpu["observations"].values()} == {
        report["screen_seed"]
    }
    assert len(ET.parse(project.path / "named.xml").findall(".//testcase")) == 9
    assert not list(command.temporary.iterdir())


def test_a_gpu_that_only_differs_from_those_of_other_sessions_fails(project, command):
    project.machine("sm_100a", "sm_100a", "sm_100a")
    project.write(STEPS.replace("work()", "work(result=int(device.info.name == 'gpu:1'))"))
    assert command("--report=out").ret == 1
    assert [gpu["verdict"]["action"] for gpu in project.report()["devices"]] == ["none", "replace", "none"]


@pytest.mark.nightly(sample=2)
@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 9)", "os._exit(0)", "os._exit(1)", "os._exit(77)"])
def test_a_session_that_dies_keeps_its_results_and_costs_no_other_gpu(project, command, ending):
    project.machine("sm_100a", "sm_100a")
    project.write(STEPS + f"    if (device.info.name, step) == ('gpu:0', 2): {ending}")

    run = command("-n0", "--report=out", "--expect-gpus=2")

    assert (run.ret, verdicts(project)) == (
        (12, ["INCOMPLETE", "PASS"]) if "(0)" in ending else (11, ["UNUSABLE", "PASS"])
    )
    assert project.report()["devices"][0]["totals"] == {"passed": 2, "not run": 4}


def test_a_worker_that_dies_before_its_first_case_still_keeps_the_run_from_passing(project, command):
    project.machine("sm_100a")
    project.write(f"if os.environ['PYTEST_XDIST_WORKER'] == 'gw1': os._exit(1)\n{STEPS}")
    run = command("-n2")
    assert (run.ret, "one of its workers died" in run.lines[-1]) == (11, True)


@pytest.mark.parametrize(("argument", "message"), [("-mtmaa", "tmaa"), ("suite/absent.py", "absent.py")])
def test_a_mistake_that_every_session_finds_is_told_once(project, command, argument, message):
    project.machine("sm_100a", "sm_100a")
    project.write(STEPS)
    run = command(argument, "--format=json")
    assert (run.ret, run.lines, run.errors.count("ERROR"), message in run.errors) == (4, [], 1, True)


def test_an_error_in_collection_is_shown_and_fails(project, command):
    project.machine("sm_100a")
    project.write("import absent", "suite/test_broken.py")
    project.write(STEPS)
    run = command("-n2", "--report=out")
    run.match.fnmatch_lines(["*No module named 'absent'", "FAIL: 1 failure in collection*"])
    assert (run.ret, verdicts(project)) == (1, ["INCOMPLETE"])


def test_an_error_inside_pytest_is_shown_and_keeps_its_exit_code(project, command):
    project.machine("sm_100a")
    project.write(STEPS)
    project.write("def pytest_runtest_logfinish(): raise RuntimeError('ours')", "broken.py")
    run = command("-n0", "-p", "broken")
    assert (run.ret, "RuntimeError: ours" in run.errors, run.lines[-1][:10]) == (3, True, "INCOMPLETE")


def test_a_gpu_is_chosen_by_its_uuid(project, command):
    project.machine("sm_100a", "sm_100a")
    project.write(STEPS)
    assert command("-n0", "--device=GPU-1,gpu:1").ret == 0
    assert project.openings() == ["gpu:1"]
    command("--device=GPU-ff").match.fnmatch_lines(["UNUSABLE: there is no GPU-ff*"])


def test_a_case_that_is_named_with_its_device_is_found(project, command):
    project.machine("sm_100a", "sm_100a")
    project.write(STEPS)
    assert command(*(f"suite/test_cases.py::test_case[gpu:{n}-step=3]" for n in range(2))).ret == 0


def test_the_wrong_machine_starts_no_session(project, command):
    project.machine("sm_90a")
    project.write("Path('collected').touch()")
    run = command("--require=sm_100a")
    assert (run.ret, (project.path / "collected").exists(), "Also" in "".join(run.lines)) == (13, False, False)


def test_last_failed_remembers_each_gpu(project, command, monkeypatch):
    monkeypatch.setenv("BLACKWELL_CTS_CACHE", str(project.path / "cache"))
    project.machine("sm_100a", "sm_100a")
    project.write(STEPS + "    assert step != int(device.info.name[-1])")
    for options in [], ["--lf"]:
        command("-n0", "--report=out", *options)
    assert [gpu["totals"] for gpu in project.report()["devices"]] == [{"failed": 1}] * 2


@pytest.mark.parametrize(("options", "expected"), [([], "False"), (["-p", "hypothesispytest"], "True")])
def test_no_other_plugin_is_loaded_unless_asked(project, command, options, expected):
    project.machine("sm_100a")
    project.write("""
        def test_case(device, request):
            device.work()
            Path("loaded").write_text(str(hasattr(request.config.option, "hypothesis_seed")))
    """)
    assert command("-n0", *options).ret == 0
    assert (project.path / "loaded").read_text() == expected


@pytest.mark.nightly(sample=2)
@pytest.mark.parametrize(("arguments", "openings"), [(["-n2"], 2), (["-n0", "-k", "case"], 0), (["--collect-only"], 0)])
def test_a_gpu_is_opened_during_collection_only_if_it_will_be_needed(project, command, arguments, openings):
    project.machine("sm_100a")
    project.write("@needs('wgmma')\ndef test_case(device): pass\ntime.sleep(1)")
    (project.path / "opened.log").touch()
    command(*arguments)
    assert len(project.openings()) == openings


def test_a_gpu_that_cannot_be_opened_is_unusable_and_the_other_passes(project, command):
    project.machine("sm_100a", "sm_100a", busy=["gpu:0"])
    project.write(STEPS)
    command("-n0", "--report=out").match.fnmatch_lines(["UNUSABLE*another process holds it*"])
    assert verdicts(project) == ["UNUSABLE", "PASS"]


@pytest.mark.nightly(sample=2)
@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.killpg), (signal.SIGHUP, os.kill)]
)
def test_a_signal_leaves_a_report_and_no_process_or_folder(project, command, number, send):
    project.machine("sm_100a")
    project.write(STEPS + "    if step == 1: Path('stalled').touch(); time.sleep(600)")
    process = command.start("-n2", "--report=out")
    assert eventually((project.path / "stalled").exists)

    send(process.pid, number)

    assert process.communicate(timeout=60)[0].splitlines()[-1].startswith("INCOMPLETE: the run was stopped")
    assert (process.returncode, project.column("outcomes")["test_case[step=0]"]) == (2, "passed")
    assert eventually(lambda: not command.processes(), seconds=10)
    assert not list(command.temporary.iterdir())

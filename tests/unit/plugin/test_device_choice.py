import pytest

from blackwell_cts.device import compiler
from blackwell_cts.run import device_choice

WORKS = """
    @pytest.mark.tma
    @cases(span=[128])
    def test_works(device, span):
        device.work()
"""


@pytest.fixture(autouse=True)
def _a_case(project):
    project.write(WORKS)


@pytest.mark.parametrize(
    ("option", "devices"),
    [
        ([], ["gpu:0", "gpu:1"]),
        (["--device=gpu"], ["gpu:0", "gpu:1"]),
        (["--device=gpu:1"], ["gpu:1"]),
        (["--device=model"], ["model:sm_100a"]),
        (["--device=gpu:01, model:sm_90a,gpu,model:sm_90a"], ["gpu:1", "model:sm_90a", "gpu:0"]),
        (["--device=gpu:0", "--device=gpu:1"], ["gpu:0", "gpu:1"]),
    ],
)
def test_each_case_runs_on_each_device_which_comes_first_in_its_id(project, option, devices):
    project.machine("sm_100a", "sm_100a")
    result = project.run("-v", *option)
    result.stdout.fnmatch_lines([f"*::test_works[[]{device}-span=128] PASSED*" for device in devices])
    result.assert_outcomes(passed=len(devices))


def test_a_laptop_takes_the_model_and_says_that_no_hardware_was_tested(project):
    result = project.run()
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*1 passed in *", "MODEL ONLY: no hardware was tested*"])


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_runner_without_a_gpu_is_unusable(project, monkeypatch, workers):
    monkeypatch.setenv("CI", "true")
    result = project.run("-n", workers, "--report=out")
    assert result.ret == 11
    result.stdout.fnmatch_lines(["UNUSABLE: *--device model*"])
    result.assert_outcomes()
    assert project.report()["verdict"]["word"] == "UNUSABLE"


def test_a_broken_driver_is_no_reason_to_take_the_model(project):
    project.machine(hardware=True)
    assert project.run().ret == 11


def test_a_gpu_that_is_not_there_is_named(project):
    project.machine("sm_100a")
    result = project.run("--device=gpu:0,gpu:3")
    assert result.ret == 11
    result.stdout.fnmatch_lines(["UNUSABLE: there is no gpu:3*"])


def test_collection_opens_no_gpu(project):
    project.machine("sm_100a")
    assert project.run("--collect-only").ret == 0
    assert not (project.path / "opened.log").exists()


def test_a_missing_nvrtc_is_a_fault_of_the_environment(monkeypatch):
    def missing():
        raise RuntimeError("libnvrtc.so.13 not found\nlong list of places")

    monkeypatch.setattr(compiler, "nvrtc_version", missing)
    assert "pip install" in device_choice.choose(["model:sm_100a"], may_fall_back=False).problem


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--device=gpu0"], "no device is named 'gpu0'"),
        (["--device=model:sm_100"], "no device is named 'model:sm_100'"),
        (["--device=model,"], "no device is named ''"),
        (["--require=b200"], "no target is named 'b200'"),
        (["--expect-gpus=0"], "'0' is not a whole number above 0"),
        (["--soak=1h30"], "'1h30' is not a duration"),
        (["--soak=0"], "'0' is not a duration"),
        (["--report="], "the path is empty"),
        (["--report=machine.json"], "cannot be made a folder"),
        (["--waivers=absent.toml"], "absent.toml: No such file"),
        (["--exhaustiv"], "unrecognized arguments: --exhaustiv"),
        (["-m", "tma or tmemm"], "tmemm"),
        (["-m", "not tmaa", "-n1"], "tmaa"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(project, arguments, message):
    result = project.run(*arguments)
    output = result.stdout.str() + result.stderr.str()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert message in output
    assert "Traceback" not in output

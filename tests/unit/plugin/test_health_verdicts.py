"""What NVML says decides a run and `info`, though every case passes. The driver and NVML are fake."""

import pytest

from blackwell_cts.node import info

from ..gpu.fake_driver import FakeDriver

LOST = {"device_get_total_ecc_errors": "ERROR_GPU_IS_LOST", "device_get_remapped_rows": "ERROR_GPU_IS_LOST"}
STATES = [
    pytest.param({"device_get_remapped_rows": [0, 1, 0, 1]}, "replace", "a row remap has failed", id="failed remap"),
    pytest.param({"device_get_remapped_rows": [0, 1, 1, 0]}, "reset", "a row remap awaits a reset", id="pending remap"),
    pytest.param({"device_get_field_values": 2}, "reset", "node reboot", id="recovery action"),
    pytest.param({"device_get_current_clocks_event_reasons": 0x88}, "inspect", "power brake lasted", id="power brake"),
    pytest.param(LOST, "reset", "the GPU is lost", id="lost"),
]
SHARED = {"device_get_compute_running_processes_v3": list(range(5_000_000, 5_000_100))}


@pytest.fixture
def fake(tmp_path, monkeypatch):
    return FakeDriver(tmp_path, monkeypatch)


def run(project, fake, before, after=None, kills_watcher=False):
    """One passing case, at the end of which NVML's answers change. Gives pytest's result and the GPU's report."""
    fake.set(nvml=before)
    project.write(f"""
    import json
    def test_passes(device):
        assert_same_bits(device.array(np.ones(4, np.uint8)).numpy(), np.ones(4, np.uint8))
        if {kills_watcher}:
            import threading
            (thread,) = [each for each in threading.enumerate() if each.name == "gpu-watcher"]
            thread._target.__self__._child._child.kill()
        settings = Path(os.environ["FAKE_DRIVER"], "settings.json")
        changed = json.loads(settings.read_text()) | {{"nvml": {after or before}}}
        settings.with_suffix(".new").write_text(json.dumps(changed))
        settings.with_suffix(".new").replace(settings)
    """)
    result = project.run("--device=gpu:0", "--report=out", fake=False)
    return result, project.report()["devices"][0]


def decision(result, gpu):
    return result.ret, gpu["verdict"]["cause"], gpu["verdict"]["action"]


@pytest.mark.parametrize(("state", "action", "words"), STATES)
def test_a_gpu_that_was_unfit_before_the_run_fails(project, fake, state, action, words):
    result, gpu = run(project, fake, state)
    assert decision(result, gpu) == (1, "hardware", action)
    result.stdout.fnmatch_lines([f"FAIL: gpu:0*{words}*"])
    assert words in (project.path / "out/report.html").read_text()


def test_a_gpu_that_is_lost_after_its_last_launch_fails(project, fake):
    assert decision(*run(project, fake, {}, LOST)) == (1, "hardware", "reset")


def test_an_error_after_the_host_has_killed_the_watcher_fails(project, fake):
    ending = run(project, fake, {}, {"device_get_total_ecc_errors": [5, 2]}, kills_watcher=True)
    assert decision(*ending) == (1, "hardware", "reset")


def test_a_run_whose_end_cannot_be_read_is_unusable(project, fake):
    result, gpu = run(project, fake, {}, {"device_get_remapped_rows": "killed"})
    assert decision(result, gpu) == (11, "host", "fix-host")
    assert "  its state at the end could not be read" in result.outlines


def test_a_shared_gpu_passes_and_every_form_says_that_it_was_shared(project, fake):
    result, gpu = run(project, fake, SHARED)
    assert (result.ret, gpu["health"]["was_shared"]) == (0, True)
    result.stdout.fnmatch_lines(["  shared: another process used this GPU*"])
    assert "another process used this GPU" in (project.path / "out/report.html").read_text()


@pytest.mark.parametrize(("state", "action", "words"), STATES)
def test_info_fails_an_unfit_gpu(fake, state, action, words):
    fake.set(nvml=state)
    lines, exit_code = info.describe(["gpu:0"])
    assert exit_code == 1
    (failure,) = [line for line in lines if line.startswith("FAIL: gpu:0 ")]
    assert words in failure
    assert failure.endswith(f"(cause: hardware, action: {action})")
    assert "Ready to run." not in lines


@pytest.mark.parametrize(
    ("state", "exit_code", "last_line"),
    [
        ({}, 0, "Ready to run."),
        (SHARED, 0, "Ready to run."),
        ({"init_v2": "missing"}, 0, "Ready to run."),
        ({"init_v2": "ERROR_UNKNOWN"}, 11, "UNUSABLE: NVML did not give the state of gpu:0"),
    ],
)
def test_info_blames_no_gpu_for_its_host(fake, state, exit_code, last_line):
    fake.set(nvml=state)
    lines, ended = info.describe(["gpu:0"])
    assert (ended, lines[-1]) == (exit_code, last_line)

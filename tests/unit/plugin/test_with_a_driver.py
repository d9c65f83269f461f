"""The plugin with the real GPU device, its child process and the real model: on the fake driver, and on a real GPU."""

import signal

import pytest

from ..gpu.fake_driver import HERE, FakeDriver, eventually, is_alive
from ..gpu.helpers import KERNELS

pytestmark = pytest.mark.fault

HELPERS = f"""
    def add_one(device):
        values = device.array(np.arange(32, dtype=np.uint32))
        device.compile(Path({str(KERNELS)!r})).kernel("add_step").launch(values)
        assert_same_bits(values.numpy(), np.arange(1, 33, dtype=np.uint32))
"""


@pytest.fixture(params=["fake", "real"])
def _driver(request, project, tmp_path, monkeypatch):
    if request.param == "fake":
        FakeDriver(tmp_path, monkeypatch)
        with (project.path / "conftest.py").open("a") as conftest:  # xdist gives its workers a path of its own
            conftest.write(f"\nimport sys\nsys.path.insert(0, {str(HERE)!r})")
    elif request.config.getoption("--allow-faults"):
        request.getfixturevalue("gpu")
    else:
        pytest.skip("faults a GPU on purpose: needs --allow-faults")


@pytest.mark.usefixtures("_driver")
@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_fault_fails_only_its_own_case_on_a_gpu_beside_the_model(project, workers):
    source = f"""{HELPERS}
    def test_before(device): add_one(device)
    def test_fault(device): device.compile(Path({str(KERNELS)!r})).kernel("trap").launch()
    def test_after(device): add_one(device)
    """
    project.write(source)
    result = project.run("--device=gpu:0,model", "-n", workers, "--report=out", fake=False)
    assert result.ret == 1
    result.stdout.no_fnmatch_line("*blackwell_cts/model/*")  # the message is the story, not the model's own stack
    for device in (0, 1):
        assert project.column("outcomes", device) == {
            "test_before": "passed",
            "test_fault": "failed",
            "test_after": "passed",
        }
    assert project.column("digests", 0) == project.column("digests", 1)


@pytest.mark.usefixtures("_driver")
def test_ctrl_c_leaves_no_worker_and_no_context(project):
    source = f"""{HELPERS}
    def test_stalls(device):
        add_one(device)
        Path("stalled").write_text(" ".join([str(os.getpid()), str(device._running.child._child.pid)]))
        time.sleep(600)
    """
    project.write(source)
    assert project.stop_when_stalled(signal.SIGINT, "--device=gpu:0", "-n1", fake=False) == 2
    worker, child = (project.path / "stalled").read_text().split()
    assert eventually(lambda: not is_alive(worker) and not is_alive(child), seconds=5)

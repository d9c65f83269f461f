import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from blackwell_cts import DeviceLost, KernelFault, UnusableEnvironment, open_device
from blackwell_cts.gpu import DriverError, channel
from blackwell_cts.gpu import device as gpu_device

from .fake_driver import eventually
from .helpers import KERNELS, assert_works, kernel

SOURCE = Path(gpu_device.__file__).parents[2]
COPY_BACK = "import blackwell_cts\nprint(blackwell_cts.open_device('gpu:0').array([7]).numpy())"


def trap(device):
    with pytest.raises(KernelFault, match="trap"):
        kernel(device, "trap").launch()


def test_an_unguarded_script_in_an_uninstalled_checkout_runs_once(fake, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"import sys\nsys.path.insert(0, {str(SOURCE)!r})\n{COPY_BACK}")
    driver_only = os.environ["PYTHONPATH"].split(os.pathsep)[0]

    run = subprocess.run([sys.executable, script], env=os.environ | {"PYTHONPATH": driver_only}, capture_output=True)

    assert (run.returncode, run.stdout, run.stderr) == (0, b"[7]\n", b"")
    assert eventually(lambda: not fake.running())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_child_blocked_in_native_code_dies_with_its_parent(fake, ending):
    fake.set(results={"cuMemcpyDtoH": "block"})
    script = f"import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n{COPY_BACK}"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as parent:
        assert eventually(lambda: fake.events("block"))
        parent.send_signal(ending)
    assert eventually(lambda: not fake.running())


def test_the_child_outlives_the_thread_that_opened_it_but_not_its_device(fake):
    devices = []
    thread = threading.Thread(target=lambda: devices.append(open_device("gpu:0")))
    thread.start()
    thread.join()
    assert devices[0].array([7]).numpy() == 7
    devices.clear()
    assert eventually(lambda: not fake.running())


def test_a_call_blocked_in_native_code_is_one_timeout(fake, monkeypatch):
    fake.set(results={"cuMemFree": "block"})
    with open_device("gpu:0") as device:
        fake.set(results={})
        device.empty(1 << 30, np.uint8)
        with monkeypatch.context() as patch:
            patch.setattr(gpu_device, "CALL_SECONDS", 0.3)
            with pytest.raises(KernelFault, match=r"timeout: freeing memory did not end within 0\.3 s"):
                device.release()
        assert not fake.running()
        assert_works(device)


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGXCPU", "SIGUSR1", "SIGALRM", "SIGRTMIN", "SIGHUP"])
def test_a_signal_from_outside_fails_one_call_and_blames_the_host(fake, name):
    number = getattr(signal, name)
    if signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("the child would ignore it too")
    with open_device("gpu:0") as device:
        resource.prlimit(*fake.running(), resource.RLIMIT_CORE, (0, 0))
        os.kill(*fake.running(), number)
        with pytest.raises(UnusableEnvironment, match=rf"the host killed the GPU's process \(signal {number}:"):
            assert_works(device)
        assert_works(device)


@pytest.mark.parametrize(
    ("result", "error", "message"),
    [("crash", KernelFault, r"crash: .* \(signal 6"), ("no-memory", UnusableEnvironment, "ran out of host memory")],
)
def test_a_child_that_crashes_or_has_no_memory_fails_one_call(fake, result, error, message):
    fake.set(results={"cuEventRecord": result})
    with open_device("gpu:0") as device:
        fake.set(results={})
        with pytest.raises(error, match=message):
            assert_works(device)
        assert_works(device)


def test_a_child_that_cannot_be_started_blames_the_host(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "removed"))
    with pytest.raises(UnusableEnvironment, match="could not be started"):
        open_device("gpu:0")


@pytest.mark.nightly(sample=3)
@pytest.mark.parametrize("stopped", ["parent", "child", "parent child"])
def test_a_run_that_is_suspended_past_a_deadline_goes_on(fake, stopped):
    script = f"""
import pathlib, numpy, blackwell_cts
kernel = blackwell_cts.open_device("gpu:0").compile(pathlib.Path({str(KERNELS)!r})).kernel("run_for")
kernel.launch(numpy.uint64(500_000_000), timeout=2)
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as parent:
        assert eventually(lambda: "run_for" in dict(map(reversed, fake.events("launch"))))
        processes = [{"parent": parent.pid, "child": fake.running()[0]}[name] for name in stopped.split()]
        for process in processes:
            os.kill(process, signal.SIGSTOP)
        time.sleep(2.5)
        for process in processes:  # the parent first, so that it finds no answer
            os.kill(process, signal.SIGCONT)
            time.sleep(0.1)
        assert (parent.stderr.read(), parent.wait()) == (b"", 0)


@pytest.mark.parametrize("size", [8, 8 << 20], ids=["receiving", "sending"])
def test_a_child_that_stays_stopped_blames_the_host(fake, monkeypatch, size):
    with open_device("gpu:0") as device:
        buffer = device.empty(size, np.uint8)
        os.kill(*fake.running(), signal.SIGSTOP)
        with monkeypatch.context() as patch:
            patch.setattr(gpu_device, "CALL_SECONDS", 0.4)
            patch.setattr(channel, "STOPPED_SECONDS", 0.8)
            with pytest.raises(UnusableEnvironment, match="the host stopped the GPU's process"):
                buffer.write(np.zeros(size, np.uint8)) or buffer.numpy()
        assert_works(device)


def test_the_source_of_a_copy_is_kept_until_the_wait(fake):
    with open_device("gpu:0") as device:
        assert_works(device)  # its copy goes with the module, which waits for nothing
    assert not fake.events("freed-source")


@pytest.mark.parametrize("function", ["cuInit", "cuDevicePrimaryCtxRetain"])
def test_a_gpu_is_not_lost_because_the_host_killed_its_next_process(fake, function):
    with open_device("gpu:0") as device:
        device.close()
        fake.set(results={function: "killed"})
        with pytest.raises(UnusableEnvironment, match="the host killed"):
            assert_works(device)
        fake.set(results={})
        assert_works(device)


def test_an_ecc_error_that_prevents_a_context_is_the_gpus_fault(fake):
    fake.set(results={"cuDevicePrimaryCtxRetain": 214})
    with pytest.raises(DeviceLost, match="CUDA_ERROR_ECC_UNCORRECTABLE"):
        open_device("gpu:0")


def test_only_invalid_value_is_a_refusal(fake):
    fake.set(results={"cuTensorMapEncodeTiled": 801})
    with open_device("gpu:0") as device:
        tensor = device.array(np.ones(64, np.float32))
        with pytest.raises(DriverError, match="CUDA_ERROR_NOT_SUPPORTED"):
            device.tensor_map(tensor, (32,))
        assert tensor.numpy().all()


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"results": {"cuLaunchKernelEx": 719}}, "a trivial kernel failed: cuLaunchKernelEx"),
        ({"results": {"cuDevicePrimaryCtxRetain": 46}}, "CUDA_ERROR_DEVICE_UNAVAILABLE"),
        ({"gpus": [{"lost": True}]}, "the driver no longer starts"),
    ],
)
def test_a_gpu_that_does_not_recover_is_lost_at_once_and_for_good(fake, settings, why):
    with open_device("gpu:0") as device:
        fake.set(**settings)
        trap(device)
        for _ in range(3):
            with pytest.raises(DeviceLost, match=rf"gpu:0 .* was lost after a fault \(trap\): .*{why}"):
                device.array([1])
            fake.set(results={}, gpus=[{}])
            device.release()
    assert len(fake.events("init")) == 2
    assert not fake.running()


def test_losing_one_gpu_does_not_move_the_others(fake):
    fake.set(gpus=[{}, {}])
    with open_device("gpu:0") as first, open_device("gpu:1") as second:
        trap(first)
        trap(second)
        fake.set(gpus=[{"lost": True}, {}])
        with pytest.raises(DeviceLost, match="no longer lists it"):
            assert_works(first)
        assert_works(second)
    assert [gpu for _, gpu in fake.events("context")] == [0, 1, 1]


def test_a_gpu_that_is_only_full_after_a_fault_is_not_lost(fake):
    with open_device("gpu:0") as device:
        trap(device)
        fake.set(gpus=[{"memory": 0}])
        with pytest.raises(UnusableEnvironment, match="out of memory"):
            assert_works(device)
        fake.set(gpus=[{}])
        assert_works(device)


def test_the_parent_never_loads_the_driver(gpu):
    script = f"{COPY_BACK}\nblackwell_cts.device.compiler.compile_cuda('// {os.urandom(8).hex()}', 'sm_90a')\n"
    script += "assert 'libcuda.so' not in open('/proc/self/maps').read()"
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(SOURCE)}, check=True)

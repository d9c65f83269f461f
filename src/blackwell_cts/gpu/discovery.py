"""Which GPUs there are."""

from collections.abc import Sequence
from pathlib import Path

from blackwell_cts import arch
from blackwell_cts.device import DeviceInfo
from blackwell_cts.gpu import advice, process
from blackwell_cts.gpu.messages import DriverError, Gpu
from blackwell_cts.gpu.process import NoAnswer, Process

_NVIDIA_VENDOR = "0x10de"
_DRIVER_FILES = ("proc/driver/nvidia", "dev/nvidiactl", "usr/lib/wsl/lib/libcuda.so.1")


def nvidia_hardware_present(root: Path = Path("/")) -> bool:
    """Whether there is an NVIDIA driver or an NVIDIA PCI device, working or not. CUDA is not initialised."""
    vendors = root.glob("sys/bus/pci/devices/*/vendor")
    return any((root / file).exists() for file in _DRIVER_FILES) or any(
        vendor.read_text().strip() == _NVIDIA_VENDOR for vendor in vendors
    )


def find_gpus() -> list[DeviceInfo]:
    """Every GPU that CUDA_VISIBLE_DEVICES leaves visible. No context is created.

    Raises UnusableEnvironment if there is none, or if one is unsupported: it must not go untested unnoticed.
    """
    child = Process(is_silent=True)
    try:
        gpus = visible_gpus(child)
    finally:
        child.end()
    if not gpus:
        raise advice.no_such_gpu("GPU", 0)
    return [describe(ordinal, gpu) for ordinal, gpu in enumerate(gpus)]


def named(which: str, gpus: Sequence[DeviceInfo]) -> DeviceInfo:
    """The GPU with this ordinal or UUID."""
    for info in gpus:
        if which in (info.name.removeprefix("gpu:"), info.uuid):
            return info
    raise advice.no_such_gpu(f"gpu:{which}" if which.isdigit() else which, len(gpus))


def visible_gpus(child: Process) -> list[Gpu]:
    try:
        return list(child.request([("visible_gpus", ())], process.START_SECONDS))
    except DriverError as error:
        raise advice.cannot_initialise(error) from None
    except NoAnswer as error:
        raise advice.no_answer(str(error)) from None


def describe(ordinal: int, gpu: Gpu) -> DeviceInfo:
    name = f"gpu:{ordinal}"
    target = arch.target_of(*gpu.capability)
    if target is None:
        raise advice.unsupported(name, gpu)
    is_exclusive = gpu.compute_mode == "EXCLUSIVE_PROCESS"
    return DeviceInfo(name, target, True, gpu.product, gpu.sm_count, gpu.uuid, gpu.driver, is_exclusive)

"""Finds the visible GPUs, without initialising CUDA in this process."""

import contextlib
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from blackwell_cts import arch
from blackwell_cts.device import DeviceInfo
from blackwell_cts.gpu import advice, process
from blackwell_cts.gpu.messages import DriverError, Gpu
from blackwell_cts.gpu.process import Killed, NoAnswer, Process

_NVML_SECONDS = 5.0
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
    free: dict[str, int] = {}
    asking_nvml = threading.Thread(target=lambda: free.update(_free_memory()), daemon=True)
    asking_nvml.start()
    child = Process(has_context=False)
    try:
        gpus = visible_gpus(child)
    finally:
        child.end()
        asking_nvml.join()
    if not gpus:
        raise advice.no_such_gpu("GPU", 0)
    return [replace(describe(ordinal, gpu), free_memory=free.get(gpu.uuid)) for ordinal, gpu in enumerate(gpus)]


def _free_memory() -> dict[str, int]:
    """Each GPU's free bytes by UUID, or nothing if NVML is slow: one hung GPU must not hold up the others."""
    with contextlib.suppress(NoAnswer, Killed):
        child = Process(has_context=False)
        try:
            return dict(child.request([("free_memory_by_uuid", ())], _NVML_SECONDS))
        finally:
            child.end()
    return {}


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

"""Which devices a run uses, and whether this machine can run them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from blackwell_cts import backends, gpu
from blackwell_cts.device import Device, DeviceInfo, compiler
from blackwell_cts.errors import UnusableEnvironment


@dataclass(frozen=True)
class DeviceChoice:
    devices: list[DeviceInfo] = field(default_factory=list)
    nvrtc: str = ""
    problem: str = ""  # why there are no devices, and what to do


def choose(names: Sequence[str] | None, *, may_fall_back: bool) -> DeviceChoice:
    """The default is every GPU. Only a machine with no NVIDIA hardware takes the model: a broken driver must show."""
    if names is None:
        is_laptop = may_fall_back and "CI" not in os.environ and not gpu.nvidia_hardware_present()
        names = ["model:sm_100a" if is_laptop else "gpu"]
    try:
        nvrtc = compiler.nvrtc_version()
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        return DeviceChoice(
            problem=f"NVRTC could not be loaded ({reason}). Run `pip install 'nvidia-cuda-nvrtc>=13,<14'`."
        )
    try:
        return DeviceChoice(_named(names), nvrtc)
    except UnusableEnvironment as error:
        return DeviceChoice(nvrtc=nvrtc, problem=str(error))


def check_alive(device: Device) -> None:
    """Raises unless the device can still do the least that a case asks."""
    device.array(np.zeros(1, np.uint8)).numpy()


def _named(names: Sequence[str]) -> list[DeviceInfo]:
    parsed = [backends.parse_device_name(name) for name in names]
    gpus = gpu.find_gpus() if any(name.backend == "gpu" for name in parsed) else []
    chosen: dict[str, DeviceInfo] = {}
    for name, (backend, which) in zip(names, parsed, strict=True):
        if backend == "model":
            with backends.open_device(name) as model:
                chosen[name] = model.info
        else:
            chosen |= {info.name: info for info in ([gpu.named(which, gpus)] if which else gpus)}
    return list(chosen.values())

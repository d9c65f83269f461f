"""Parses device names such as "gpu:0" and "model:sm_100a", and opens the device."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from blackwell_cts.arch import TARGETS
from blackwell_cts.device import Device


class DeviceName(NamedTuple):
    backend: str  # "gpu" or "model"
    which: str  # a GPU's ordinal or UUID, or the model's target; empty for every GPU

    def __str__(self) -> str:
        return f"{self.backend}:{self.which}" if self.which else self.backend


def parse_device_name(name: str) -> DeviceName:
    backend, _, which = name.partition(":")
    if name == "gpu":
        return DeviceName("gpu", "")
    if backend == "gpu" and re.fullmatch("[0-9]+", which):
        return DeviceName("gpu", str(int(which)))
    if uuid := re.fullmatch("(?:gpu:)?(GPU|MIG)(-[0-9a-f-]+)", name, re.IGNORECASE):
        return DeviceName("gpu", uuid[1].upper() + uuid[2].lower())
    if name == "model":
        return DeviceName("model", "sm_100a")
    if backend == "model" and which in TARGETS:
        return DeviceName("model", which)
    raise ValueError(
        f"no device is named {name!r}: use gpu, gpu:N, a UUID as `nvidia-smi -L` gives it, model, "
        f"or model:TARGET with one of {', '.join(TARGETS)}"
    )


def open_device(
    name: str,
    *,
    strict: bool = False,
    allow: Iterable[str] = (),
    timeout: float | None = None,
    every_sm: bool | None = None,
    jit: bool = False,
    sm_count: int | None = None,
) -> Device:
    """Open "gpu:N", a GPU's UUID, "model:TARGET" or "model", which is "model:sm_100a".

    `strict` and `allow` choose the model's findings, and `sm_count` how many SMs it has; a GPU ignores them.
    `timeout` is each launch's deadline in seconds.
    `every_sm` is whether `launch_on_every_sm` makes copies: by default it does on a GPU, and not on the model.
    `jit` gives a GPU's driver the PTX to compile, in place of the cubin; the model ignores it.
    """
    backend, which = parse_device_name(name)
    device: Device
    if not which:
        raise ValueError("'gpu' names every GPU, but only one can be opened: use gpu:N")
    if timeout is not None and not timeout > 0:
        raise ValueError(f"timeout={timeout} must be above 0")
    if backend == "gpu":
        from blackwell_cts import gpu

        ordinal = which if which.isdigit() else gpu.named(which, gpu.find_gpus()).name.removeprefix("gpu:")
        device = gpu.GpuDevice(int(ordinal), jit)
    else:
        from blackwell_cts.model import ModelDevice

        device = ModelDevice(which) if sm_count is None else ModelDevice(which, sm_count)
    device.strict, device.allow = strict, frozenset([allow] if isinstance(allow, str) else allow)
    device.timeout = timeout or device.timeout
    if every_sm is not None:
        device.every_sm = every_sm
    return device

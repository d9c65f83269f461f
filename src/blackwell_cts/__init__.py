"""A conformance suite for NVIDIA Blackwell, and the two kinds of device that it runs on."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from blackwell_cts import fmha
    from blackwell_cts.backends import open_device
    from blackwell_cts.device import Buffer, Device, Kernel, Module
    from blackwell_cts.errors import (
        CompileError,
        DeviceLost,
        KernelFault,
        KernelWarning,
        LaunchError,
        TensorMapError,
        UnsupportedInstruction,
        UnusableEnvironment,
    )
    from blackwell_cts.tensor_map import TensorMap
    from blackwell_cts.triton import launch_triton, triton_on
    from blackwell_cts.version import __version__

__all__ = [
    "Buffer",
    "CompileError",
    "Device",
    "DeviceLost",
    "Kernel",
    "KernelFault",
    "KernelWarning",
    "LaunchError",
    "Module",
    "TensorMap",
    "TensorMapError",
    "UnsupportedInstruction",
    "UnusableEnvironment",
    "__version__",
    "fmha",
    "launch_triton",
    "open_device",
    "triton_on",
]
_HOMES = ("version", "errors", "tensor_map", "device", "backends", "triton")


def __getattr__(name: str) -> object:
    """A name is imported at its first use, so that each of a run's many processes loads only what it needs."""
    if name == "fmha":
        return importlib.import_module("blackwell_cts.fmha")
    for module in _HOMES if name in __all__ else ():
        if hasattr(home := importlib.import_module(f"blackwell_cts.{module}"), name):
            return getattr(home, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

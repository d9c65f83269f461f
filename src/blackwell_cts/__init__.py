"""A conformance suite for NVIDIA Blackwell, and the two kinds of device that it runs on."""

import importlib
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from blackwell_cts import fmha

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


def __getattr__(name: str) -> object:
    """`fmha` is imported at its first use. It needs ml_dtypes, which would slow the start of every GPU's process."""
    if name == "fmha":
        return importlib.import_module("blackwell_cts.fmha")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

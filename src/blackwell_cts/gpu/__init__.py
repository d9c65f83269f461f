"""A real GPU. The driver runs in a child process (`child/`), so this one never initialises CUDA."""

from blackwell_cts.gpu.device import GpuDevice
from blackwell_cts.gpu.discovery import find_gpus, named, nvidia_hardware_present
from blackwell_cts.gpu.messages import DriverError
from blackwell_cts.gpu.watcher import Watcher

__all__ = ["DriverError", "GpuDevice", "Watcher", "find_gpus", "named", "nvidia_hardware_present"]

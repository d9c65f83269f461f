"""A device that a case takes for a GPU. It compiles what it is given, and executes nothing."""

from pathlib import Path

import numpy as np

from blackwell_cts import gpu, tensor_map_rules
from blackwell_cts.arrays import Array
from blackwell_cts.device import Device, DeviceInfo, Kernel, Module, Primary
from blackwell_cts.device.signature import Dim3, Launch
from blackwell_cts.tensor_map import MapFields, TensorMap

_SM_COUNT = 148  # a B200's. The count sizes launches, and no kernel is compiled for it
_ADDRESS = 1 << 40  # of every buffer
_MAP = bytes(128)
_SECONDS = 60.0  # of every launch, which ends a case that runs for a share of the GPU's time


def info_for(target: str) -> DeviceInfo:
    return DeviceInfo("gpu:0", target, True, "no GPU: compiling only", _SM_COUNT, "GPU-none", "none")


class IdleGpu(Device):
    """A device that skips every launch and write. Its memory reads as zeros."""

    keeps_time = True

    def __init__(self, target: str) -> None:
        super().__init__(info_for(target), _SECONDS)
        for source in Path(gpu.__file__).parent.glob("*.cu"):  # which a GPU loads as it opens
            self.compile(source)

    def close(self) -> None:
        pass

    def free_memory(self) -> tuple[int, bool]:
        return 100 << 30, False

    def _allocate(self, size: int, unmapped_after: bool) -> int:
        return _ADDRESS

    def _release(self) -> None:
        pass

    def _read(self, address: int, size: int) -> Array:
        return np.zeros(size, np.uint8)

    def _write(self, address: int, data: Array) -> None:
        pass

    def _encode(self, fields: MapFields) -> bytes | None:
        return None if tensor_map_rules.violations(fields, self.target) else _MAP

    def _replace_address(self, tensor_map: TensorMap, address: int) -> bytes | None:
        return None if tensor_map_rules.address_violations(address) else _MAP

    def _set_variable(self, module: Module, name: str, data: bytes) -> None:
        pass

    def _launch(self, kernel: Kernel, launch: Launch, primary: Primary | None = None) -> float:
        return _SECONDS

    def _resident_clusters(self, kernel: Kernel, block: Dim3, cluster: Dim3, shared: int) -> int:
        return 1  # so that a launch has few copies to prepare

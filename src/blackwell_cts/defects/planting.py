"""What a defect is, and how a device's kernels come to carry one."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from blackwell_cts.device import Device, Module, compiler
from blackwell_cts.device.cache import Binary
from blackwell_cts.device.registers import assembled_registers
from blackwell_cts.device.signature import read_signatures
from blackwell_cts.paths import KERNELS

BAD_SM = 5  # of every named defect
_REGISTER_LIMITS = (64, 72, 80, 96, 128, 168, 255)  # the most for a block of 1,024 threads, of 896, and so on to 256


class Defect(Protocol):
    @property
    def needs(self) -> str | None:
        """The feature, if any, that a target needs for this defect to have an effect."""

    @property
    def hangs(self) -> bool:
        """Whether the defect makes an mbarrier wait time out, which faults a GPU."""

    def planted_in(self, ptx: str) -> str:
        """The PTX with the defect. PTX that has nothing for it to strike comes back unchanged."""


def plant(device: Device, defect: Defect) -> None:
    """From now on, `device.module()` gives the files under `kernels/` this defect, in place of any earlier one."""

    def build(path: Path, options: Sequence[str]) -> Module:
        if not path.is_relative_to(KERNELS):
            return device.compile(path, options)
        sound = device.compile(path, [*options, *options_for(defect)])

        def instantiate(name: str) -> Binary:
            assert sound.instantiate
            return with_defect(sound.instantiate(name), defect, device.target)

        return Module(device, with_defect(sound.binary, defect, device.target), instantiate=instantiate)

    device.build_module = build


def options_for(defect: Defect) -> list[str]:
    """NVRTC's options for a kernel that will carry the defect."""
    return ["-DWAIT_SECONDS=0.5"] if defect.hangs else []


def with_defect(sound: Binary, defect: Defect, target: str) -> Binary:
    ptx = defect.planted_in(sound.ptx)
    return sound if ptx == sound.ptx else compiler.assemble_ptx(_with_register_limits(ptx, sound), target)


def _with_register_limits(ptx: str, sound: Binary) -> str:
    """Give each unbounded kernel a .maxnreg, so that the defect's extra registers do not lower its occupancy."""
    for name, kernel in read_signatures(sound.ptx).items():
        is_bounded = kernel.required_block or kernel.largest_block or kernel.most_registers
        if not is_bounded and (count := assembled_registers(sound, kernel)):
            limit = next((limit for limit in _REGISTER_LIMITS if count <= limit), _REGISTER_LIMITS[-1])
            ptx = re.sub(rf"\.entry\s+{re.escape(name)}\s*\([^{{]*", rf"\g<0>.maxnreg {limit}\n", ptx, count=1)
    return ptx

"""Each SM's copy of a launch's outputs. The device fills and compares them, so the host reads only distinct ones."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.device import Buffer, Device
from blackwell_cts.device.interface import Argument
from blackwell_cts.errors import LaunchError
from blackwell_cts.every_sm.arguments import PerSm

NOT_STARTED = 0xFFFFFFFF  # in `smid_of_block`, for a block that cluster launch control cancelled
MOST_BYTES = 4 << 30

_KERNELS = str(Path(__file__).with_name("copies.cu"))
_GUARD = 4096
_ALIGNMENT = 1024
_THREADS = 128
_BYTES_PER_BLOCK = 32 << 10


@dataclass(frozen=True)
class Comparison:
    """What the device found when it compared the copies. Each array has an entry for each copy."""

    sms: Array  # the %smid of each (copy, block)
    differs: Array
    overran: Array


class Copies:
    """All the copies of one launch's outputs.

    Scratch memory holds two flags for each copy, a count of the blocks that have started, each block's %smid, and then
    each output's copies. The copies of a pinned output are in pinned memory instead.
    """

    def __init__(self, device: Device, outputs: Sequence[PerSm], count: int, blocks_per_copy: int) -> None:
        self.outputs = list({output.buffer.address: output for output in outputs}.values())
        self.count = count
        self._device = device
        self._header = np.zeros(2 * count + 1 + count * blocks_per_copy, np.uint32)
        self._header[2 * count + 1 :] = NOT_STARTED
        offsets, size = [], _aligned(self._header.nbytes)
        for output in self.outputs:
            offsets.append(size)
            size += count * _stride(output)
        if size > MOST_BYTES:
            raise LaunchError(f"{count} copies of these outputs take {size:,} bytes, over the {MOST_BYTES:,} allowed")
        self._scratch = device.scratch(size)
        self._homes: dict[int, tuple[Buffer, int]] = {}  # by an output's address: what holds its copies, and where
        for output, offset in zip(self.outputs, offsets, strict=True):
            pinned = output.buffer.is_pinned and device.pinned(np.zeros(count * _stride(output), np.uint8))
            self._homes[output.buffer.address] = (pinned, 0) if pinned else (self._scratch, offset)
        self._masks = [np.uint64(0) if each.mask is None else device.array(each.mask) for each in self.outputs]
        self.smid_of_block = self._scratch.address + 8 * count  # for `EverySm::census`, which starts with a count

    def addresses(self, output: PerSm) -> range:
        home, offset = self._homes[output.buffer.address]
        first = home.address + offset + _GUARD
        return range(first, first + self.count * _stride(output), _stride(output))

    def fill(self) -> None:
        """Fill each copy with the present contents of its buffer."""
        self._scratch.write(self._header)
        for output in self.outputs:
            self._queue("fill", output, self.count, output.buffer)

    def compare(self, reference: int) -> Comparison:
        differs, overran = (np.uint64(self._scratch.address + offset) for offset in (0, 4 * self.count))
        if reference:  # an earlier comparison has set flags
            self._scratch.write(self._header[: self.count])
        for output, mask in zip(self.outputs, self._masks, strict=True):
            self._queue("compare", output, self.count, np.uint32(reference), mask, differs, overran)
        header = self._scratch.read(0, self._header.nbytes).view(np.uint32)
        flags = header[: 2 * self.count].reshape(2, -1) != 0
        return Comparison(header[2 * self.count + 1 :].reshape(self.count, -1), *flags)

    def groups(self, first: Comparison) -> list[Array]:
        """The copies that gave each distinct result, the commonest first. `first` compared them with copy 0."""
        groups, left = [np.flatnonzero(~first.differs)], first.differs
        while left.any():
            reference = int(left.argmax())
            alike = left & ~self.compare(reference).differs
            alike[reference] = True  # so that this ends, even if the comparison itself goes wrong
            groups.append(np.flatnonzero(alike))
            left = left & ~alike
        return sorted(filter(len, groups), key=len, reverse=True)

    def read(self, copy: int) -> list[Array]:
        """The bytes of each output in one copy."""
        homes = ((output, self._homes[output.buffer.address][0]) for output in self.outputs)
        return [home.read(self.addresses(it)[copy] - home.address, it.buffer.nbytes) for it, home in homes]

    def keep(self, copy: int) -> None:
        """Put one copy's results in the buffers."""
        for output in self.outputs:
            self._queue("keep", output, 1, np.uint32(copy), output.buffer)

    def _queue(self, kernel: str, output: PerSm, copies: int, *arguments: Argument) -> None:
        stride = _stride(output)
        layout = struct.pack("4Q", self.addresses(output).start - _GUARD, stride, _GUARD, output.buffer.nbytes)
        grid = (-(-stride // _BYTES_PER_BLOCK), copies)
        self._device.module(_KERNELS).kernel(kernel).queue(layout, *arguments, grid=grid, block=_THREADS)


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _stride(output: PerSm) -> int:
    return _aligned(output.buffer.nbytes) + 2 * _GUARD

"""Byte-addressed memories."""

import bisect
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks.map_fences import MapFences
from blackwell_cts.model.machine.addresses import GLOBAL_START, WINDOWS, align_up

if TYPE_CHECKING:
    from blackwell_cts.model.machine.block import Block

_GAP = 1 << 20  # between buffers, so that a stray access reaches no other
_WIDEST = 128  # bytes in one access
MAP_SIZE, MAP_ALIGNMENT = 128, 64  # of a tensor map
UNINITIALISED = 0xFF  # in each unwritten byte of shared or local memory: NaN in every float type that has one


@dataclass(eq=False)
class Memory:
    """`data` starts at the generic address `start`; bytes from `first` to `size` may be accessed."""

    space: str
    start: int
    size: int
    data: Array
    first: int = 0
    block: "Block | None" = None  # the owner of shared memory

    @staticmethod
    def new(space: str, start: int, size: int, fill: int = 0, copies: int = 1) -> "Memory":
        padded = align_up(size, _WIDEST) * copies
        data = np.full(padded, fill, np.uint8) if fill else np.zeros(padded, np.uint8)
        return Memory(space, start, size, data)

    @functools.cached_property
    def addresses(self) -> range:
        return range(self.start, self.start + len(self.data))

    @functools.cached_property
    def next_start(self) -> int:
        """The address of the buffer that is allocated after this one."""
        return self.start + align_up(self.size, _GAP) + _GAP

    def __str__(self) -> str:
        origin = self.start - WINDOWS[self.space]
        return f"{self.space} memory from {origin + self.first:#x} to {origin + self.size:#x}"


class GlobalMemory:
    """Buffers at ever higher addresses, so that a stale address reaches nothing. Untouched pages cost nothing."""

    def __init__(self) -> None:
        self.buffers: list[Memory] = []
        self._starts: list[int] = []
        self.map_fences = MapFences()
        self._next = GLOBAL_START

    def allocate(self, size: int) -> Memory:
        self.buffers.append(Memory.new("global", self._next, size))
        self._starts.append(self._next)
        self._next = self.buffers[-1].next_start
        return self.buffers[-1]

    def free(self, buffer: Memory) -> None:
        index = bisect.bisect_left(self._starts, buffer.start)
        del self.buffers[index], self._starts[index]

    def possible_tensor_maps(self, addresses: range) -> Iterator[tuple[int, bytes]]:
        """The address and contents of each place in part of a buffer that starts, as a map does, with an address."""
        buffer = self.nearest(addresses.start)
        assert buffer
        data = buffer.data[addresses.start - buffer.start :]
        words = data[: len(addresses)].view(np.uint64)[:: MAP_ALIGNMENT // 8]
        for offset in (MAP_ALIGNMENT * np.flatnonzero((words >= GLOBAL_START) & (words < self._next))).tolist():
            if offset + MAP_SIZE <= len(data):
                yield addresses.start + offset, data[offset : offset + MAP_SIZE].tobytes()

    def was_released(self, address: int) -> bool:
        """Whether an address that is near no buffer was once given to one."""
        return GLOBAL_START <= address < self._next

    def nearest(self, address: int) -> Memory | None:
        index = bisect.bisect(self._starts, address + _GAP // 2)
        buffer = self.buffers[index - 1] if index else None
        return buffer if buffer and address < buffer.next_start - _GAP // 2 else None

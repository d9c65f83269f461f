"""Places buffers in device memory. The parent process does this itself, so most buffers need no call to the child."""

from collections.abc import Callable
from dataclasses import dataclass

ALIGNMENT = 1024
GUARD = 4096  # checked bytes on each side of a buffer
MAPPED_AFTER = 128 << 10  # some Blackwell drivers make TMA read this far past a tensor
CHUNK = 32 << 20


@dataclass(frozen=True)
class Placement:
    address: int
    size: int
    guard_after: int = GUARD

    @property
    def guards(self) -> list[tuple[int, int]]:
        """The start and end of each run of guard bytes."""
        end = self.address + self.size
        return [(self.address - GUARD, self.address), (end, end + self.guard_after)]


class Arena:
    """A bump allocator. It fills the first chunk, which is never freed, and then chunks from `allocate(size)`."""

    def __init__(self, first_chunk: int, allocate: Callable[[int], int]) -> None:
        self._first_chunk = first_chunk
        self._allocate = allocate
        self.clear()

    def clear(self) -> None:
        self.placements: list[Placement] = []
        self._free = range(self._first_chunk, self._first_chunk + CHUNK)

    def place(self, size: int) -> Placement:
        needed = _room_for(size)
        if needed > CHUNK // 2:  # it gets a chunk to itself, so that at most half of any chunk goes unused
            return self.place_apart(size, self._allocate)
        if needed > len(self._free):
            start = self._allocate(CHUNK)
            self._free = range(start, start + CHUNK)
        address = _after_guard(self._free.start)
        self._free = range(address + size + GUARD, self._free.stop)
        return self.add(Placement(address, size))

    def place_apart(self, size: int, allocate: Callable[[int], int]) -> Placement:
        return self.add(Placement(_after_guard(allocate(_room_for(size))), size))

    @property
    def grown(self) -> bool:
        """Whether a buffer lies outside the first chunk."""
        return any(not 0 <= each.address - self._first_chunk < CHUNK for each in self.placements)

    def add(self, placement: Placement) -> Placement:
        self.placements.append(placement)
        return placement

    def explain(self, address: int) -> str:
        """Where a guard byte is, in terms of its buffer."""
        owner = next(each for each in self.placements if any(start <= address < end for start, end in each.guards))
        return f"offset {address - owner.address} of the buffer of {owner.size} bytes at {owner.address:#x}"


def _room_for(size: int) -> int:
    return GUARD + ALIGNMENT + size + MAPPED_AFTER


def _after_guard(start: int) -> int:
    return -(-(start + GUARD) // ALIGNMENT) * ALIGNMENT

"""The checked way to reach memory: addresses are resolved and bounded, and accesses recorded."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from blackwell_cts.arrays import Array, DType
from blackwell_cts.model.checks import causes
from blackwell_cts.model.checks.access import Access, Footprint, Strong, Unit
from blackwell_cts.model.machine.addresses import CTA_RANK, WINDOW_SIZE, WINDOWS
from blackwell_cts.model.machine.lanes import WARP_SIZE
from blackwell_cts.model.machine.memory import UNINITIALISED, Memory
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.flags import any_set

if TYPE_CHECKING:
    from blackwell_cts.model.machine.block import Block


_SPACE_OF_WINDOW = {start // WINDOW_SIZE: space for space, start in WINDOWS.items() if start}
_ALL = slice(None)
_RACY = ("shared", "global")  # the spaces that several threads can write


class Span:
    """`width` aligned bytes at each of some addresses, all of which have been checked to exist."""

    def __init__(
        self, warp: Warp, space: str, addresses: Array, width: int, used: Array | None = None, is_by_lane: bool = False
    ) -> None:
        """`space` is as PTX spells it, or "" for generic addresses. `used` is how many of each `width` must exist.

        If it `is_by_lane`, the addresses are one for each active lane, once or several times over.
        """
        self.warp, self.width, self.count = warp, width, len(addresses)
        self._is_by_lane = is_by_lane
        self._addresses = remaining = addresses.astype(np.int64, copy=False)
        self.parts: list[
            tuple[Memory, Array | slice, Array]
        ] = []  # a memory, which addresses, their indices in `width`s
        _check_aligned(warp, space, remaining, width)
        which: Array | slice = _ALL
        while len(remaining):
            lowest = remaining.argmin()
            memory, origin = find(warp, space, remaining.item(lowest), width if used is None else 1)
            offsets = remaining - _scalar(origin) if origin else remaining
            reached, limit = (offsets, memory.size - width) if used is None else (offsets + used[which], memory.size)
            if memory.space == "local":
                offsets = offsets + np.array(warp.lanes)[which] * (len(memory.data) // WARP_SIZE)
            if reached.item(reached.argmax()) <= limit:
                self.parts.append((memory, which, offsets >> _scalar(width.bit_length() - 1)))
                break
            inside = reached <= limit
            if not inside[lowest]:
                _fault_outside(warp, space, remaining.item(lowest), width, memory)
            indices = np.arange(self.count)[which]
            self.parts.append((memory, indices[inside], offsets[inside] // width))
            which, remaining = indices[~inside], remaining[~inside]

    @staticmethod
    def contiguous(warp: Warp, space: str, address: int, size: int, width: int) -> "Span":
        find(warp, space, address, size)
        return Span(warp, space, np.arange(address, address + size, width), width)

    @staticmethod
    def of_lanes(warp: Warp, space: str, addresses: Array, width: int) -> "Span":
        """The span that the active lanes access, given every lane's address."""
        return Span(warp, space, warp.pick(addresses), width, is_by_lane=True)

    def load(self, begin: Callable[[Warp], Access] | None = None) -> Array:
        """An ordinary load: check it against earlier accesses, and read. `begin` makes the access, if it is special."""
        if self.count and (len(self.parts) > 1 or self.parts[0][0].space in _RACY):
            self.record(begin(self.warp) if begin else Access.begin(self.warp, Unit.THREAD, writes=False))
        return self.read()

    def store(self, rows: Array, strong: Strong | None = None) -> Access:
        """An ordinary store: check it against earlier accesses, and write. Several threads may store one value."""
        access = Access.begin(self.warp, Unit.THREAD, True, strong)
        if self.count and self.warp.grid.findings.language != "cuda":
            access.has_replicas = self.parts[0][0].space == "shared"
        self.record(access, rows)
        self.write(rows)
        if access.footprint and not strong and self.count > 1 and self.read().tobytes() != rows.tobytes():
            lane = self.warp.lanes[(self.read() != rows).any(axis=1).argmax()]
            cause = causes.REPLICAS_DIFFER if access.has_replicas else causes.RACE_IN_ONE_STORE
            self.warp.report(cause, f"lane {lane} and another store different values to one address")
        return access

    def begin_read(self, unit: Unit) -> Access:
        return self.record(Access.begin(self.warp, unit, writes=False))

    def begin_write(self, unit: Unit, strong: Strong | None = None) -> Access:
        return self.record(Access.begin(self.warp, unit, True, strong))

    def read(self) -> Array:
        """Read a row of bytes for each address. As with `write`, the caller records the access."""
        pieces = [memory.data.reshape(-1, self.width).take(indices, 0) for memory, _, indices in self.parts]
        return self._in_order(pieces, (self.width,), np.uint8)

    def write(self, rows: Array) -> None:
        items = np.ascontiguousarray(rows, np.uint8).view(_row_type(self.width)).ravel()
        for memory, which, indices in self.parts:
            if memory.space in ("const", "param"):
                self.warp.fault("illegal-address", f"writes to {memory}, which is read-only")
            memory.data.view(items.dtype)[indices] = items[which]

    def record(self, access: Access, rows: Array | None = None) -> Access:
        """Check the access against earlier ones. `rows` is what an ordinary store is about to write."""
        for memory, which, indices in self.parts:
            if self.warp.tmem_loads.holders or self.warp.cluster.stores_in_doubt:
                shadow = memory.block.shared_shadow if memory.block else None
                self.warp.tmem_loads.follow_through_memory(access, access.reads, shadow, indices, self.width)
            if memory.space not in _RACY:
                continue
            if self._is_by_lane:
                access.footprint = access.footprint or Footprint(self.starts(), self.width)
            if access.unit is Unit.THREAD:
                self.warp.timeline.lane_order.unmet |= access.lanes
            unchanged = None if rows is None else functools.partial(self._unchanged, rows, which)
            if memory.block:
                memory.block.note_smem_access(self.warp, access)
                memory.block.shared_shadow.record(access, indices, self.width, unchanged)
            else:
                self.warp.grid.global_shadow.record(access, memory.addresses, indices, self.width, unchanged)
        return access

    def _unchanged(self, rows: Array, which: Array | slice) -> Array:
        same: Array = self.read()[which] == rows[which]
        return same

    def starts(self) -> Array:
        """The span's addresses, as generic addresses."""
        if len(self.parts) == 1 and self.parts[0][0].space == "global":
            return self._addresses
        pieces = [indices * _scalar(self.width) + _scalar(memory.start) for memory, _, indices in self.parts]
        return self._in_order(pieces, (), np.int64)

    def _in_order(self, pieces: list[Array], shape: tuple[int, ...], dtype: type) -> Array:
        """Merge the pieces from each part of the span into one item for each address, in the addresses' order."""
        if len(pieces) == 1:
            return pieces[0]
        items: Array = np.empty((self.count, *shape), dtype)
        for (_, which, _), piece in zip(self.parts, pieces, strict=True):
            items[which] = piece
        return items


@functools.cache
def _row_type(width: int) -> DType:
    """A dtype that holds `width` bytes as one element, which numpy scatters faster than a row."""
    return np.dtype(f"V{width}")


@functools.lru_cache(maxsize=1024)
def _scalar(value: int) -> Array:
    """An int as a numpy scalar, made once: converting it takes numpy as long as computing 32 lanes with it."""
    return np.array(value, np.int64)


def _check_aligned(warp: Warp, space: str, addresses: Array, width: int) -> None:
    if any_set((addresses & _scalar(width - 1)).astype(bool)):
        address = int(addresses[addresses % width != 0][0])
        warp.fault("misaligned-address", f"{space or 'generic'} address {address:#x} is not a multiple of {width}")


def check_global(warp: Warp, addresses: Array, alignment: int) -> None:
    """Check that these addresses are in global memory, for an instruction that needs it even of generic addresses."""
    _check_aligned(warp, "global", addresses, alignment)
    for address in addresses.tolist():
        if space := _SPACE_OF_WINDOW.get(address // WINDOW_SIZE):
            warp.fault("illegal-address", f"address {address:#x} is in {space} memory, which this form cannot reach")


def find(warp: Warp, space: str, address: int, size: int) -> tuple[Memory, int]:
    """The memory that holds `size` bytes at an address, and the address in `space` of that memory's start."""
    window = WINDOWS[space.partition("::")[0]] if space else 0
    if window == WINDOWS["shared"]:
        window -= address - address % WINDOW_SIZE  # an address wider than its state space's is truncated
    found = _SPACE_OF_WINDOW.get((address + window) // WINDOW_SIZE, "global")
    memory: Memory | None
    if space and not space.startswith(found):
        memory = None
    elif found == "global":
        memory = warp.grid.global_memory.nearest(address)
    elif found == "shared":
        rank, blocks = CTA_RANK.of(address), warp.cluster.blocks
        own_only = space in ("shared", "shared::cta")
        memory = blocks[warp.block.rank if own_only or rank >= len(blocks) else rank].shared
    elif found == "local":
        memory = warp.local = warp.local or Memory.new(
            found, WINDOWS[found], warp.grid.program.local_size, UNINITIALISED, WARP_SIZE
        )
    else:
        memory = warp.grid.constants if found == "const" else warp.grid.parameters
    if memory is None or not memory.first <= address + window - memory.start <= memory.size - size:
        _fault_outside(warp, space, address, size, memory)
    return memory, memory.start - window


def _fault_outside(warp: Warp, space: str, address: int, size: int, nearest: Memory | None) -> NoReturn:
    if not nearest and warp.grid.global_memory.was_released(address):
        text = f"global address {address:#x} is in a buffer that has been freed"
        warp.fault(
            "illegal-address", text, advice="Buffers last until release(): make new pointers and tensor maps after it."
        )
    if nearest and nearest.space == "global":
        name = warp.grid.arguments.name_byte(address, nearest.addresses)
        warp.fault("illegal-address", f"{size} bytes at {name} are outside its buffer of {nearest.size} bytes")
    beside = f"outside {nearest}" if nearest else "in no buffer"
    warp.fault("illegal-address", f"{size} bytes at {space or 'generic'} address {address:#x} are {beside}")


def find_shared(warp: Warp, space: str, address: int, size: int, alignment: int) -> tuple["Block", int]:
    """The block whose shared memory an address is in, and the offset there."""
    if address % alignment:
        warp.fault("misaligned-address", f"shared address {address:#x} is not a multiple of {alignment}")
    memory, origin = find(warp, space, address, size)
    if memory.block is None:
        warp.fault("illegal-address", f"address {address:#x} is not in shared memory")
    return memory.block, address - origin

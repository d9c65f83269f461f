"""Tensor memory (TMEM): each SM's pool of columns, and each block's checked view of its own."""

import functools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.bit_fields import BitField
from blackwell_cts.model.checks import causes
from blackwell_cts.model.checks.access import Access, Excuse, Unit
from blackwell_cts.model.checks.shadow import Shadow
from blackwell_cts.model.machine.tmem_loads import TmemLoad
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.flags import all_set

if TYPE_CHECKING:
    from blackwell_cts.model.machine.block import Block

LANES = 128
COLUMNS = 512

_ADDRESS_COLUMN, _ADDRESS_LANE = BitField(0, 16), BitField(16, 16)
_POISON = 0xFFC0DEAD  # a NaN, in every cell at first


def split_address(address: int) -> tuple[int, int]:
    """The lane and the column of a TMEM address."""
    return _ADDRESS_LANE.of(address), _ADDRESS_COLUMN.of(address)


def cells_at(lanes: Array, columns: Array) -> Array:
    """The index of the cell at each lane and column. The two arrays are broadcast together."""
    cells: Array = lanes * COLUMNS + columns
    return cells


def rectangle(lanes: Array, first: int, count: int) -> Array:
    """The cells of consecutive columns, with a row for each lane. A loop of MMAs asks for the same ones again."""
    return _rectangle(lanes.astype(np.int64, copy=False).tobytes(), first, count)


@functools.lru_cache(maxsize=32)
def _rectangle(lanes: bytes, first: int, count: int) -> Array:
    return cells_at(np.frombuffer(lanes, np.int64)[:, None], np.arange(first, first + count))


def runs_of(cells: Array, column_axis: int | None) -> tuple[Array, int]:
    """Split cells into aligned runs of consecutive columns. Returns the index of each run, and their common width."""
    if column_axis is None:
        return cells.ravel(), 1
    lines = cells.swapaxes(column_axis, -1)
    width = math.gcd(lines.item(0), lines.shape[-1], COLUMNS)
    return lines[..., ::width].ravel() // width, width


class TensorMemoryPool:
    """One SM's cells, by `lane * COLUMNS + column`. They keep what earlier blocks left in them."""

    def __init__(self) -> None:
        self.cells = np.full(LANES * COLUMNS, _POISON, np.uint32)
        self.is_free = np.ones(COLUMNS, bool)

    def read(self, cells: Array) -> Array:
        values: Array = self.cells[cells]
        return values

    def write(self, cells: Array, values: Array) -> None:
        self.cells[cells] = values

    def columns(self, first: int, count: int) -> Array:
        """A view of some columns with a row for each lane, which is much faster to index than the cells are."""
        return self.cells.reshape(LANES, COLUMNS)[:, first : first + count]


@dataclass(frozen=True)
class Allocation:
    columns: range
    made: Access


class TensorMemory:
    def __init__(self, block: "Block") -> None:
        self.block, self.pool = block, block.sm.tmem
        self.allocations: dict[int, Allocation] = {}  # by first column
        self.last_uses: dict[int, list[Access]] = {}  # by first column, for its peer's tcgen05.dealloc to check
        self._frees: list[tuple[range, Access]] = []
        self.last_size = COLUMNS
        self.is_relinquished = False
        self.pair_requests: list[str] = []  # its .cta_group::2 allocations and frees so far
        self.granted: list[int] = []  # first columns that are reserved for it, perhaps by its peer

    @functools.cached_property
    def shadow(self) -> Shadow:
        def name(cell: int) -> str:
            return f"lane {cell // COLUMNS}, column {cell % COLUMNS} of {self.block}'s tensor memory"

        return Shadow("tmem", LANES * COLUMNS, name)

    @functools.cached_property
    def _is_written(self) -> Array:
        return np.zeros(LANES * COLUMNS, bool)

    @functools.cached_property
    def _was_read(self) -> Array:
        """For each cell, whether anything but an MMA that accumulates there has read it."""
        return np.zeros(LANES * COLUMNS, bool)

    def allocate(self, warp: Warp, first: int, size: int) -> None:
        self.allocations[first] = Allocation(range(first, first + size), Access.begin(warp, Unit.THREAD, writes=True))
        self.last_size = size
        self.block.fill_with_leftovers(self.pool.columns(first, size))
        self._is_written.reshape(LANES, COLUMNS)[:, first : first + size] = False
        self.shadow.forget(*runs_of(self.cells_of(self.allocations[first]), 1))

    def free(self, first: int, access: Access) -> None:
        columns = self.allocations.pop(first).columns
        self.pool.is_free[columns] = True
        self._frees.append((columns, access))
        self.block.cluster.grid.progress += 1

    def check_not_freed(self, warp: Warp, column: int) -> None:
        """Fault if a column, which the block does not hold, is one that it has freed."""
        for columns, free in reversed(self._frees):
            if column in columns:
                text = f"uses column {column} of tensor memory after {free.warp} freed it at {free.instruction}"
                warp.fault("tmem-unallocated", text, advice="Free columns once, after every warp's last use of them.")

    @staticmethod
    def cells_of(allocation: Allocation) -> Array:
        """The cells of an allocation, with a row for each lane."""
        return cells_at(np.arange(LANES)[:, None], np.arange(allocation.columns.start, allocation.columns.stop))

    def cells(self, warp: Warp, lanes: Array, columns: Array) -> Array:
        """The cells at these lanes and columns, which the block must hold."""
        self.check_held(warp, lanes, columns)
        return cells_at(lanes, columns)

    def check_held(self, warp: Warp, lanes: Array, columns: Array) -> None:
        """Fault unless these lanes and columns lie in one allocation of the block."""
        low, high = columns.item(columns.argmin()), columns.item(columns.argmax())
        owned = [allocation.columns for allocation in self.allocations.values()]
        if lanes.item(lanes.argmax()) >= LANES or not any(low in span and high in span for span in owned):
            if not any(low in span for span in owned):
                self.check_not_freed(warp, low)
            holds = ", ".join(f"columns {span[0]} to {span[-1]}" for span in owned) or "none"
            reached = f"lanes {lanes.min()} to {lanes.max()}, columns {low} to {high}"
            warp.fault("tmem-unallocated", f"reaches {reached} of tensor memory, of which {self.block} holds {holds}")

    def record(
        self, access: Access, cells: Array, reads: bool, column_axis: int | None = None, load: TmemLoad | None = None
    ) -> None:
        """Check an access against earlier ones. If it `reads`, the cells must have been written.

        It is faster if the cells are a rectangle, with consecutive columns along `column_axis`.
        """
        if not cells.size:
            return
        runs, width = runs_of(cells, column_axis)
        warp = access.warp
        assert isinstance(warp, Warp)
        if warp.tmem_loads.holders or warp.cluster.stores_in_doubt:
            warp.tmem_loads.follow_through_memory(access, reads, self.shadow, runs, width)
        self.shadow.record(access, runs, width)
        if reads and not all_set(self._is_written.reshape(-1, width).take(runs, axis=0)):
            self._report_unwritten(warp, cells, load)
        (self._is_written if access.writes else self._was_read).reshape(-1, width)[runs] = True

    def _report_unwritten(self, warp: Warp, cells: Array, load: TmemLoad | None) -> None:
        unwritten = cells[~self._is_written[cells]]
        text = f"reads {self.shadow.name_cell(int(unwritten[0]))}, which nothing has written since it was allocated"
        if load and unwritten.size < cells.size:
            warp.report(causes.TMEM_PARTLY_UNWRITTEN, text)
            self.pool.cells[unwritten] = _POISON  # so that a result which depends on them is wrong
        elif load and (excuse := load.excuse_if_unused(causes.UNUSED_LOAD_OF_UNWRITTEN)):
            excuse.report_later(warp, causes.TMEM_UNWRITTEN, text, warp.instruction)
        else:
            warp.report(causes.TMEM_UNWRITTEN, text)

    def excuse_if_unread(self, cells: Array) -> Excuse:
        return Excuse(causes.UNUSED_ROWS, (self, cells.tobytes()), lambda: not self._was_read[cells].any())

    def check_all_freed(self) -> None:
        for allocation in self.allocations.values():
            text = f"allocates {len(allocation.columns)} columns that are still held when the block exits"
            allocation.made.warp.fault("tmem-leak", text, allocation.made.instruction)

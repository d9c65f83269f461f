"""Moving data between TMEM and registers, for tcgen05.ld and tcgen05.st."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks import causes
from blackwell_cts.model.checks.access import Access, Unit
from blackwell_cts.model.machine.lanes import WARP_SIZE
from blackwell_cts.model.machine.tensor_core_state import WARPGROUP
from blackwell_cts.model.machine.tmem import LANES, cells_at, split_address
from blackwell_cts.model.machine.warp import Warp

# The lane and the column of register r in thread t.
FRAGMENTS: dict[str, Callable[[Array, Array], tuple[Array, Array]]] = {
    "32x32b": lambda t, r: (t, r),
    "16x32bx2": lambda t, r: (t % 16, r),
    "16x64b": lambda t, r: (t // 4 + t % 2 * 8, t // 2 % 2 + r * 2),
    "16x128b": lambda t, r: (t // 4 + r % 2 * 8, t % 4 + r // 2 * 4),
    "16x256b": lambda t, r: (t // 4 + r // 2 % 2 * 8, t % 4 * 2 + r % 2 + r // 4 * 8),
}


def wait(warp: Warp, family: str) -> None:
    """Execute tcgen05.wait::ld or ::st."""
    if family == "ld":
        warp.tmem_loads.before_wait()
    warp.groups.wait_all(family, warp.active)


class Fragment(NamedTuple):
    """The shape of the data that one tcgen05.ld or st moves."""

    shape: str
    registers: int
    packed: bool  # a register holds half of each of two cells
    half_offset: int  # how many columns further on threads 16 to 31 are, in the shape 16x32bx2

    def load(self, warp: Warp, address: int) -> Array:
        """Read a row of 32 values for each register."""
        values = warp.block.tmem.pool.read(self._access(warp, address, "ld"))
        return values[..., 0] & 0xFFFF | values[..., 1] << 16 if self.packed else values

    def store(self, warp: Warp, address: int, values: Array) -> None:
        cells = self._access(warp, address, "st")
        warp.block.tmem.pool.write(cells, values.view(np.uint16).reshape(cells.shape) if self.packed else values)

    def _access(self, warp: Warp, address: int, family: str) -> Array:
        """Check and record an "ld" or "st", which lasts until its tcgen05.wait. Returns its cells."""
        lane, column = split_address(address)
        own, height = warp.index % WARPGROUP * WARP_SIZE, int(self.shape.partition("x")[0])
        if not own <= lane <= own + WARP_SIZE - height:
            text = f"names lanes {lane} to {lane + height - 1}, but can reach only {own} to {own + 31}"
            cause = causes.NO_LANE_BITS if lane + height <= WARP_SIZE else causes.FOREIGN_LANES
            is_row_of_pair = own <= lane - LANES <= own + WARP_SIZE - height
            warp.report(causes.PAIR_LANE_BITS if is_row_of_pair else cause, text)
        lanes, columns, cells = _places(self, own, lane, column)
        warp.block.tmem.check_held(warp, lanes, columns)
        access = Access.begin(warp, Unit.TMEM_REGISTERS, writes=family == "st")
        column_axis = 0 if self.shape == "32x32b" and not self.packed else None
        load = warp.tmem_loads.begin(access) if family == "ld" else None
        warp.block.tmem.record(access, cells, family == "ld", column_axis, load)
        warp.groups.add(family, warp.active, None, access)
        warp.notify("tcgen05.ld or st", family=family, first_lane=lane)
        return cells


@functools.lru_cache(maxsize=512)
def _places(fragment: Fragment, own: int, lane: int, column: int) -> tuple[Array, Array, Array]:
    """The lane, column and cell of each (register, thread), and if it is packed of each half, at an address.

    `own` is the first lane that the warp can reach.
    """
    shape, registers, packed, half_offset = fragment
    threads = np.arange(WARP_SIZE)
    lanes, columns = FRAGMENTS[shape](threads, np.arange(registers)[:, None])
    if packed:
        columns = 2 * columns
    if shape == "16x32bx2":
        columns = columns + threads // 16 * half_offset
    if packed:
        lanes, columns = lanes[..., None], columns[..., None] + np.arange(2)
    lanes, columns = own + (lane + lanes) % WARP_SIZE, column + columns
    return lanes, columns, cells_at(lanes, columns)

"""Moving data between TMEM and registers, for tcgen05.ld and tcgen05.st."""

from collections.abc import Callable

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks import causes
from blackwell_cts.model.checks.access import Access, Unit
from blackwell_cts.model.machine.lanes import WARP_SIZE
from blackwell_cts.model.machine.tensor_core_state import WARPGROUP, TmemLoad
from blackwell_cts.model.machine.tmem import LANES, split_address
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
    """tcgen05.wait::ld or ::st. A store that has finished shows that the loads which were used before it have too."""
    warp.groups.wait_all(family, warp.active)
    for load in warp.tmem_loads:
        if load.is_stored:
            load.access.implied_end = warp.timeline.now
    warp.tmem_loads = [load for load in warp.tmem_loads if family == "st" and not load.is_stored]


class Fragment:
    """The cells of each (register, thread), with a last axis of two if a register holds half of each."""

    def __init__(self, shape: str, registers: int, packed: bool, half_offset: int) -> None:
        """`half_offset` is how many columns further on threads 16 to 31 are, in the shape 16x32bx2."""
        threads = np.arange(WARP_SIZE)
        lanes, columns = FRAGMENTS[shape](threads, np.arange(registers)[:, None])
        if packed:
            columns = 2 * columns
        if shape == "16x32bx2":
            columns = columns + threads // 16 * half_offset
        if packed:
            lanes, columns = lanes[..., None], columns[..., None] + np.arange(2)
        self._lanes, self._columns, self._packed = lanes, columns, packed
        self._column_axis = 0 if shape == "32x32b" and not packed else None
        self._height = int(shape.partition("x")[0])

    def load(self, warp: Warp, address: int) -> Array:
        """A row of 32 values for each register."""
        values = warp.block.tmem.pool.read(self._access(warp, address, "ld"))
        return values[..., 0] & 0xFFFF | values[..., 1] << 16 if self._packed else values

    def store(self, warp: Warp, address: int, values: Array) -> None:
        cells = self._access(warp, address, "st")
        for load in warp.tmem_loads:
            load.is_stored = load.is_used
        warp.block.tmem.pool.write(cells, values.view(np.uint16).reshape(cells.shape) if self._packed else values)

    def _access(self, warp: Warp, address: int, family: str) -> Array:
        """Check and record an "ld" or "st", which lasts until its tcgen05.wait. Returns its cells."""
        lane, column = split_address(address)
        own = warp.index % WARPGROUP * WARP_SIZE
        if not own <= lane <= own + WARP_SIZE - self._height:
            text = f"names lanes {lane} to {lane + self._height - 1}, but can reach only {own} to {own + 31}"
            cause = causes.NO_LANE_BITS if lane + self._height <= WARP_SIZE else causes.FOREIGN_LANES
            is_row_of_pair = own <= lane - LANES <= own + WARP_SIZE - self._height
            warp.report(causes.PAIR_LANE_BITS if is_row_of_pair else cause, text)
        cells = warp.block.tmem.cells(warp, own + (lane + self._lanes) % WARP_SIZE, column + self._columns)
        access = Access.begin(warp, Unit.TMEM_REGISTERS, writes=family == "st")
        warp.block.tmem.record(access, cells, reads=family == "ld", column_axis=self._column_axis)
        warp.groups.add(family, warp.active, None, access)
        if family == "ld":
            warp.tmem_loads.append(TmemLoad(access))
        return cells

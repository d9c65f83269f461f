"""Which cells of TMEM each data-movement instruction touches.

The PTX ISA gives these as figures. They are written here from CUTLASS's copy traits, which encode the same layouts.
`cells` is always (128 lanes, columns) of uint32.
"""

from dataclasses import dataclass

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.formats import uint8, uint16, uint32

LANES = 128
COLUMNS = 512
LANE_STRIDE = 1 << 16  # an address is lane * LANE_STRIDE + column

REGISTERS_PER_REPEAT = {"32x32b": 1, "16x64b": 1, "16x128b": 2, "16x256b": 4, "16x32bx2": 1}


@dataclass(frozen=True)
class Access:
    """The qualifiers of a tcgen05.ld or tcgen05.st."""

    shape: str
    repeat: int
    packed: bool = False  # .pack::16b or .unpack::16b
    half_split: int = 0  # 16x32bx2's immediate, in columns

    @property
    def registers(self) -> int:
        return self.repeat * REGISTERS_PER_REPEAT[self.shape]

    def fragment(self) -> tuple[Array, Array]:
        """The lane and the column, from the address, of each (thread, register). If packed, of its low half."""
        thread, register = np.indices((32, self.registers))
        lane, column = {
            "32x32b": (thread, register),
            "16x64b": (thread // 4 + 8 * (thread % 2), 2 * register + thread // 2 % 2),
            "16x128b": (thread // 4 + 8 * (register % 2), 4 * (register // 2) + thread % 4),
            "16x256b": (thread // 4 + 8 * (register // 2 % 2), 8 * (register // 4) + 2 * (thread % 4) + register % 2),
            "16x32bx2": (thread % 16, register),
        }[self.shape]
        column = 2 * column if self.packed else column
        return lane, column + self.half_split * (thread // 16) if self.shape == "16x32bx2" else column

    @property
    def width(self) -> int:
        """How many columns the access spans, from its first to its last."""
        return int(self.fragment()[1].max()) + (2 if self.packed else 1)

    def halves(self, addresses: Array) -> tuple[Array, Array]:
        """Where each (thread, 16-bit half of a register) is in `cells` seen as uint16, given each warp's address."""
        lane, column = (part[None, :, :, None] for part in self.fragment())
        first_lane, first_column = np.divmod(np.asarray(addresses, np.int64)[:, None, None, None], LANE_STRIDE)
        half = 2 * (first_column + column) + np.array([0, 2 if self.packed else 1])
        lanes = np.broadcast_to(first_lane + lane, half.shape)
        return lanes.reshape(-1, 2 * self.registers), half.reshape(-1, 2 * self.registers)


def load(cells: Array, access: Access, addresses: Array) -> Array:
    """(threads, registers), after each warp has loaded from its address."""
    registers: Array = cells.view(uint16)[access.halves(addresses)]
    return registers.view(uint32)


def store(cells: Array, access: Access, addresses: Array, registers: Array) -> Array:
    """The cells after each warp has stored to its address, but for `unpacked_high_halves`."""
    after = cells.copy()
    after.view(uint16)[access.halves(addresses)] = registers.view(uint16)
    return after


def unpacked_high_halves(cells: Array, access: Access, addresses: Array) -> Array:
    """A mask over `cells` seen as uint16: the ISA does not say what .unpack::16b leaves there."""
    mask = np.zeros(cells.view(uint16).shape, bool)
    if access.packed:
        lane, half = access.halves(addresses)
        mask[lane, half + 1] = True
    return mask


# For each form of tcgen05.cp, the lanes that get each row of the source, as (copies, rows).
_ROWS = np.arange(LANES)
COPY_LANES: dict[str, Array] = {
    "128x256b": _ROWS[None],
    "128x128b": _ROWS[None],
    "64x128b.warpx2::02_13": _ROWS.reshape(2, 64),
    "64x128b.warpx2::01_23": _ROWS.reshape(2, 2, 32).transpose(1, 0, 2).reshape(2, 64),
    "32x128b.warpx4": _ROWS.reshape(4, 32),
    "4x256b": _ROWS[None, ::32],
}


def copy_source_shape(form: str) -> tuple[int, int]:
    """The rows that a tcgen05.cp reads from SMEM, and the bytes in each."""
    return COPY_LANES[form].shape[1], 32 if "x256b" in form else 16


def copy(cells: Array, form: str, address: int, rows: Array) -> Array:
    """The cells after tcgen05.cp has written these rows of bytes."""
    lane, column = divmod(address, LANE_STRIDE)
    after = cells.copy()
    after.view(uint8)[lane + COPY_LANES[form], 4 * column : 4 * column + rows.shape[1]] = rows
    return after


def expand(rows: Array, element_bits: int) -> Array:
    """Decompress as tcgen05.cp does: each 16 bytes start with 16 packed elements, and each element gets a byte.

    A 4-bit element starts at bit 2 of its byte, and a 6-bit one at bit 0.
    """
    stream = np.unpackbits(rows.reshape(-1, 16), axis=1, bitorder="little")[:, : 16 * element_bits]
    elements = np.packbits(stream.reshape(-1, element_bits), axis=1, bitorder="little")
    return (elements << (2 if element_bits == 4 else 0)).reshape(rows.shape)


def shift_down(cells: Array, column: int) -> Array:
    """The cells after tcgen05.shift: in 8 columns, each lane but the last of every 32 takes the next one's values."""
    after, moving = cells.copy(), np.flatnonzero(np.arange(LANES) % 32 != 31)
    after[..., moving, column : column + 8] = cells[..., moving + 1, column : column + 8]
    return after


def march_reads(background: Array) -> Array:
    """What each of March C-'s five reading passes finds in a fault-free memory."""
    return np.stack([background, ~background, background, ~background, background])

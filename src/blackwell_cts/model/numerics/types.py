"""PTX's types, as numpy holds them."""

import numpy as np

from blackwell_cts import formats
from blackwell_cts.arrays import Array, DType
from blackwell_cts.model.numerics.floats import FLOATS

# Packed and narrow float types are carried as unsigned integers of their register's width.
TYPES: dict[str, DType] = {
    "pred": np.dtype(bool),
    **{f"{kind}{8 * size}": np.dtype(f"u{size}") for kind in "bu" for size in (1, 2, 4, 8)},
    **{f"s{8 * size}": np.dtype(f"i{size}") for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)},
    "bf16": formats.bfloat16,
    "b128": np.dtype(np.complex128),
    "e2m1x2": formats.uint8,
    **dict.fromkeys(("e4m3x2", "e5m2x2", "e2m3x2", "e3m2x2", "ue8m0x2", "e2m1x4"), formats.uint16),
    **dict.fromkeys(("tf32", "f16x2", "bf16x2", "u16x2", "s16x2"), formats.uint32),
    **dict.fromkeys(("e4m3x4", "e5m2x4", "e2m3x4", "e3m2x4"), formats.uint32),
    "f32x2": formats.uint64,
}

# The bits of an element of an MMA's operand.
WIDTHS = {**{name: format.width for name, format in FLOATS.items()}, "u8": 8, "s8": 8}


def element_name(type: str) -> str:
    """The type of one element of a packed type: `f16` for `f16x2`."""
    return type.partition("x")[0]


def elements(packed: Array, type: str) -> Array:
    """Every element of every lane, the lowest first."""
    return np.ascontiguousarray(packed).view(TYPES[element_name(type)])

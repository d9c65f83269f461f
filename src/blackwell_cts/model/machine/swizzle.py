"""SMEM swizzles, which TMA and the tensor cores both apply to finished addresses."""

from blackwell_cts.arrays import Array

_LINE_SHIFT = 7  # a line has 128 bytes

# For each mode: the bytes of a row, and the bytes that move together.
_PATTERNS = {
    "NONE": (16, 16),
    "32B": (32, 16),
    "64B": (64, 16),
    "96B": (96, 16),
    "128B": (128, 16),
    "128B_ATOM_32B": (128, 32),
    "128B_ATOM_32B_FLIP_8B": (128, 32),
    "128B_ATOM_64B": (128, 64),
}


def span_of(mode: str) -> int:
    return _PATTERNS[mode][0]


def swizzled(addresses: Array, mode: str, base_offset: int = 0) -> Array:
    """Each 128-byte line permutes its atoms by the line's number."""
    span, atom = _PATTERNS["32B" if mode == "96B" else mode]  # those two differ only in their rows
    line = (addresses >> _LINE_SHIFT) - base_offset
    moved: Array = addresses ^ line % (span // atom) * atom
    return moved ^ line % 2 * 8 if mode.endswith("FLIP_8B") else moved

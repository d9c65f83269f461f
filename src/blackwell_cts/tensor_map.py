"""Tensor maps as plain data, in the driver's order (innermost axis first) and with its enum suffixes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from blackwell_cts.arrays import DType

# The position of each name is its value in the driver's enum.
ELEMENT_BITS = {
    "UINT8": 8,
    "UINT16": 16,
    "UINT32": 32,
    "INT32": 32,
    "UINT64": 64,
    "INT64": 64,
    "FLOAT16": 16,
    "FLOAT32": 32,
    "FLOAT64": 64,
    "BFLOAT16": 16,
    "FLOAT32_FTZ": 32,
    "TFLOAT32": 32,
    "TFLOAT32_FTZ": 32,
    "16U4_ALIGN8B": 4,
    "16U4_ALIGN16B": 4,
    "16U6_ALIGN16B": 6,
}
ENUMS = {
    "dtype": tuple(ELEMENT_BITS),
    "interleave": ("NONE", "16B", "32B"),
    "swizzle": ("NONE", "32B", "64B", "128B", "128B_ATOM_32B", "128B_ATOM_32B_FLIP_8B", "128B_ATOM_64B"),
    "l2_promotion": ("NONE", "64B", "128B", "256B"),
    "oob_fill": ("NONE", "NAN"),
    "mode": ("W", "W128"),
}


def element_type(dtype: DType) -> str:
    """The driver's name for a dtype. One that it lacks moves as unsigned integers of its width."""
    name = dtype.name.upper()
    return name if name in ELEMENT_BITS else f"UINT{8 * dtype.itemsize}"


@dataclass(frozen=True, kw_only=True)
class MapFields:
    """What all three encoders take. `strides` is in bytes and leaves out the innermost axis."""

    address: int
    dtype: str
    dims: Sequence[int]
    strides: Sequence[int]
    element_strides: Sequence[int]
    interleave: str = "NONE"
    swizzle: str = "NONE"
    l2_promotion: str = "NONE"
    oob_fill: str = "NONE"

    @property
    def rank(self) -> int:
        return len(self.dims)


@dataclass(frozen=True, kw_only=True)
class Tiled(MapFields):
    """The arguments of cuTensorMapEncodeTiled."""

    box: Sequence[int]


@dataclass(frozen=True, kw_only=True)
class Im2col(MapFields):
    """The arguments of cuTensorMapEncodeIm2col. Corners are in the order W, H, D."""

    lower_corner: Sequence[int]
    upper_corner: Sequence[int]
    channels: int
    pixels: int


@dataclass(frozen=True, kw_only=True)
class Im2colWide(MapFields):
    """The arguments of cuTensorMapEncodeIm2colWide."""

    lower_corner: int
    upper_corner: int
    channels: int
    pixels: int
    mode: str = "W"


@dataclass(frozen=True)
class TensorMap:
    """An encoded map. Its 128 bytes work wherever they are copied to."""

    fields: MapFields
    encoded: bytes
    dtype: DType | None = field(default=None, compare=False)  # of its buffer, if it was made from one

    def __bytes__(self) -> bytes:
        return self.encoded


def joined(maps: Sequence[bytes | None]) -> bytes | None:
    """Encoded maps one after another, or None if any was refused."""
    return None if None in maps else b"".join(filter(None, maps))

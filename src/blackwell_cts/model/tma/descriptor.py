"""The 128 bytes of a tensor map, laid out as Hopper's driver lays them out. Zeroed bytes are a blank map."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from blackwell_cts.model.bit_fields import BitField
from blackwell_cts.model.machine.memory import MAP_SIZE
from blackwell_cts.tensor_map import ELEMENT_BITS, ENUMS, Im2col, Im2colWide, MapFields, Tiled

CORNER_BITS = {3: 16, 4: 8, 5: 5}  # for each rank, of an im2col corner or offset along one axis

# Named as `tensormap.replace` names them. A field's entries for later axes follow its first.
_LAYOUT = {
    "global_address": BitField(0, 64),
    "im2col": BitField(64, 1),
    "rank": BitField(68, 3),
    "type": BitField(71, 4),
    "interleave_layout": BitField(75, 2),
    "swizzle_mode": BitField(77, 2),
    "fill_mode": BitField(79, 1),
    "tf32": BitField(80, 1),
    "l2_promotion": BitField(81, 2),
    "swizzle_atomicity": BitField(83, 2),
    "swizzle_96b": BitField(86, 1),  # where the assembler puts it on sm_103a
    "stride_low": BitField(96, 32),
    "stride_high": BitField(224, 4),
    "global_dim": BitField(256, 32),
    "element_stride": BitField(416, 3),
    "box_dim": BitField(440, 8),
    "lower_corner": BitField(448, 16),
    "upper_corner": BitField(464, 16),
    "pixels": BitField(480, 10),
    "box_bytes": BitField(512, 64),
    "swizzle_bytes": BitField(576, 64),
    "wide": BitField(640, 1),  # the model's own, so that it can tell the two kinds of im2col map apart
}
_STORED_MINUS_ONE = ("global_dim", "element_stride", "box_dim", "pixels")
_ELEMTYPES = (*ENUMS["dtype"][:8], "FLOAT32_FTZ", "FLOAT64", "BFLOAT16", *ENUMS["dtype"][11:])
_STORED_TYPES = tuple(name for name in _ELEMTYPES if not name.startswith("TF"))
_TO_TF32 = _ELEMTYPES.index("TFLOAT32") - _ELEMTYPES.index("FLOAT32")
_SWIZZLE_128B, _SWIZZLE_96B = 3, 4
_STRIDE_LOW_SHIFT, _STRIDE_HIGH_SHIFT = 4, 36  # a stride is stored in two parts, without its low four bits


class _Bits:
    def __init__(self, encoded: bytes = b"") -> None:
        self.value = int.from_bytes(encoded, "little")

    def __bytes__(self) -> bytes:
        return self.value.to_bytes(MAP_SIZE, "little")

    def get(self, field: str, axis: int = 0) -> int:
        if field == "global_stride":
            return (
                self.get("stride_high", axis) << _STRIDE_HIGH_SHIFT | self.get("stride_low", axis) << _STRIDE_LOW_SHIFT
            )
        stored = _LAYOUT[field].nth(axis).of(self.value)
        return stored + 1 if field in _STORED_MINUS_ONE else stored

    def set(self, field: str, value: int, axis: int = 0) -> None:
        """Set a field. A value that is too wide loses its high bits."""
        if field == "global_stride":
            self.set("stride_low", value >> _STRIDE_LOW_SHIFT, axis)
            self.set("stride_high", value >> _STRIDE_HIGH_SHIFT, axis)
        elif field == "elemtype":
            self.set("tf32", _ELEMTYPES[value].startswith("TF"))
            self.set("type", _STORED_TYPES.index(_ELEMTYPES[value].removeprefix("T")))
        else:
            stored = int(value) - 1 if field in _STORED_MINUS_ONE else int(value)
            self.value = _LAYOUT[field].nth(axis).replaced(self.value, stored)

    def set_axes(self, field: str, values: Sequence[int]) -> None:
        for axis, value in enumerate(values):
            self.set(field, int(value), axis)

    def corners(self, field: str, count: int) -> list[int]:
        width = CORNER_BITS[count + 2]
        half = 1 << width - 1
        return [((self.get(field) >> axis * width) + half) % (2 * half) - half for axis in range(count)]

    def set_corners(self, field: str, values: Sequence[int]) -> None:
        width = CORNER_BITS[len(values) + 2]
        self.set(field, sum(int(value) % (1 << width) << axis * width for axis, value in enumerate(values)))


def encode(fields: MapFields) -> bytes:
    bits, swizzle = _Bits(), ENUMS["swizzle"].index(fields.swizzle)
    bits.set("global_address", fields.address)
    bits.set("rank", fields.rank - 1)
    bits.set("elemtype", _ELEMTYPES.index(fields.dtype))
    bits.set("interleave_layout", ENUMS["interleave"].index(fields.interleave))
    bits.set("swizzle_mode", min(swizzle, _SWIZZLE_128B))
    bits.set("swizzle_atomicity", max(swizzle - _SWIZZLE_128B, 0))
    bits.set("swizzle_bytes", 128 << bits.get("swizzle_mode") if swizzle else 16)
    bits.set("fill_mode", ENUMS["oob_fill"].index(fields.oob_fill))
    bits.set("l2_promotion", ENUMS["l2_promotion"].index(fields.l2_promotion))
    bits.set_axes("global_dim", fields.dims)
    bits.set_axes("global_stride", fields.strides)
    bits.set_axes("element_stride", fields.element_strides)
    size = ELEMENT_BITS[fields.dtype] // 8
    if isinstance(fields, Tiled):
        bits.set_axes("box_dim", fields.box)
        count = math.prod(int(n) // int(step) for n, step in zip(fields.box, fields.element_strides, strict=True))
        bits.set("box_bytes", count * size)
    elif isinstance(fields, Im2col | Im2colWide):
        wide = isinstance(fields, Im2colWide)
        bits.set("im2col", 1)
        bits.set("wide", wide)
        bits.set("box_dim", fields.channels)
        bits.set("pixels", fields.pixels)
        bits.set("box_bytes", int(fields.channels) * int(fields.pixels) * size)
        for name in ("lower_corner", "upper_corner"):
            bits.set_corners(name, [getattr(fields, name)] if wide else getattr(fields, name))
    return bytes(bits)


def replace(encoded: bytes, field: str, axis: int, value: int) -> bytes:
    bits = _Bits(encoded)
    bits.set(field, value, axis)
    if field == "swizzle_mode":
        bits.set("swizzle_96b", value == _SWIZZLE_96B)
    return bytes(bits)


@functools.lru_cache(maxsize=256)
def decode(encoded: bytes) -> MapFields:
    """The fields of a tensor map. Raises LookupError for bytes that are not one."""
    bits = _Bits(encoded)
    axes = range(bits.get("rank") + 1)
    dtype = _STORED_TYPES[bits.get("type")]
    if bits.get("tf32"):
        dtype = _ELEMTYPES[_ELEMTYPES.index(dtype) + _TO_TF32]
    common: dict[str, Any] = {
        "address": bits.get("global_address"),
        "dtype": dtype,
        "dims": tuple(bits.get("global_dim", axis) for axis in axes),
        "strides": tuple(bits.get("global_stride", axis) for axis in axes[:-1]),
        "element_strides": tuple(bits.get("element_stride", axis) for axis in axes),
        "interleave": ENUMS["interleave"][bits.get("interleave_layout")],
        "swizzle": _swizzle(bits),
        "l2_promotion": ENUMS["l2_promotion"][bits.get("l2_promotion")],
        "oob_fill": ENUMS["oob_fill"][bits.get("fill_mode")],
    }
    if not bits.get("im2col"):
        return Tiled(**common, box=tuple(bits.get("box_dim", axis) for axis in axes))
    common |= {"channels": bits.get("box_dim"), "pixels": bits.get("pixels")}
    wide = bits.get("wide")
    lower, upper = (bits.corners(name, 1 if wide else len(axes) - 2) for name in ("lower_corner", "upper_corner"))
    if wide:  # the instruction, not the map, chooses between W and W128
        return Im2colWide(**common, lower_corner=lower[0], upper_corner=upper[0], mode="W128")
    return Im2col(**common, lower_corner=tuple(lower), upper_corner=tuple(upper))


def _swizzle(bits: _Bits) -> str:
    """The driver's name for the map's swizzle. The driver lacks the 96B swizzle, which gets a name of the same form."""
    mode, with_atoms = bits.get("swizzle_mode"), ENUMS["swizzle"][_SWIZZLE_128B + bits.get("swizzle_atomicity")]
    if bits.get("swizzle_96b"):
        return with_atoms.replace("128B", "96B")
    return with_atoms if mode == _SWIZZLE_128B else ENUMS["swizzle"][mode]


def slice_bytes(fields: MapFields) -> int:
    """The size of an interleaved tensor's slice of channels, which its innermost axis counts; otherwise 0."""
    return 16 * ENUMS["interleave"].index(fields.interleave)

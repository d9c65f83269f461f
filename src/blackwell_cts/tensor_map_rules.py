"""The encoders' rules. On a GPU they only explain the driver's refusal; on the model they stand in for it."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import fields as fields_of

from blackwell_cts.errors import TensorMapError
from blackwell_cts.tensor_map import ELEMENT_BITS, ENUMS, Im2col, Im2colWide, MapFields, Tiled

MAX_BOX_BYTES = 228 * 1024  # undocumented; measured on Hopper

_U64, _U32, _INT = range(2**64), range(2**32), range(-(2**31), 2**31)
_C_TYPES = {
    "address": _U64,
    "dims": _U64,
    "strides": _U64,
    "element_strides": _U32,
    "box": _U32,
    "channels": _U32,
    "pixels": _U32,
    "lower_corner": _INT,
    "upper_corner": _INT,
}
_PADDED_TYPES = ("16U4_ALIGN16B", "16U6_ALIGN16B")
_PADDED_SWIZZLES = {
    "16U4_ALIGN16B": ("NONE", "128B", "128B_ATOM_32B"),
    "16U6_ALIGN16B": ("NONE", "128B", "128B_ATOM_32B", "128B_ATOM_64B"),
}
_WIDE_SWIZZLES = ("64B", "128B", "128B_ATOM_32B")
_CORNER_BITS = {3: 16, 4: 8, 5: 5}


def check_expressible(fields: MapFields) -> None:
    """Raise TensorMapError for what cannot even be passed to the driver."""
    if problems := list(_inexpressible(fields)):
        raise TensorMapError("\n  ".join(["the tensor map cannot be passed to the driver:", *problems]))


def violations(fields: MapFields, target: str, group: int = 128) -> list[str]:
    """One line for each broken rule, naming the field, its value and the rule.

    The rows of a padded type come in `group`s of elements: 128 for the encoders, and 64 for sm_103a's 6-bit store.
    """
    lowest = 1 if isinstance(fields, Tiled) and fields.interleave == "NONE" else 3
    if not lowest <= fields.rank <= 5:
        reason = f" with interleave={fields.interleave}" if isinstance(fields, Tiled) and lowest == 3 else ""
        return [f"dims={list(fields.dims)} has rank {fields.rank}, which must be {lowest} to 5{reason}"]
    broken = [*_tensor(fields, group), *_element_strides(fields), *_formats(fields, group)]
    if target == "sm_90a":
        broken += [f"{field} needs {need}, which {target} lacks" for need, field in blackwell_features(fields).items()]
    if isinstance(fields, Tiled):
        broken += _tiled(fields, group)
    elif isinstance(fields, Im2col | Im2colWide):
        broken += _im2col(fields, group)
    return broken


def address_violations(address: int) -> list[str]:
    """The broken rules of cuTensorMapReplaceAddress, which does not check the 32-byte alignment of some maps."""
    if address % 16 or not 0 < address < 2**57:
        return [f"address={address:#x} must be a multiple of 16, above 0 and below 2^57"]
    return []


def _inexpressible(fields: MapFields) -> Iterator[str]:
    for name in (field.name for field in fields_of(fields)):
        value = getattr(fields, name)
        if name in ENUMS:
            if value not in ENUMS[name]:
                yield f"{name}={value!r} must be one of {', '.join(map(repr, ENUMS[name]))}"
        elif (length := _length(fields, name)) is None:
            yield from _fits(name, value, _C_TYPES[name])
        elif not hasattr(value, "__len__"):
            yield f"{name}={value!r} must be a list"
        elif len(value) != length and hasattr(fields.dims, "__len__"):
            reason = " (the innermost axis has no stride)" if name == "strides" else ""
            yield f"{name}={list(value)} has {len(value)} entries, but rank {fields.rank} takes {length}{reason}"
        else:
            for index, entry in enumerate(value):
                yield from _fits(f"{name}[{index}]", entry, _C_TYPES[name])


def _length(fields: MapFields, name: str) -> int | None:
    """How many entries a field has, or None for a single number."""
    rank = len(fields.dims) if hasattr(fields.dims, "__len__") else 0
    lengths = {"dims": rank, "box": rank, "element_strides": rank, "strides": max(rank - 1, 0)}
    if isinstance(fields, Im2col):
        lengths |= dict.fromkeys(("lower_corner", "upper_corner"), max(rank - 2, 0))
    return lengths.get(name)


def _fits(name: str, value: int, c_type: range) -> Iterator[str]:
    if not hasattr(value, "__index__"):
        yield f"{name}={value!r} must be an integer"
    elif operator.index(value) not in c_type:
        yield f"{name}={value} does not fit its C type, which holds {c_type[0]} to {c_type[-1]}"


def _within(name: str, values: Sequence[int] | int, lowest: int, highest: int) -> Iterator[str]:
    named = {f"{name}[{i}]": v for i, v in enumerate(values)} if hasattr(values, "__iter__") else {name: values}
    for label, value in named.items():
        if not lowest <= value <= highest:
            yield f"{label}={value} must be {lowest} to {highest}"


def blackwell_features(fields: MapFields) -> dict[str, str]:
    """The features that a map needs beyond Hopper's, each with the field that needs it."""
    features = {}
    if ELEMENT_BITS[fields.dtype] < 8:
        features["tma_packed_types"] = f"dtype={fields.dtype}"
    if "ATOM" in fields.swizzle:
        features["tma_atom_swizzle"] = f"swizzle={fields.swizzle}"
    return features


def _tensor(fields: MapFields, group: int) -> Iterator[str]:
    alignment, reason = 16, ""
    if fields.interleave == "32B":
        alignment, reason = 32, " with interleave=32B"
    elif fields.dtype in _PADDED_TYPES and group == 128:
        alignment, reason = 32, f" with dtype={fields.dtype}"
    if fields.address % alignment:
        yield f"address={fields.address:#x} must be a multiple of {alignment}{reason}"
    if fields.address >= 2**57:
        yield f"address={fields.address:#x} must be below 2^57"
    yield from _within("dims", fields.dims, 1, 2**32)
    for axis, stride in enumerate(fields.strides):
        if stride % alignment:
            hint = ""
            if axis == 0 and 8 * int(stride) == ELEMENT_BITS[fields.dtype]:
                hint = "; that is the element size, but `strides` leaves out the innermost axis"
            yield f"strides[{axis}]={stride} must be a multiple of {alignment} bytes{reason}{hint}"
        if stride >= 2**40:
            yield f"strides[{axis}]={stride} must be below 2^40"


def _element_strides(fields: MapFields) -> Iterator[str]:
    hint = "; element strides are steps that skip elements (1 takes them all), not the strides of the layout"
    for index, line in enumerate(_within("element_strides", fields.element_strides, 1, 8)):
        yield line + hint if index == 0 else line


def _formats(fields: MapFields, group: int) -> Iterator[str]:
    dtype = fields.dtype
    if fields.oob_fill == "NAN" and "FLOAT" not in dtype:
        yield f"oob_fill=NAN needs a floating-point type, not dtype={dtype}"
    multiple = group if dtype in _PADDED_TYPES else 2 if dtype == "16U4_ALIGN8B" else 1
    if int(fields.dims[0]) % multiple:
        yield f"dims[0]={fields.dims[0]} must be a multiple of {multiple} with dtype={dtype}"
    if dtype in _PADDED_TYPES and fields.swizzle not in _PADDED_SWIZZLES[dtype]:
        yield f"swizzle={fields.swizzle} must be one of {', '.join(_PADDED_SWIZZLES[dtype])} with dtype={dtype}"
    if dtype == "16U6_ALIGN16B" and fields.interleave != "NONE":
        yield f"interleave={fields.interleave} must be NONE with dtype={dtype}"


def _row(fields: MapFields, name: str, elements: int, group: int) -> Iterator[str]:
    """The rules for the innermost extent of what is copied."""
    size = elements * ELEMENT_BITS[fields.dtype] / 8
    if fields.dtype in _PADDED_TYPES and elements not in (group, 128):
        yield f"{name}={elements} must be {'128' if group == 128 else f'{group} or 128'} with dtype={fields.dtype}"
    if size % 16:
        yield f"{name}={elements} is {size:g} bytes of {fields.dtype}, which must be a multiple of 16"
    if fields.interleave == "NONE" and fields.swizzle != "NONE":
        span = int(fields.swizzle.partition("B")[0])
        if size > span:
            yield f"{name}={elements} is {size:g} bytes, which must be at most {span} with swizzle={fields.swizzle}"


def _tiled(fields: Tiled, group: int) -> Iterator[str]:
    yield from _within("box", fields.box, 1, 256)
    yield from _row(fields, "box[0]", int(fields.box[0]), group)
    steps = zip(fields.box, fields.element_strides, strict=True)
    size = math.prod(int(extent) // max(int(step), 1) for extent, step in steps) * ELEMENT_BITS[fields.dtype] // 8
    if size > MAX_BOX_BYTES:
        yield f"box={list(fields.box)} is {size} bytes, which must be at most {MAX_BOX_BYTES}"


def _im2col(fields: Im2col | Im2colWide, group: int) -> Iterator[str]:
    yield from _within("channels", fields.channels, 1, 256)
    yield from _row(fields, "channels", int(fields.channels), group)
    if isinstance(fields, Im2col) or fields.mode == "W":
        yield from _within("pixels", fields.pixels, 1, 1024)
        size = int(fields.channels) * int(fields.pixels) * ELEMENT_BITS[fields.dtype] // 8
        if size > MAX_BOX_BYTES:
            yield f"pixels={fields.pixels} of {fields.channels} channels is {size} bytes, over {MAX_BOX_BYTES}"
    if isinstance(fields, Im2col):
        limit = 2 ** (_CORNER_BITS[fields.rank] - 1)
        corners = list(zip(fields.lower_corner, fields.upper_corner, strict=True))
    else:
        limit, corners = 2**15, [(fields.lower_corner, fields.upper_corner)]
        if fields.swizzle not in _WIDE_SWIZZLES:
            yield f"swizzle={fields.swizzle} must be one of {', '.join(_WIDE_SWIZZLES)} in a wide im2col map"
    yield from _within("lower_corner", fields.lower_corner, -limit, limit - 1)
    yield from _within("upper_corner", fields.upper_corner, -limit, limit - 1)
    w_axis = 1 if fields.interleave == "NONE" else 0
    for axis, (lower, upper) in enumerate(corners, start=w_axis):
        end = (int(fields.dims[axis]) + int(upper) + 2**31) % 2**32 - 2**31  # the driver adds them as ints
        if end <= lower:
            yield (
                f"lower_corner={fields.lower_corner} and upper_corner={fields.upper_corner} must leave some of "
                f"dims[{axis}]={fields.dims[axis]} between them"
            )

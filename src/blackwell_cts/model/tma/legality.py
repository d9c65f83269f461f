"""The tensor copies that the ISA forbids, or that Hopper faults on."""

import functools
from collections.abc import Iterator

from blackwell_cts import arch, tensor_map_rules
from blackwell_cts.model.tma.descriptor import CORNER_BITS, slice_bytes
from blackwell_cts.model.tma.walk import Request, bounding_box
from blackwell_cts.tensor_map import ELEMENT_BITS, Im2col, Im2colWide, MapFields, Tiled

_MAP_OF_MODE = {
    **dict.fromkeys(("tile", "tile::gather4", "tile::scatter4"), Tiled),
    **dict.fromkeys(("im2col", "im2col_no_offs"), Im2col),
    **dict.fromkeys(("im2col::w", "im2col::w::128"), Im2colWide),
}
MODES = tuple(_MAP_OF_MODE)

# As Hopper takes them, which is more than the ISA lists.
_FLOAT32_TYPES = ("FLOAT32", "FLOAT32_FTZ", "TFLOAT32", "TFLOAT32_FTZ")
_REDUCIBLE = {
    "add": ("UINT32", "INT32", "UINT64", "FLOAT16", "BFLOAT16", "FLOAT64", *_FLOAT32_TYPES),
    **dict.fromkeys(("min", "max"), ("UINT32", "INT32", "UINT64", "INT64", "FLOAT16", "BFLOAT16")),
    **dict.fromkeys(("inc", "dec"), ("UINT32",)),
    **dict.fromkeys(("and", "or", "xor"), ("UINT32", "INT32", "UINT64")),
}

_violations = functools.lru_cache(maxsize=256)(tensor_map_rules.violations)


def problems(fields: MapFields, request: Request, rank: int, target: str) -> Iterator[str]:
    if fields.rank != rank:
        yield f"the instruction has rank {rank}, but its map has {fields.rank}"
    elif not isinstance(fields, _MAP_OF_MODE[request.mode]):
        yield f"the mode is .{request.mode}, but the map is {type(fields).__name__}"
    else:
        # tensormap.replace can make a map that no encoder would.
        group = 64 if request.stores and fields.dtype == "16U6_ALIGN16B" and arch.has(target, "tma_store_48b") else 128
        yield from (f"in the tensor map, {line}" for line in _violations(fields, target, group))
        for feature, field in tensor_map_rules.blackwell_features(fields).items():
            if request.to_cluster and not arch.has(target, feature):
                yield f"{target} loads a map with {field} only into .shared::cta"
        yield from _any_mode(fields, request)
        yield from _types(fields, request, group)
        if fields.swizzle.startswith("96B"):
            yield from _swizzle_96b(fields, target)
        if isinstance(fields, Im2col):
            yield from _im2col(fields, request)
        elif isinstance(fields, Im2colWide):
            yield from _wide(fields, request)
        elif isinstance(fields, Tiled) and request.mode != "tile" and fields.box[1] != 1:
            yield f".{request.mode} needs a box of one row, not {fields.box[1]}"


def _any_mode(fields: MapFields, request: Request) -> Iterator[str]:
    if max(fields.dims) > 2**31:
        yield f"dims={fields.dims} has an extent above 2^31, which the driver encodes but TMA refuses"
    if not slice_bytes(fields) and request.coordinates[0] * ELEMENT_BITS[fields.dtype] % 128:
        yield f"the innermost coordinate {request.coordinates[0]} is not on a 16-byte boundary"
    if request.stores and min(request.coordinates) < 0:
        yield f"a store starts at the negative coordinates {request.coordinates}"


def _types(fields: MapFields, request: Request, group: int) -> Iterator[str]:
    dtype = fields.dtype
    if request.reduction and dtype not in _REDUCIBLE[request.reduction]:
        yield f"there is no {request.reduction} of {dtype}"
    if dtype.endswith("ALIGN16B") and request.coordinates[0] % group:
        yield f"the innermost coordinate {request.coordinates[0]} of {dtype} is not a multiple of {group}"
    if request.stores and dtype == "16U4_ALIGN16B":
        yield f"{dtype} can only be loaded"
    if not request.stores and (dtype, fields.swizzle) == ("16U6_ALIGN16B", "128B_ATOM_64B"):
        yield f"{dtype} with the swizzle {fields.swizzle} can only be stored"


def _swizzle_96b(fields: MapFields, target: str) -> Iterator[str]:
    """The problems of a map with the 96B swizzle. The encoders' rules cover its row width and the padded types."""
    if not arch.has(target, "tma_swizzle_96b"):
        yield f"{target} lacks the 96B swizzle"
    if "ATOM" in fields.swizzle:
        yield "the 96B swizzle needs an atomicity of 16B"
    if slice_bytes(fields):
        yield "the 96B swizzle cannot be interleaved"


def _im2col(fields: Im2col, request: Request) -> Iterator[str]:
    for axis, bounds in bounding_box(fields).items():
        if (coordinate := request.coordinates[axis]) not in bounds:
            yield f"coordinate {axis} is {coordinate}, outside the bounding box's {bounds[0]} to {bounds[-1]}"
    if request.stores and (min(fields.lower_corner) < 0 or max(fields.upper_corner) > 0):
        yield f"the corners {fields.lower_corner} and {fields.upper_corner} of a store reach outside the tensor"
    if max(request.info, default=0) >> CORNER_BITS[fields.rank]:
        yield f"the offsets {request.info} do not fit the {CORNER_BITS[fields.rank]} bits of rank {fields.rank}"


def _wide(fields: Im2colWide, request: Request) -> Iterator[str]:
    limits = {"wHalo": 512 if request.mode == "im2col::w" else 32, "wOffset": 32}
    for (name, limit), value in zip(limits.items(), request.info, strict=True):
        if value >= limit:
            yield f"{name} is {value}, which must be below {limit}"
    if request.coordinates[1] >= fields.dims[1] + fields.upper_corner:
        yield f"W starts at {request.coordinates[1]}, to the right of the bounding box"
    if slice_bytes(fields):
        yield f".{request.mode} cannot load an interleaved tensor"

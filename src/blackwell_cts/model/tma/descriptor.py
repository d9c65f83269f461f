"""The model's own 128-byte tensor map. Its codes are those of `tensormap.replace`, and zeroed bytes are a blank map."""

import functools
from dataclasses import dataclass

import numpy as np

from blackwell_cts.tensor_map import ENUMS, MapFields, Tiled

SIZE = 128
_LAYOUT = np.dtype(
    {
        "names": [
            *("global_address", "reserved", "global_stride", "global_dim", "box_dim", "element_stride"),
            *("rank", "elemtype", "interleave_layout", "swizzle_mode", "swizzle_atomicity", "fill_mode"),
        ],
        "formats": ["u8", "u8", "4u8", "5u4", "5u2", "5u1", *["u1"] * 6],
        "itemsize": SIZE,
    }
)
_LESS_ONE = ("global_dim", "box_dim", "element_stride")
_ELEMENT_TYPES = (*ENUMS["dtype"][:8], "FLOAT32_FTZ", "FLOAT64", "BFLOAT16", *ENUMS["dtype"][11:])
_SWIZZLE_128B = 3


@dataclass(frozen=True)
class Descriptor:
    address: int
    dtype: str
    dims: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    element_strides: tuple[int, ...]
    interleave: str
    swizzle: str
    oob_fill: str


def encode(fields: MapFields) -> bytes:
    assert isinstance(fields, Tiled)
    swizzle = ENUMS["swizzle"].index(fields.swizzle)
    record = np.zeros((), _LAYOUT)
    record["global_address"], record["rank"] = fields.address, fields.rank - 1
    record["global_stride"][: fields.rank - 1] = fields.strides
    for name, values in zip(_LESS_ONE, (fields.dims, fields.box, fields.element_strides), strict=True):
        record[name][: fields.rank] = [value - 1 for value in values]
    record["elemtype"] = _ELEMENT_TYPES.index(fields.dtype)
    record["interleave_layout"] = ENUMS["interleave"].index(fields.interleave)
    record["swizzle_mode"], record["swizzle_atomicity"] = min(swizzle, _SWIZZLE_128B), max(swizzle - _SWIZZLE_128B, 0)
    record["fill_mode"] = ENUMS["oob_fill"].index(fields.oob_fill)
    return record.tobytes()


def replace(encoded: bytes, field: str, axis: int | None, value: int) -> bytes:
    record = np.frombuffer(bytearray(encoded), _LAYOUT).reshape(())
    record[field][... if axis is None else axis] = np.array(value - (field in _LESS_ONE)).astype(record[field].dtype)
    return record.tobytes()


@functools.lru_cache(maxsize=256)
def decode(encoded: bytes) -> Descriptor:
    """Raises IndexError for bytes that are no tensor map."""
    record = np.frombuffer(encoded, _LAYOUT)[0]
    rank = int(record["rank"]) + 1
    dims, box, element_strides = (tuple(int(record[name][axis]) + 1 for axis in range(rank)) for name in _LESS_ONE)
    mode = int(record["swizzle_mode"])
    return Descriptor(
        int(record["global_address"]),
        _ELEMENT_TYPES[record["elemtype"]],
        dims,
        tuple(record["global_stride"][: rank - 1].tolist()),
        box,
        element_strides,
        ENUMS["interleave"][record["interleave_layout"]],
        ENUMS["swizzle"][mode + int(record["swizzle_atomicity"]) * (mode == _SWIZZLE_128B)],
        ENUMS["oob_fill"][record["fill_mode"]],
    )

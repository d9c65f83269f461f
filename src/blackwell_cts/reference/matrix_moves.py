"""What ldmatrix, stmatrix and movmatrix do for one warp.

`rows` is the 16 bytes at each lane's address, as (32, 16). `registers` is (32, count) words.
"""

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.formats import uint8, uint16, uint32

_PACKED_BITS = {"b8x16.b6x16_p32": 6, "b8x16.b4x16_p64": 4, "s8.s4": 4}


def register_count(shape: str, matrices: int) -> int:
    return 2 * matrices if shape == "m16n16" else matrices


def places(shape: str, matrices: int, transposed: bool) -> tuple[Array, Array]:
    """For each (lane, register, element): the lane that names its row, and its index in that row."""
    lane, register, element = np.indices((32, register_count(shape, matrices), 2 if shape == "m8n8" else 4))
    group, member = np.divmod(lane, 4)
    return {
        ("m8n8", False): (8 * register + group, 2 * member + element),
        ("m8n8", True): (8 * register + 2 * member + element, group),
        ("m8n16", False): (8 * register + group, 4 * member + element),
        ("m16n16", True): (16 * (register // 2) + 4 * member + element, group + 8 * (register % 2)),
        ("m16n8", True): (8 * register + 2 * member + element % 2, group + 8 * (element // 2)),
    }[shape, transposed]


def load(rows: Array, shape: str, matrices: int, transposed: bool, type: str) -> Array:
    """The registers that ldmatrix gives."""
    fragments: Array = np.ascontiguousarray(_elements(rows, type)[places(shape, matrices, transposed)])
    return fragments.view(uint32)[..., 0]


def store(rows: Array, registers: Array, shape: str, transposed: bool, type: str) -> Array:
    """The rows after stmatrix."""
    stored = rows.copy()
    elements = _elements(stored, type)
    elements[places(shape, registers.shape[1], transposed)] = registers[..., None].view(elements.dtype)
    return stored


def transpose(register: Array) -> Array:
    """What movmatrix makes of one word in each lane."""
    fragments = np.ascontiguousarray(register).view(uint16).reshape(32, 1, 2)
    matrix = np.empty((8, 8), uint16)
    matrix[places("m8n8", 1, transposed=False)] = fragments
    moved: Array = matrix[places("m8n8", 1, transposed=True)]
    return moved.view(uint32).ravel()


def _elements(rows: Array, type: str) -> Array:
    """Unpack each row's elements, from its lowest bit up, into the low bits of one byte each."""
    if type not in _PACKED_BITS:
        return rows.view(uint16 if type == "b16" else uint8)
    width = _PACKED_BITS[type]
    words = [int.from_bytes(row.tobytes(), "little") for row in rows]
    values = np.array([[(word >> width * index) % 2**width for index in range(16)] for word in words])
    return (np.where(values < 8, values, values - 16) if type == "s8.s4" else values).astype(uint8)

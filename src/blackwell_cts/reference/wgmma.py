"""How wgmma spreads matrices over a warpgroup's registers, and its matrix descriptor.

Its layouts in SMEM are those of `shared_operands`.
"""

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.bit_fields import BitField, pack
from blackwell_cts.descriptors import SharedDescriptor
from blackwell_cts.formats import uint32

FP8_KEPT_BITS = 13  # fraction bits, of each term of an fp8 sum and of its fp32 result, as measured on Hopper

_SWIZZLES = {"NONE": 0, "128B": 1, "64B": 2, "32B": 3}

# https://docs.nvidia.com/cuda/parallel-thread-execution/#asynchronous-warpgroup-level-matrix-shared-memory-layout-matrix-descriptor
_DESCRIPTOR_FIELDS = {
    "start_address": BitField(offset=0, width=14),  # in units of 16 bytes, as are the LBO and the SBO
    "lbo": BitField(offset=16, width=14),
    "sbo": BitField(offset=32, width=14),
    "base_offset": BitField(offset=49, width=3),
    "swizzle": BitField(offset=62, width=2),
}


def encode_descriptor(matrix: SharedDescriptor) -> int:
    return pack(
        _DESCRIPTOR_FIELDS,
        start_address=matrix.address // 16,
        lbo=matrix.leading_bytes // 16,
        sbo=matrix.stride_bytes // 16,
        base_offset=matrix.base_offset,
        swizzle=_SWIZZLES[matrix.swizzle],
    )


def fragment(columns: int, run: int = 2) -> tuple[Array, Array]:
    """The row and column of each (thread, element) of a 64-row matrix.

    A warp has 16 rows, and four threads share each. A thread's elements are `run` neighbours of one row, then the
    same of the row 8 below, and so on across. `run` is 2 for D, and for A what fills a register.
    """
    thread, element = np.indices((128, columns // 2))
    row = 16 * (thread // 32) + thread % 32 // 4 + 8 * (element // run % 2)
    return row, 4 * run * (element // (2 * run)) + run * (thread % 4) + element % run


def metadata_words(indices: Array) -> Array:
    """Each thread's metadata register, for the 4-bit indices of a sparse A as (64, chunks along K).

    With 16 chunks, a thread has one half of a row. With 8, it has one half of two rows, and there is a copy for each
    value of the selector.
    """
    thread, nibble = np.indices((128, 8))
    row = 16 * (thread // 32) + thread % 32 // 4
    if indices.shape[1] == 16:
        held = indices[row + 8 * (thread % 2), 8 * (thread // 2 % 2) + nibble]
    else:
        held = indices[row + 8 * (nibble // 4), 4 * (thread % 2) + nibble % 4]
    words: Array = (held << 4 * nibble).sum(axis=1).astype(uint32)
    return words

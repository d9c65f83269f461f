"""How wgmma spreads matrices over a warpgroup's registers, and its matrix descriptor.

Its layouts in shared memory are those of `shared_operands`.
"""

import numpy as np

from blackwell_cts.descriptors import SharedDescriptor
from blackwell_cts.formats import Array

_SWIZZLES = {"NONE": 0, "128B": 1, "64B": 2, "32B": 3}


def encode_descriptor(matrix: SharedDescriptor) -> int:
    offsets = matrix.address >> 4 | matrix.leading_bytes >> 4 << 16 | matrix.stride_bytes >> 4 << 32
    return offsets | matrix.base_offset << 49 | _SWIZZLES[matrix.swizzle] << 62


def fragment(columns: int, run: int = 2) -> tuple[Array, Array]:
    """The row and column of each (thread, element) of a 64-row matrix.

    A warp has 16 rows, and four threads share each. A thread's elements are `run` neighbours of one row, then the
    same of the row 8 below, and so on across. `run` is 2, but 1 for a tf32 A.
    """
    thread, element = np.indices((128, columns // 2))
    row = 16 * (thread // 32) + thread % 32 // 4 + 8 * (element // run % 2)
    return row, 4 * run * (element // (2 * run)) + run * (thread % 4) + element % run

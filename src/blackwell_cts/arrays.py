"""Arrays of any format. Unlike `formats.py`, this needs no ml_dtypes, which is slow to import."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def bits(array: Array) -> Array:
    """The same memory as unsigned integers of the same width."""
    return array.view(_UNSIGNED[array.itemsize])

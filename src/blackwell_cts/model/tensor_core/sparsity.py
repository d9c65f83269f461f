"""What sparsity metadata means. Each MMA instruction lays its indices out in its own way."""

import numpy as np

from blackwell_cts.arrays import Array

ASCENDING = (0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110)
IN_ANY_ORDER = (*ASCENDING, 0b0001, 0b0010, 0b0011, 0b0110, 0b0111, 0b1011)
_OF_TF32 = (0b0100, 0b1110)


def nibbles(rows: Array) -> Array:
    """Each row's 4-bit indices, the lowest first."""
    packed = np.ascontiguousarray(rows).view(np.uint8).reshape(len(rows), -1)
    return np.stack([packed & 15, packed >> 4], -1).reshape(len(rows), -1)


def positions(indices: Array, bits: int, allowed: tuple[int, ...]) -> Array:
    """Where in K each stored element of `bits` bits belongs. Raises ValueError for an index that has no meaning.

    An index names the two quarters of its share of a row that are stored. A quarter has two elements of 4 bits,
    or half of a tf32.
    """
    if not (has_meaning := np.isin(indices, _OF_TF32 if bits == 32 else allowed)).all():
        row, place = np.argwhere(~has_meaning)[0]
        raise ValueError(f"the sparsity metadata of row {row} holds {indices[row, place]:#06b}, which has no meaning")
    quarters = 4 * np.arange(indices.shape[1])[:, None] + np.stack([indices & 3, indices >> 2], -1)
    if bits == 32:
        columns = quarters[..., 0] // 2
    elif bits == 4:
        columns = 2 * quarters[..., None] + np.arange(2)
    else:
        columns = quarters
    flat: Array = columns.reshape(len(indices), -1)
    return flat

"""Which lanes of a block's TMEM hold which part of an MMA: the ISA's layouts A to G."""

import functools
from dataclasses import dataclass

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.machine.tmem import LANES
from blackwell_cts.model.tensor_core import sparsity
from blackwell_cts.model.tensor_core.instruction_descriptor import Mma


@dataclass(frozen=True)
class Slice:
    """Some lanes that compute all of a block's rows for some of B's columns."""

    lanes: Array  # of each row
    columns: range  # of the product; the first is in D's first column of TMEM


def uses_half_the_lanes(mma: Mma) -> bool:
    """Whether the MMA has layout C or F, which take 16 lanes of each 32."""
    form = mma.form
    return mma.m // form.cta_group == 64 and not form.weight_stationary and (form.cta_group == 1 or form.sparse)


@functools.lru_cache(maxsize=256)
def slices(mma: Mma, first_lane: int) -> list[Slice]:
    rows = np.arange(mma.m // mma.form.cta_group)
    if uses_half_the_lanes(mma):
        return [Slice(first_lane + rows // 16 * 32 + rows % 16, range(mma.n))]
    count = LANES // len(rows)
    width = mma.n // count
    return [Slice(rows + index * len(rows), range(index * width, (index + 1) * width)) for index in range(count)]


def metadata_columns(mma: Mma) -> int:
    return 1 if mma.form.kind in ("f16", "tf32") else 2


def sparse_positions(mma: Mma, words: Array) -> Array:
    """Where in K each stored element of A belongs, given each row's metadata words. Raises ValueError for bad ones."""
    if metadata_columns(mma) == 1:
        # Each 16 lanes hold 16 rows: lanes 8 to 15 have the second half of K, and the top 16 bits have rows 8 to 15.
        halves = words.view(np.uint16).reshape(-1, 2, 8, 2)
        words = np.ascontiguousarray(halves.transpose(0, 3, 2, 1)).reshape(-1, 2)
    bits = {"tf32": 32, "mxf4": 4, "mxf4nvf4": 4}.get(mma.form.kind, 8)  # f8f6f4 gives each element a byte
    return sparsity.positions(sparsity.nibbles(words), bits, (*sparsity.ASCENDING, 0b0110))


def padding_below(bits: int) -> int:
    """Where an element starts when it has a byte of TMEM to itself: 4 bits lie in the middle."""
    return 2 if bits == 4 else 0

"""The zero-column mask descriptor of tcgen05.mma.ws.

https://docs.nvidia.com/cuda/parallel-thread-execution/#tcgen05-zero-column-mask-descriptor
"""

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.bit_fields import BitField
from blackwell_cts.model.machine.tmem import LANES
from blackwell_cts.model.tensor_core.instruction_descriptor import Mma

_START_COUNT = BitField(0, 8)  # the first of four, one for each sub-mask
_FIRST_SPAN = BitField(32, 1)  # likewise
_NON_ZERO_MASK = BitField(39, 1)
_SKIP_SPAN = BitField(40, 8)
_USE_SPAN = BitField(48, 8)
COLUMN_SHIFT = BitField(56, 6)


def zeroed_columns(mma: Mma, descriptor: int) -> Array:
    """The columns of B that count as zero. Each slice of N has a run of used and skipped spans of its own."""
    if not _NON_ZERO_MASK.of(descriptor):
        return np.zeros(mma.n, bool)
    count = LANES // mma.m
    skipped, used = _SKIP_SPAN.of(descriptor) + 1, _USE_SPAN.of(descriptor) + 1
    masks = []
    for index in range(count):
        starts_skipping, start = _FIRST_SPAN.nth(index).of(descriptor), _START_COUNT.nth(index).of(descriptor)
        start = min(start, (skipped if starts_skipping else used) - 1)  # reported to stay within the first span
        position = (np.arange(mma.n // count) + start + (0 if starts_skipping else skipped)) % (skipped + used)
        masks.append(position < skipped)
    return np.concatenate(masks)

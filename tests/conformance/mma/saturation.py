"""Integer operands whose sums pass the ends of an s32."""

import numpy as np

from blackwell_cts.formats import int32

LIMITS = np.iinfo(int32)


def with_one_sign_to_a_row(matrix):
    """Make rows positive and negative by turns. Each sum then moves one way, and saturates the same in any order."""
    values = matrix.astype(int)
    if values.min() >= 0:
        return matrix
    magnitudes = np.where(values < 0, ~values, values)
    return np.where(np.arange(matrix.shape[-2])[:, None] % 2, ~magnitudes, magnitudes).astype(matrix.dtype)


def near_the_limits(product):
    """An accumulator that `product` takes to just inside or just outside the s32 limit that it moves toward."""
    overshoot = np.random.default_rng(0).integers(-3, 4, product.shape)
    total = np.where(product < 0, LIMITS.min - overshoot, LIMITS.max + overshoot)
    return (total - product).clip(LIMITS.min, LIMITS.max).astype(int32)


def as_s32(total, saturate):
    return (total.clip(LIMITS.min, LIMITS.max) if saturate else total).astype(np.int64).astype(int32)

"""What the operands of tcgen05.mma mean: their types, sparsity, block scales and zero-column masks."""

import numpy as np

from blackwell_cts import formats
from blackwell_cts.arrays import Array, DType, bits
from blackwell_cts.descriptors import ZeroColumnMask

# By the ISA's names.
DTYPES: dict[str, DType] = {
    "f16": formats.float16,
    "bf16": formats.bfloat16,
    "tf32": formats.float32,
    "f32": formats.float32,
    "e4m3": formats.e4m3,
    "e5m2": formats.e5m2,
    "e2m3": formats.e2m3,
    "e3m2": formats.e3m2,
    "e2m1": formats.e2m1,
    "u8": formats.uint8,
    "s8": formats.int8,
    "s32": formats.int32,
    "ue8m0": formats.ue8m0,
    "ue4m3": formats.e4m3,
}


def sparse_indices(kind: str) -> tuple[int, ...]:
    """The 4-bit values that metadata may have, but for 0b0110, whose indices descend."""
    return (0b0100, 0b1110) if kind == "tf32" else (0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110)


def expand_sparse(stored: Array, metadata: Array) -> Array:
    """The (M, K) matrix that (M, K / 2) stored elements stand for.

    Each index splits its share of K into four slots, and names the two that are stored. A slot is one element, or
    two 4-bit ones, or half of a tf32.
    """
    rows, chunks = metadata.shape
    slots = np.stack([metadata & 3, metadata >> 2], axis=-1)
    if stored.shape[1] == chunks:  # tf32: both slots are of one element
        slots = slots[..., :1] // 2
    kept = stored.reshape(*slots.shape, -1)
    dense = np.zeros((rows, chunks, 2 * kept.shape[2], kept.shape[3]), stored.dtype)
    np.put_along_axis(dense, slots[..., None], kept, axis=2)
    return dense.reshape(rows, -1)


def scaled(matrix: Array, scales: Array) -> Array:
    """The matrix times its block scales, in float64. Each of a row's scales covers an equal share of the row."""
    spread = scales.astype(np.float64).repeat(matrix.shape[1] // scales.shape[1], axis=1)
    product: Array = matrix.astype(np.float64) * spread
    return product


def zeroed_columns(mask: ZeroColumnMask, n: int) -> Array:
    """Which of the N columns of the product use zeros in place of B."""
    part, column = np.divmod(np.arange(n), n * mask.m // 128)
    # Counted from the start of a zeroed run, the pattern is `zeroed` ones and then `used` zeros.
    # A start count leaves at least one column of the run that comes first.
    counts = np.array(mask.start_counts)[part]
    within_zeroed, within_used = counts.clip(max=mask.zeroed - 1), mask.zeroed + counts.clip(max=mask.used - 1)
    first = np.where(np.array(mask.starts_zeroed)[part], within_zeroed, within_used)
    zeroed: Array = ((first + column) % (mask.zeroed + mask.used) < mask.zeroed) & mask.enabled
    return zeroed


def tiled_scales(scales: Array) -> Array:
    """(rows, count) scales as the 512-byte tiles that `tcgen05.cp.32x128b` takes, padded with zeros.

    The result is (rows / 128, count / 4, 512). A tile has 32 lines of 16 bytes: line r holds four scales of each of
    rows r, r + 32, r + 64 and r + 96.
    """
    rows, count = scales.shape
    padded = np.pad(bits(scales), [(0, -rows % 128), (0, -count % 4)])
    tiles = padded.reshape(len(padded) // 128, 4, 32, -1, 4).transpose(0, 3, 2, 1, 4)
    return np.ascontiguousarray(tiles).reshape(*tiles.shape[:2], 512)

"""The reductions that the ISA allows, and operands that tell right ones from wrong."""

import ml_dtypes
import numpy as np
import pytest

from blackwell_cts.arrays import bits
from blackwell_cts.compare import assert_within, note_reading
from blackwell_cts.marks import marked
from blackwell_cts.reference.tma_values import NUMBERS, flushed, reduce

from .launch import assert_allowed

CTA_COUNTS = [5, marked(199, pytest.mark.heavy)]  # of CTAs that reduce into the same bytes

_BITWISE = ("and", "or", "xor")
_PTX_TYPES = {"UINT": "u", "INT": "s", "FLOAT": "f", "BFLOAT": "bf"}


def _pairs(table):
    return [
        {"operation": op, "dtype": dtype} for ops, dtypes in table.items() for op in ops for dtype in dtypes.split()
    ]


TENSOR_REDUCTIONS = _pairs(
    {
        ("add",): "UINT32 INT32 UINT64 FLOAT32 FLOAT16 BFLOAT16",
        ("min", "max"): "UINT32 INT32 UINT64 INT64 FLOAT16 BFLOAT16",
        ("inc", "dec"): "UINT32",
        _BITWISE: "UINT32 UINT64",
    }
)
BULK_REDUCTIONS = [*TENSOR_REDUCTIONS, {"operation": "add", "dtype": "FLOAT64"}]
CLUSTER_REDUCTIONS = _pairs(
    {("add",): "UINT32 INT32 UINT64", ("min", "max"): "UINT32 INT32", ("inc", "dec", *_BITWISE): "UINT32"}
)
HOPPER_REDUCTIONS = _pairs({("add",): "FLOAT64 FLOAT32_FTZ TFLOAT32 TFLOAT32_FTZ", _BITWISE: "INT32"})


def ptx_operation(operation, dtype):
    """The operation as cp.reduce.async.bulk spells it, such as "add.noftz.f16"."""
    kind, width = "b" if operation in _BITWISE else _PTX_TYPES[dtype[:-2]], dtype[-2:]
    return f"{operation}{'.noftz' if (operation, width) == ('add', '16') else ''}.{kind}{width}"


def special_pairs(dtype):
    """Two 32x32 arrays, as bytes, that hold every pair of a type's awkward values."""
    number = NUMBERS[dtype]
    sign = 1 << 8 * number.itemsize - 1
    if "FLOAT" in dtype:
        normal, digits = 1 << ml_dtypes.finfo(number).nmant, ml_dtypes.finfo(number).nmant
        infinity = sign - normal
        one = infinity >> 1 & infinity
        half_ulp = one - (digits + 1) * normal  # of one, so that adding it is a tie
        sizes = [0, 1, normal - 1, normal, normal + 1, half_ulp, half_ulp + 1, one, one + 1, one + normal - 1]
        sizes += [infinity - normal, infinity - 1, infinity, infinity + 1, infinity + normal // 2, sign - 1]
    else:
        half = 1 << 4 * number.itemsize
        sizes = [0, 1, 2, 3, 4, 7, 255, 256, half // 2, half - 1, half, half + 1, sign // 3, *range(sign - 3, sign)]
    values = np.array(sizes + [size | sign for size in sizes], f"u{number.itemsize}")
    return values.repeat(32).view(np.uint8), np.tile(values, 32).view(np.uint8)


def assert_unspecified_sums_are_allowed(result, old, operand, dtype, observe, instruction):
    """Where a sum's bits are unspecified, a NaN is still a NaN, and an f32 sum is exact with or without flushing."""
    __tracebackhide__ = True
    got, a, b = (array.view(NUMBERS[dtype]) for array in (result, old, operand))
    with np.errstate(all="ignore"):
        expected = a + b
        if dtype == "FLOAT32":
            flushes = not np.array_equal(got, expected, equal_nan=True)
            observe("add.f32 flushes subnormals", flushes)
            note_reading(f"{instruction} add.f32 flushes subnormals", [flushes])
            expected = flushed(flushed(a) + flushed(b)) if flushes else expected
        observe("NaNs that add gives", [hex(nan) for nan in np.unique(bits(got)[np.isnan(got)])])
    assert_within(got, expected, 0, "the sums")


def assert_unspecified_extremes_are_allowed(result, old, operand, operation, dtype, observe):
    """However NaN and the zeros are ordered, min and max give one of their operands, or a NaN if either is one."""
    __tracebackhide__ = True
    on_hopper = reduce(operation, dtype, old, operand).bytes
    got, a, b, usual = (array.view(NUMBERS[dtype]) for array in (result, old, operand, on_hopper))
    observe("NaN and zeros are ordered as on Hopper", np.array_equal(result, on_hopper))
    is_operand = (bits(got) == bits(a)) | (bits(got) == bits(b))
    with np.errstate(invalid="ignore"):
        passes_nan_on = np.isnan(got) & (np.isnan(a) | np.isnan(b))
    assert_allowed(got, is_operand | passes_nan_on, usual, f"{operation}, which must give an operand")


def contention(blocks, operation, dtype):
    """Bytes of a tile, of each CTA's operand, and of the result, which is the same in any order.

    Each element has one CTA whose operand stands out, so a lost update shows. Up to 200 CTAs keep a sum exact.
    """
    number = NUMBERS[dtype]
    count = 2048 // number.itemsize
    stands_out = np.arange(count) % blocks == np.arange(blocks)[:, None]
    odd, usual = {"add": (2, 1), "inc": (150, 150), "dec": (150, 150), "min": (15, 51), "and": (15, 51)}.get(
        operation, (60, 17)
    )
    operands = np.where(stands_out, odd, usual).astype(number).view(np.uint8)
    old = result = np.full(count, 27, number).view(np.uint8)
    for operand in operands:
        result = reduce(operation, dtype, result, operand).bytes
    return old, operands, result

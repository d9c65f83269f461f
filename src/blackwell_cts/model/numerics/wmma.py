"""The arithmetic of one wmma.mma, bit for bit as on Hopper."""

import numpy as np

from blackwell_cts.arrays import Array, bits
from blackwell_cts.formats import float16, float32, float64, int8, uint8, uint16, uint32
from blackwell_cts.model.numerics.accumulate import Factor, multiply_accumulate
from blackwell_cts.model.numerics.float_arithmetic import operation, with_payloads
from blackwell_cts.model.numerics.floats import F16, F64

BITS = {"f64": 64, "f32": 32, "tf32": 32, "s32": 32, "f16": 16, "bf16": 16, "s8": 8, "u8": 8, "s4": 4, "u4": 4, "b1": 1}
_TF32_STEP = 4  # products in each sum: the assembler makes two instructions along K


def unpacked(data: Array, type: str) -> Array:
    """The unsigned code of each element in some bytes."""
    if BITS[type] >= 8:
        return data.view(f"u{BITS[type] // 8}")
    codes: Array = data[:, None] >> np.arange(0, 8, BITS[type], dtype=uint8) & 2 ** BITS[type] - 1
    return codes.ravel()


def multiply(a: Array, b: Array, c: Array, operands: str, result: str, option: str) -> Array:
    """`a @ b.T + c`, as codes. `option` is "satfinite", a rounding mode, "and", "xor" or nothing."""
    if operands == "f64":
        return _fused(a.view(float64), b.view(float64), c.view(float64), option or "rn")
    if result == "s32":
        return _integers(a, b, c, operands, option)
    is_half = c.dtype == uint16 and result == "f16"
    total = bits(c.view(float16).astype(float32)) if c.dtype == uint16 and not is_half else c.astype(uint32)
    step = _TF32_STEP if operands == "tf32" else a.shape[1]
    for first in range(0, a.shape[1], step):
        x, y = (Factor(np.ascontiguousarray(codes[:, first : first + step]), operands) for codes in (a, b))
        total = multiply_accumulate(x, y, total, "f16" if is_half else "f32")
    if is_half:
        return total.astype(uint16)
    return bits(F16.canonical(total.view(float32).astype(float16))) if result == "f16" else total


def _integers(a: Array, b: Array, c: Array, operands: str, option: str) -> Array:
    if option == "xor":  # either bit with the other's complement
        a, b = np.hstack([a, a ^ 1]), np.hstack([b ^ 1, b])
    if operands == "s4":
        a, b = (bits((codes << 4).view(int8) >> 4) for codes in (a, b))
    x, y = (Factor(codes, "s8" if operands[0] == "s" else "u8") for codes in (a, b))
    return multiply_accumulate(x, y, c, "s32", saturate=option == "satfinite")


def _fused(a: Array, b: Array, c: Array, mode: str) -> Array:
    """One fma for each k, in order."""
    fma, total = operation("fma", F64, mode, ftz=False), c.ravel()
    for k in range(a.shape[1]):
        terms = [a[:, k].repeat(len(b)), np.tile(b[:, k], len(a)), total]
        total = with_payloads(fma(*terms), terms)
    return bits(total)

"""cvt and cvt.pack."""

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.reference.accumulation import TF32_DROPPED_BITS
from blackwell_cts.reference.arithmetic import rounded
from blackwell_cts.reference.convert import convert, decode
from blackwell_cts.reference.instructions.floating import of_floats
from blackwell_cts.reference.instructions.opcode import FLOAT, Instructions, Opcode
from blackwell_cts.reference.instructions.packing import element, element_bits, pack, saturated, unpack
from blackwell_cts.reference.instructions.results import Exact

_NARROW = "(e4m3|e5m2|e2m3|e3m2|e2m1|ue8m0)x2"
_INTEGER = "[su](8|16|32|64)"
_SOURCE = f"({FLOAT}|{_NARROW}|[su](8|16|32))"


def _cvt(op: Opcode, *sources: Array) -> Exact:
    type, codes = op.modifiers[-2], np.hstack([unpack(source, op.type) for source in sources])
    results = convert(op.text.removeprefix("cvt."), codes)
    is_open = np.zeros(codes.shape, bool)
    if op.type in ("e2m3x2", "e3m2x2"):  # the two bits above each element must be 0
        is_open = codes >> 6 != 0
    if "rna" in op:  # ptxas uses integer arithmetic, which turns some NaNs into numbers
        is_open = np.isnan(op.floats(sources[0]))
    if "relu" in op:  # the ISA does not say whether -0 counts as negative
        values = decode(codes, element(op.type))
        is_open |= (values == 0) & np.signbit(values)
    return Exact(pack(results << TF32_DROPPED_BITS if type == "tf32" else results, type), type, ~is_open.any(axis=1))


def _cvt_integer(op: Opcode, a: Array) -> Exact:
    """The destination is taken to be as wide as its type."""
    type, values = op.modifiers[-2], op.integers(a)
    return Exact(pack(saturated(values, type) if "sat" in op else values, type))


def _cvt_rounded_f32(op: Opcode, a: Array) -> Exact:
    """Computed as a multiplication by one, which rounds just as the conversion does."""
    values = op.floats(a)
    return of_floats(rounded(f"mul.{op.modifiers[0]}.f32", values, np.ones_like(values)).values, "f32")


def _cvt_pack(op: Opcode, a: Array, b: Array, c: Array | None = None) -> Exact:
    type = op.modifiers[2]
    low = pack(saturated(np.stack([a, b], axis=1).astype(np.int32), type), f"{type}x2")
    return Exact(low if c is None else c << 2 * element_bits(type) & 0xFFFFFFFF | low)


INSTRUCTIONS: Instructions = {
    rf"cvt(\.r[nzmp]|\.rna|\.relu|\.satfinite)*\.(b?f16(x2)?|tf32|{_NARROW})\.{_SOURCE}": _cvt,
    rf"cvt(\.rn)?\.f(32|64)\.{_SOURCE}": _cvt,
    rf"cvt\.r[nzmp]\.f32\.(f64|{_INTEGER})": _cvt_rounded_f32,
    rf"cvt\.r[nzmp]i\.({FLOAT}|{_INTEGER})\.{FLOAT}": _cvt,
    rf"cvt(\.sat)?\.{_INTEGER}\.{_INTEGER}": _cvt_integer,
    r"cvt\.pack\.sat\.([su]16\.s32|[su][248]\.s32\.b32)": _cvt_pack,
}

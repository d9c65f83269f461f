"""What chains are made of: the screen's table, and the same instructions at the other widths and with other modifiers.

Each form has one result, `w`, and the ISA defines its bits. The notation is the screen's.
"""

import re

from ..screen.notation import RESULTS, each, registers
from ..screen.table import FLOATS, FUNCTIONS, INTEGERS, ONE, THREE, TWO

_INTEGERS = "u16 s16 u32 s32 u64 s64"
_UNTYPED = "b16 b32 b64"
_FLOATS = "f16 bf16 f32 f64"
_ORDERED = "eq|ne|lt|le|gt|ge"
_LIMITS = {f"u{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)} | {
    f"s{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)
}


def _from_table(groups, needs=None):
    """Approximations have no one answer, and a sum or product without a rounding may be fused with its neighbour."""
    forms = [form for group in groups.values() if group.needs == needs for form in group.forms]
    single = [form for form in forms if ";" not in form and "approx" not in form and len(registers(form, RESULTS)) == 1]
    return [re.sub(r"^(add|sub|mul)(?=\.b?f\d)", r"\1.rn", form) for form in single]


def _between_integers():
    """.sat is legal only where a value may not fit."""
    for to, (least, most) in _LIMITS.items():
        for source, (lowest, highest) in _LIMITS.items():
            if to[1:] != source[1:]:
                yield f"cvt.{to}.{source} {to}_w, {source}_a"
            if lowest < least or highest > most:
                yield f"cvt.sat.{to}.{source} {to}_w, {source}_a"


_SELECTIONS = [
    *each(f"selp.{TWO}, pred_c", T=_UNTYPED),
    *each(f"<and|or|xor>.{TWO}", T="pred"),
    "not.pred pred_w, pred_a",
]

INTEGER = [
    # The table calls a pair b32, which would get it an immediate that the assembler refuses.
    *(form for form in _from_table(INTEGERS) if "16x2" not in form),
    *_SELECTIONS,
    *_between_integers(),
    *each(f"<add|sub|min|max|mul.lo|mul.hi|div|rem>.{TWO}", T=_INTEGERS),
    *each(f"<mad.lo|mad.hi|sad>.{THREE}", T=_INTEGERS),
    *each(f"<abs|neg>.{ONE}", T="s16 s32 s64"),
    *each("<mul.wide.T b32_w, T_a, T_b|mad.wide.T b32_w, T_a, T_b, b32_c>", T="u16 s16"),
    *each("<mul.wide.T b64_w, T_a, T_b|mad.wide.T b64_w, T_a, T_b, b64_c>", T="u32 s32"),
    *each("add.cc.T T_t, T_a, T_b; addc.T T_w, T_c, T_d", T="u32 u64"),
    *each(f"<add|min|max>.{TWO}", T="u16x2 s16x2"),
    *each(f"<min|max>.relu.{TWO}", T="s32 s16x2"),
    *each(f"<add|sub>.sat.{TWO}", T="s32"),
    *each(f"mad.hi.sat.{THREE}", T="s32"),
    *each("<dp4a|dp2a.lo|dp2a.hi>.<u32|s32>.<u32|s32> b32_w, b32_a, b32_b, b32_c"),
    *each("cvt.pack.sat.<u16|s16>.s32 b32_w, b32_a, b32_b"),
    *each("cvt.pack.sat.<u8|s8|u4|s4>.s32.b32 b32_w, b32_a, b32_b, b32_c"),
    *each(f"<and|or|xor>.{TWO}", T=_UNTYPED),
    *each(f"<not|cnot>.{ONE}", T=_UNTYPED),
    *each("shl.T T_w, T_a, count32_b", T=_UNTYPED),
    *each("shr.T T_w, T_a, count32_b", T=_INTEGERS),
    *each("shf.<l|r>.<clamp|wrap>.b32 b32_w, b32_a, b32_b, count32_c"),
    *each("<popc.b64|clz.b64|bfind.u64|bfind.s64> b32_w, b64_a"),
    *each("bfe.T T_w, T_a, count32_b, count32_c", T="s32 u64 s64"),
    "bfi.b64 b64_w, b64_a, b64_b, count32_c, count32_d",
    *each("szext.<clamp|wrap>.T T_w, T_a, count32_b", T="u32 s32"),
    *each("mov.<b32 b32_w, {b16_a, b16_b}|b64 b64_w, {b32_a, b32_b}>"),
    *each("mov.b32 <{b16_w, b16_t}|{b16_t, b16_w}>, b32_a"),
    *each("mov.b64 <{b32_w, b32_t}|{b32_t, b32_w}>, b64_a"),
    *each(f"setp.<{_ORDERED}>.T pred_w, T_a, T_b", T=_INTEGERS),
    *each("setp.<eq|lt|ge>.<and|or|xor>.T pred_w, T_a, T_b, pred_c", T="u32 s32 s64"),
    *each(f"set.<{_ORDERED}>.u32.T b32_w, T_a, T_b", T="u32 s32"),
    *each("slct.T.s32 T_w, T_a, T_b, s32_c", T="b32 b64"),
    *each("mov.b32 b32_w, b32_a; @<|!>pred_d <add|sub|min|max>.s32 b32_w, b32_b, b32_c"),
]

FLOAT = [
    *_from_table(FLOATS | FUNCTIONS),
    *_SELECTIONS,
    *each(f"<add|sub|mul>.<rn|rz|rm|rp>.{TWO}", T="f32 f64"),
    *each(f"fma.<rn|rz|rm|rp>.{THREE}", T="f32 f64"),
    *each(f"<add|sub|mul>.rn<|.ftz|.sat|.ftz.sat>.{TWO}", T="f16 f16x2 f32"),
    *each(f"fma.rn<.ftz|.sat>.{THREE}", T="f16 f16x2 f32"),
    *each(f"<add|sub>.rn.{TWO}", T="bf16"),
    *each(f"<min|max><|.NaN>.{TWO}", T="f16 f16x2 bf16 bf16x2 f32"),
    *each(f"<min|max>.ftz.{TWO}", T="f16x2 f32"),
    *each(f"<abs|neg>.{ONE}", T=f"{_FLOATS} f16x2 bf16x2"),
    *each(f"sqrt.rn.{ONE}", T="f32"),
    *each("setp.<eq|ne|lt|ge|equ|neu|gtu|leu>.T pred_w, T_a, T_b", T=_FLOATS),
    *each("cvt.<rn|rz>.<f16.T f16_w|bf16.T bf16_w>, T_a", T="f32 f64 s16 u32"),
    *each("cvt.<rn|rz|rm|rp>.f32.T f32_w, T_a", T="f64 u8 s8 u16 s16 u32 s32 u64 s64"),
    *each("cvt.rn.f64.T f64_w, T_a", T="u32 s32"),
    *each("cvt.<rni|rzi|rmi|rpi>.D.T D_w, T_a", D="u8 s16 u32 s32 s64", T="f16 f32 f64"),
    *each(f"cvt.<rni|rzi|rmi|rpi>.T.{ONE}", T="f16 f32 f64"),
    *each("cvt.rn<.relu|.satfinite>.<f16x2.f32 f16x2_w|bf16x2.f32 bf16x2_w>, f32_a, f32_b"),
    *each("cvt.rn.satfinite.T.f16x2 T_w, f16x2_a", T="e4m3x2 e5m2x2"),
    "mov.b32 f16x2_w, {f16_a, f16_b}",
    *each("mov.b32 <{f16_w, f16_t}|{f16_t, f16_w}>, f16x2_a"),
]

# What Blackwell adds, by feature.
BLACKWELL = {
    "f32x2": [
        *_from_table(FLOATS, "f32x2"),
        *each(f"<add|sub|mul>.<rn|rz|rm><|.ftz>.{TWO}", T="f32x2"),
        *each(f"fma.<rz|rn.ftz>.{THREE}", T="f32x2"),
        "mov.b64 f32x2_w, {f32_a, f32_b}",
        *each("mov.b64 <{f32_w, f32_t}|{f32_t, f32_w}>, f32x2_a"),
    ],
    "min_max_of_three": [*_from_table(FLOATS, "min_max_of_three"), *each(f"<min|max><.NaN|.abs>.{THREE}", T="f32")],
    "mixed_precision": [
        *_from_table(FLOATS, "mixed_precision"),
        *each("<add|sub>.<rz|rn.sat>.f32.T f32_w, T_a, f32_b", T="f16 bf16"),
    ],
    "cvt_narrow": [
        *_from_table(FUNCTIONS, "cvt_narrow"),
        "cvt.rn.satfinite.e2m1x2.f32 b8_w, f32_a, f32_b",
        "cvt.rn.f16x2.e2m1x2 f16x2_w, b8_a",
    ],
}

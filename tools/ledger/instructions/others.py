from blackwell_cts.scalar_instructions import SCALAR_INSTRUCTIONS

from ..entry import NO_EFFECT, entry
from .tma import MULTIMEM

_HINTS = {f"L2::evict_{when}": (NO_EFFECT, "it only says what L2 should evict") for when in ("normal", "first", "last")}


def _narrow_float(name, register):
    return entry(
        f"cvt.{name}",
        f"cvt.rn.satfinite.relu.{name}<.f32 {register}, r, r|.f16x2 {register}, r|.bf16x2 {register}, r>",
        f"cvt.rn.f16x2.{name} r, {register}",
    )


ENTRIES = [
    *(entry(row.name, row.syntax, operands=row.operands, excused=_HINTS) for row in SCALAR_INSTRUCTIONS),
    _narrow_float("e2m1x2", "b"),
    _narrow_float("e2m3x2", "h"),
    _narrow_float("e3m2x2", "h"),
    *(entry(f"cvt.{name}.bf16x2", f"cvt.rn.satfinite.relu.{name}.bf16x2 h, r") for name in ("e4m3x2", "e5m2x2")),
    entry("cvt.ue8m0x2", "cvt<.rz|.rp>.satfinite.ue8m0x2<.f32 h, r, r|.bf16x2 h, r>", "cvt.rn.bf16x2.ue8m0x2 r, h"),
    entry("cvt.s2f6x2", "cvt.rn.satfinite.relu.scaled::n2::ue8m0.s2f6x2<.f32 h, r, r|.bf16x2 h, r>, h"),
    entry(
        "cvt.rs",
        ".relu.satfinite<.f16x2|.bf16x2>.f32 r, r, r, r",
        ".satfinite<.e4m3x4|.e5m2x4|.e2m3x4|.e3m2x4>.f32 r, 4r, r",
        ".satfinite.e2m1x4.f32 h, 4r, r",
    ),
    *(entry(f"cvt.{way}.satfinite.tf32", f"cvt.{way}.satfinite.relu.tf32.f32 r, r") for way in ("rn", "rz")),
    entry("multimem.ld_reduce.acc::f16", "multimem.ld_reduce.add.acc::f16<.e4m3x4|.e5m2x4> r, [d]", excused=MULTIMEM),
    entry("multimem.st", "<.e4m3x4|.e5m2x4> [d], r", excused=MULTIMEM),
]

from ..entry import NO_EFFECT, entry
from .tma import MULTIMEM

_ROUNDING = "<.rn|.rz|.rm|.rp>"
_EVICTION = "<|.L2::evict_normal|.L2::evict_first|.L2::evict_last>"
_HINTS = {f"L2::evict_{when}": (NO_EFFECT, "it only says what L2 should evict") for when in ("normal", "first", "last")}
_WIDE = {".v8": ("<.b32|.u32|.s32|.f32>", "8r"), **{f".v4.{kind}64": ("", "4d") for kind in "busf"}}


def _narrow_float(name, register):
    return entry(
        f"cvt.{name}",
        f"cvt.rn.satfinite.relu.{name}<.f32 {register}, r, r|.f16x2 {register}, r|.bf16x2 {register}, r>",
        f"cvt.rn.f16x2.{name} r, {register}",
    )


ENTRIES = [
    *(entry(f"{name}.f32x2", f"{name}{_ROUNDING}.ftz.f32x2 d, d, d") for name in ("add", "sub", "mul")),
    entry("fma.f32x2", f"fma{_ROUNDING}.ftz.f32x2 d, d, d, d"),
    *(entry(f"{name}.f32", f"{name}.ftz.NaN.abs.f32 r, r, r, r", operands=4) for name in ("min", "max")),
    *(
        entry(f"{name}.f32.{half}", f"{name}{_ROUNDING}.sat.f32.{half} r, {sources}, r")
        for name, sources in {"add": "h", "sub": "h", "fma": "h, h"}.items()
        for half in ("f16", "bf16")
    ),
    entry("redux.sync.f32", "redux.sync<.min|.max>.abs.NaN.f32 r, r, r"),
    *(
        entry(f"ld{size}", f"ld.global<|.nc>{_EVICTION}{size}{type} {to}, [d]", excused=_HINTS)
        for size, (type, to) in _WIDE.items()
    ),
    *(
        entry(f"st{size}", f"st.global{_EVICTION}{size}{type} [d], {source}", excused=_HINTS)
        for size, (type, source) in _WIDE.items()
    ),
    entry("st.bulk", ".weak.shared::cta [r], d, 0"),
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

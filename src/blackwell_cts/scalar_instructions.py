"""The arithmetic, loads and stores that Blackwell added: the one table to extend for another such instruction.

A row gives the unit that failures are summed up by. In `tools/` it also gives the ledger's entry, the forms that the
grade check asks a witness for, and what `dropped.py` removes from the cases of `scalar/test_NAME.py`.
"""

from typing import NamedTuple


class ScalarInstruction(NamedTuple):
    name: str  # the parts that all its opcodes have, in their order
    syntax: str  # its modifiers and operands, in the notation of `tools/ledger/entry.py`
    unit: str = ""  # if several instructions are summed up under one name
    operands: int | None = None  # if only their number tells it from an older instruction

    @property
    def opcodes(self) -> str:
        """A regular expression that matches the start of each of its opcodes."""
        return r"\S*\.".join(rf"{part}\b" for part in self.name.split("."))


_Row = ScalarInstruction
_ROUNDING = "<.rn|.rz|.rm|.rp>"
_EVICTION = "<|.L2::evict_normal|.L2::evict_first|.L2::evict_last>"
_WIDE = {".v8": ("<.b32|.u32|.s32|.f32>", "8r"), **{f".v4.{kind}64": ("", "4d") for kind in "busf"}}

SCALAR_INSTRUCTIONS = [
    *(_Row(f"{name}.f32x2", f"{name}{_ROUNDING}.ftz.f32x2 d, d, d", "f32x2") for name in ("add", "sub", "mul")),
    _Row("fma.f32x2", f"fma{_ROUNDING}.ftz.f32x2 d, d, d, d", "f32x2"),
    *(_Row(f"{name}.f32", f"{name}.ftz.NaN.abs.f32 r, r, r, r", "f32 min or max", 4) for name in ("min", "max")),
    *(
        _Row(f"{name}.f32.{half}", f"{name}{_ROUNDING}.sat.f32.{half} r, {sources}, r", "mixed precision")
        for name, sources in {"add": "h", "sub": "h", "fma": "h, h"}.items()
        for half in ("f16", "bf16")
    ),
    _Row("redux.sync.f32", "redux.sync<.min|.max>.abs.NaN.f32 r, r, r", "redux.sync"),
    *(
        _Row(f"ld{size}", f"ld.global<|.nc>{_EVICTION}{size}{type} {to}, [d]", "256-bit ld or st")
        for size, (type, to) in _WIDE.items()
    ),
    *(
        _Row(f"st{size}", f"st.global{_EVICTION}{size}{type} [d], {source}", "256-bit ld or st")
        for size, (type, source) in _WIDE.items()
    ),
    _Row("st.bulk", ".weak.shared::cta [r], d, 0"),
]

"""Defects that strike every time: one SM drops an instruction, flips a bit of it, or runs it slowly."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from blackwell_cts.defects.planting import BAD_SM
from blackwell_cts.defects.statements import Edit, edited, functions_of

_IS_BAD = f".reg .pred is_bad; .reg .b32 this_sm; mov.u32 this_sm, %smid; setp.eq.u32 is_bad, this_sm, {BAD_SM};"


@dataclass(frozen=True)
class Permanent:
    """A defect that rewrites each PTX statement whose start matches `statement`.

    The pattern's group, if any, is a register. In `becomes`, STATEMENT is the original, REGISTER is that register, and
    TYPE is its type.
    """

    statement: str
    becomes: str
    needs: str | None = None
    hangs: bool = False

    def planted_in(self, ptx: str) -> str:
        return edited(ptx, self._edits(ptx)) if re.search(self.statement, ptx) else ptx

    def _edits(self, ptx: str) -> Iterator[Edit]:
        for statement in (statement for function in functions_of(ptx) for statement in function.statements):
            if found := re.match(self.statement, statement.text):
                code = self.becomes
                if found.lastindex:
                    if not (register := statement.scope.get(found[1])):  # an immediate
                        continue
                    code = code.replace("REGISTER", register.name).replace("TYPE", f"b{register.bits}")
                yield statement.replaced_by(f"{_IS_BAD} {code.replace('STATEMENT', statement.text)}")


def dropped(statement: str, needs: str | None = None, hangs: bool = False) -> Permanent:
    return Permanent(statement, "@!is_bad STATEMENT", needs, hangs)


def wrong_result(opcode: str, needs: str | None = None) -> Permanent:
    """A defect that flips the lowest bit of the instruction's first result."""
    return Permanent(rf"{opcode}\S*\s+\{{?\s*{_REGISTER}", "STATEMENT @is_bad xor.TYPE REGISTER, REGISTER, 1;", needs)


def wrong_operand(statement: str, bit: int, needs: str | None = None) -> Permanent:
    flip = f"@is_bad xor.TYPE REGISTER, REGISTER, {1 << bit};"
    return Permanent(statement, f"{flip} STATEMENT {flip}", needs)


def slowed(statement: str) -> Permanent:
    return Permanent(statement, "@is_bad nanosleep.u32 100; STATEMENT")


_REGISTER = r"(%?\w+)"
_SECOND_COORDINATE = rf"[^{{]*\{{%?\w+, {_REGISTER}"
_TENSOR_COPY = r"cp\.async\.bulk\.tensor\.\dd"
_DENSE_MMA = r"mma\.sync\.aligned\.m\w+\.\w+\.\w+"  # up to its layouts
_WGMMA, _TCGEN05_MMA = r"wgmma\.mma_async", r"tcgen05\.mma"

_COPIES = {
    "tma-load-dropped": dropped(rf"{_TENSOR_COPY}\.shared", hangs=True),
    "tma-load-wrong-row": wrong_operand(rf"{_TENSOR_COPY}\.shared{_SECOND_COORDINATE}", 0),
    "tma-store-dropped": dropped(rf"{_TENSOR_COPY}\.global"),
    "tma-reduce-dropped": dropped(r"cp\.reduce\.async\.bulk\.tensor"),
    "im2col-wrong-image": wrong_operand(rf"{_TENSOR_COPY}\S*im2col\.mbarrier[^{{]*\{{[^}}]*, {_REGISTER}\}}", 0),
    "multicast-wrong-row": wrong_operand(rf"{_TENSOR_COPY}\S*multicast{_SECOND_COORDINATE}", 0),
    "gather4-wrong-row": wrong_operand(rf"{_TENSOR_COPY}\S*gather4{_SECOND_COORDINATE}", 0, "tma_gather4"),
    "scatter4-dropped": dropped(rf"{_TENSOR_COPY}\S*scatter4", "tma_scatter4"),
    "bulk-load-wrong-address": wrong_operand(rf"cp\.async\.bulk\.shared::\w+\.global\S* \[%\w+\], \[{_REGISTER}", 4),
    "bulk-store-dropped": dropped(r"cp\.async\.bulk\.global"),
    "bulk-reduce-dropped": dropped(r"cp\.reduce\.async\.bulk\.global"),
    "tensormap.replace-dropped": dropped(r"tensormap\.replace"),
}
_SYNCHRONISATION = {
    "mbarrier-miscounts": wrong_result(r"mbarrier\.pending_count"),
    "st.async-wrong-bit": wrong_operand(rf"st\.async\S* \[%\w+\], {_REGISTER}", 9),
    "griddepcontrol.wait-dropped": dropped(r"griddepcontrol\.wait"),
}
_ARITHMETIC = {
    "ex2-wrong-bit": wrong_result(r"ex2\.approx"),
    "tanh-wrong-bit": wrong_result(r"tanh\.approx\.f32"),
    "fma.f32x2-wrong-bit": wrong_result(r"fma\.rn\.f32x2", "f32x2"),
    "cvt.e4m3-wrong-bit": wrong_result(r"cvt\.\S*e4m3x2\.f32"),
    "cvt.e2m1-wrong-sign": wrong_operand(rf"cvt\.\S*e2m1x2\.f32 %?\w+, {_REGISTER}", 31, "cvt_narrow"),
}
_WARP_MMA = {
    "ldmatrix-wrong-bit": wrong_result(r"ldmatrix"),
    "stmatrix-dropped": dropped(r"stmatrix"),
    "wmma-wrong-bit": wrong_result(r"wmma\.mma\S*bf16\.f32"),
    "mma.sync-wrong-bit": wrong_result(r"mma\.sync"),
    **{
        f"mma.sync-{name}-dropped": dropped(rf"{_DENSE_MMA}\S*\.{types}\.{types}\.")
        for name, types in {
            "bf16": "bf16",
            "tf32": "tf32",
            "f64": "f64",
            "int8": "[su]8",
            "fp8": r"e(?:4m3|5m2)",
        }.items()
    },
    "mma.sync-fp6-dropped": dropped(rf"{_DENSE_MMA}\S*\.e(?:3m2|2m3)", "mma_narrow"),
    "mma.sync-mxf8f6f4-dropped": dropped(rf"{_DENSE_MMA}\.kind::mxf8f6f4", "mma_narrow"),
    "mma.sync-mxf4-dropped": dropped(rf"{_DENSE_MMA}\.kind::mxf4", "mma_narrow"),
    "mma.sp-dropped": dropped(r"mma\S*\.sp\b"),
}
_WARPGROUP_MMA = {
    "wgmma-bf16-wrong-b": wrong_operand(rf"{_WGMMA}\S*bf16 \{{[^}}]*\}}, %\w+, {_REGISTER}", 1, "wgmma"),
    **{
        f"wgmma-{name}-dropped": dropped(rf"{_WGMMA}\S*\.{types}\s", "wgmma")
        for name, types in {"f16": "f16", "tf32": "tf32", "fp8": r"e(?:4m3|5m2)", "int8": "[su]8"}.items()
    },
    "wgmma.sp-dropped": dropped(rf"{_WGMMA}\.sp", "wgmma"),
}
_TCGEN05 = {
    "tcgen05.ld-wrong-bit": wrong_result(r"tcgen05\.ld", "tcgen05"),
    **{
        f"tcgen05.ld.{shape}-wrong-bit": wrong_result(rf"tcgen05\.ld\.sync\.aligned\.{shape}", "tcgen05")
        for shape in ("32x32b", "16x64b", "16x128b", "16x256b", "16x32bx2")
    },
    "tcgen05.st-dropped": dropped(r"tcgen05\.st\.", "tcgen05"),
    "tcgen05.st.16x128b-dropped": dropped(r"tcgen05\.st\S*16x128b", "tcgen05"),
    "tcgen05.cp-dropped": dropped(r"tcgen05\.cp", "tcgen05"),
    "tcgen05.shift-dropped": dropped(r"tcgen05\.shift", "tcgen05"),
    "tcgen05.commit-dropped": dropped(r"tcgen05\.commit", "tcgen05", hangs=True),
    **{
        f"tcgen05.mma-{kind}-dropped": dropped(rf"{_TCGEN05_MMA}\S*kind::{kind}\b", "tcgen05")
        for kind in ("f16", "tf32", "f8f6f4", "mxf8f6f4", "mxf4", "mxf4nvf4")
    },
    "tcgen05.mma-i8-dropped": dropped(rf"{_TCGEN05_MMA}\S*kind::i8", "tcgen05_i8"),
    "tcgen05.mma.sp-dropped": dropped(rf"{_TCGEN05_MMA}\.sp", "tcgen05"),
    "tcgen05.mma.ws-dropped": dropped(rf"{_TCGEN05_MMA}\.ws", "tcgen05"),
}

PERMANENT = _COPIES | _SYNCHRONISATION | _ARITHMETIC | _WARP_MMA | _WARPGROUP_MMA | _TCGEN05

# These change no result, and only a GPU shows them.
SLOW = {
    "mma.sync-slowed": slowed(r"mma\.sync"),
    "ex2-slowed": slowed(r"ex2\.approx"),
    "wgmma-slowed": Permanent(r"wgmma\.wait_group", "STATEMENT @is_bad nanosleep.u32 500;", "wgmma"),
}

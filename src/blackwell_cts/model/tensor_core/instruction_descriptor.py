"""tcgen05.mma's instruction descriptor, and the shapes and types that each kind allows.

https://docs.nvidia.com/cuda/parallel-thread-execution/#tcgen05-instruction-descriptor
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

from blackwell_cts.model.bit_fields import BitField
from blackwell_cts.model.numerics.types import WIDTHS

_SPARSITY_SELECTOR = BitField(0, 2)
_SPARSE = BitField(2, 1)
_SATURATE = BitField(3, 1)
_D_TYPE = BitField(4, 2)
_A_TYPE = BitField(7, 3)
_B_TYPE = BitField(10, 3)
_NEGATE_A = BitField(13, 1)
_NEGATE_B = BitField(14, 1)
_TRANSPOSE_A = BitField(15, 1)
_TRANSPOSE_B = BitField(16, 1)
_N_OVER_8 = BitField(17, 6)
_M_OVER_16 = BitField(24, 5)
_MAX_SHIFT = BitField(30, 2)
# Of the block-scaled kinds only:
_SCALE_B_SELECTOR = BitField(4, 2)
_SCALE_TYPE = BitField(23, 1)
_SCALE_A_SELECTOR = BitField(29, 2)
_K_IS_96 = BitField(31, 1)


def _mask(*bits: int) -> int:
    return sum(1 << bit for bit in bits)


# The bits that must be clear, as the ISA's tables list them.
_RESERVED = _mask(6, 23, 29)
_RESERVED_FLOAT = _RESERVED | _SATURATE.mask
_RESERVED_INTEGER = _RESERVED | _NEGATE_A.mask | _NEGATE_B.mask
_RESERVED_SCALED = _mask(0, 1, 3, 6, 24, 25, 26)
_RESERVED_MXF8 = _RESERVED_SCALED | _K_IS_96.mask
_RESERVED_FP4 = _RESERVED_SCALED | _mask(12) | _TRANSPOSE_A.mask | _TRANSPOSE_B.mask


class MmaKind(NamedTuple):
    dense_k: int
    operand_types: dict[int, str]  # by code
    result_types: dict[int, str]
    reserved: int


_NARROW = {0: "e4m3", 1: "e5m2", 3: "e2m3", 4: "e3m2", 5: "e2m1"}
KINDS = {
    "tf32": MmaKind(8, {2: "tf32"}, {1: "f32"}, _RESERVED_FLOAT),
    "f16": MmaKind(16, {0: "f16", 1: "bf16"}, {0: "f16", 1: "f32"}, _RESERVED_FLOAT),
    "f8f6f4": MmaKind(32, _NARROW, {0: "f16", 1: "f32"}, _RESERVED_FLOAT),
    "i8": MmaKind(32, {0: "u8", 1: "s8"}, {2: "s32"}, _RESERVED_INTEGER),
    "mxf8f6f4": MmaKind(32, _NARROW, {}, _RESERVED_MXF8),
    "mxf4": MmaKind(64, {1: "e2m1"}, {}, _RESERVED_FP4),
    "mxf4nvf4": MmaKind(64, {1: "e2m1"}, {}, _RESERVED_FP4),
}


@dataclass(frozen=True)
class Form:
    """The properties of an MMA that its opcode gives."""

    kind: str
    cta_group: int
    sparse: bool
    weight_stationary: bool
    scales: int  # for each row, unless K is 96; 0 without block scaling
    a_in_tmem: bool
    shifts_a: bool


@dataclass(frozen=True)
class Mma:
    """The properties of an MMA that its opcode and its instruction descriptor give together."""

    form: Form
    m: int
    n: int
    k: int
    formats: tuple[str, str]
    negated: tuple[bool, bool]
    transposed: tuple[bool, bool]
    result: str
    saturate: bool
    sparsity_selector: int
    max_shift: int
    scale_format: str
    scale_selectors: tuple[int, int]

    @property
    def scales_per_row(self) -> int:
        return self.form.scales * 3 // 2 if self.k == 96 else self.form.scales


@functools.lru_cache(maxsize=256)
def decode(form: Form, word: int) -> Mma:
    """Decode an instruction descriptor. Raises ValueError, naming the rule, for one that the ISA does not allow."""
    k, formats, results, reserved = KINDS[form.kind]
    if word & reserved:
        raise ValueError(f"bits {word & reserved:#x} are reserved for .kind::{form.kind}")
    if _SPARSE.of(word) != form.sparse:
        raise ValueError("the sparsity bit must be set for .sp, and only for that")
    if form.scales and _K_IS_96.of(word):
        if form.sparse:
            raise ValueError("K=96 must be dense")
        k = 96
    a, b = formats.get(_A_TYPE.of(word)), formats.get(_B_TYPE.of(word))
    result = "f32" if form.scales else results.get(_D_TYPE.of(word))
    if not (a and b and result):
        raise ValueError(f"the type of A, B or D is not one that .kind::{form.kind} has")
    mma = Mma(
        form,
        m=16 * _M_OVER_16.of(word),
        n=8 * _N_OVER_8.of(word),
        k=2 * k if form.sparse else k,
        formats=(a, b),
        negated=(bool(_NEGATE_A.of(word)), bool(_NEGATE_B.of(word))),
        transposed=(bool(_TRANSPOSE_A.of(word)), bool(_TRANSPOSE_B.of(word))),
        result=result,
        saturate=bool(_SATURATE.of(word)),
        sparsity_selector=_SPARSITY_SELECTOR.of(word),
        max_shift=(0, 8, 16, 32)[_MAX_SHIFT.of(word)] if form.weight_stationary else 0,
        scale_format="ue8m0" if _SCALE_TYPE.of(word) else "ue4m3",
        scale_selectors=(_SCALE_A_SELECTOR.of(word), _SCALE_B_SELECTOR.of(word)),
    )
    _check_shape(mma)
    _check_types(mma)
    return mma


def _allowed_m(mma: Mma) -> list[int]:
    form = mma.form
    if mma.k == 96:  # the ISA lists only the pair, but CUTLASS uses one CTA too, and a GB300 runs that
        return [128 * form.cta_group]
    if form.weight_stationary:
        return [32, 64, 128]
    if form.cta_group == 2:
        return [256] if form.sparse and (form.scales or form.shifts_a) else [128, 256]
    return [128] if form.scales or form.shifts_a else [64, 128]


def _allowed_n(mma: Mma) -> list[int]:
    form = mma.form
    if form.weight_stationary:
        return [64, 128] if form.sparse else [64, 128, 256]
    if mma.transposed[1] and WIDTHS[mma.formats[1]] <= 8:
        return [*range(16 * form.cta_group, 257, 16 * form.cta_group)]
    if form.kind == "i8":
        return [8, 16, 24, *range(32, 257, 16)] if form.cta_group == 1 else [*range(32, 257, 32)]
    return [*range(8 * form.cta_group, 257, 8 * form.cta_group)]


def _check_shape(mma: Mma) -> None:
    for name, size, allowed in ("M", mma.m, _allowed_m(mma)), ("N", mma.n, _allowed_n(mma)):
        if size not in allowed:
            raise ValueError(f"{name} is {size}, but must be one of {allowed}")
    if mma.m == 32 and mma.max_shift == 32:
        raise ValueError("with M=32 the maximum shift is at most 16")


def _check_types(mma: Mma) -> None:
    form = mma.form
    selector_step = form.scales // 2 if mma.k == 96 else form.scales
    for broken, rule in (
        (form.kind == "f16" and mma.formats[0] != mma.formats[1], "f16 and bf16 operands cannot be mixed"),
        (mma.result == "f16" and "bf16" in mma.formats, "bf16 operands need an f32 result"),
        (form.a_in_tmem and mma.transposed[0], "A cannot be transposed in tensor memory"),
        (
            any(transposed and WIDTHS[name] < 8 for name, transposed in zip(mma.formats, mma.transposed, strict=True)),
            "a 4- or 6-bit operand cannot be transposed",
        ),
        (form.sparse and mma.sparsity_selector and form.kind in ("i8", "f8f6f4"), "the sparsity selector must be 0"),
        (form.scales in (1, 2) and mma.scale_format != "ue8m0", "ue4m3 scales need .block16"),
        (form.scales and any(byte % selector_step for byte in mma.scale_selectors), "a scale selector is misaligned"),
    ):
        if broken:
            raise ValueError(rule)

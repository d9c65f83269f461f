"""Every form of mma.sync and mma.sp, with the targets that have it and the evidence for it."""

import itertools
import re

import pytest

from blackwell_cts.device.compiler import nvrtc_version
from blackwell_cts.marks import marked, needs, provisional, witness
from blackwell_cts.reference.warp_mma import Form

FP8 = ("e4m3", "e5m2")

# The forms that libraries use most, by the names that the sweep's and the rate's cases have.
MAIN = {
    "f16": "m16n8k16.row.col.f32.f16.f16.f32",
    "f16_to_f16": "m16n8k16.row.col.f16.f16.f16.f16",
    "bf16": "m16n8k16.row.col.f32.bf16.bf16.f32",
    "tf32": "m16n8k8.row.col.f32.tf32.tf32.f32",
    "f64": "m8n8k4.row.col.f64.f64.f64.f64",
    "s8": "m16n8k32.row.col.s32.s8.s8.s32",
    "e4m3": "m16n8k32.row.col.f32.e4m3.e4m3.f32",
    "e5m2": "m16n8k32.row.col.f32.e5m2.e5m2.f32",
    "fp6": "m16n8k32.row.col.kind::f8f6f4.f32.e3m2.e2m3.f32",
    "mxfp8": "m16n8k32.row.col.kind::mxf8f6f4.block_scale.scale_vec::1X.f32.e4m3.e4m3.f32.ue8m0",
    "mxfp4": "m16n8k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::2X.f32.e2m1.e2m1.f32.ue8m0",
    "nvfp4": "m16n8k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3",
    "sparse_bf16": "sp::ordered_metadata.m16n8k32.row.col.f32.bf16.bf16.f32",
    "sparse_s8": "sp::ordered_metadata.m16n8k64.row.col.s32.s8.s8.s32",
    "sparse_nvfp4": (
        "sp::ordered_metadata.m16n8k128.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3"
    ),
}

_NARROW = "{e4m3,e5m2,e3m2,e2m3,e2m1}"
_SP, _ORDERED = "sp{,::ordered_metadata}", "sp::ordered_metadata"
_SCALED = [
    "kind::mxf4.block_scale{,.scale_vec::2X}.f32.e2m1.e2m1.f32.ue8m0",
    "kind::mxf4nvf4.block_scale.scale_vec::{2X,4X}.f32.e2m1.e2m1.f32.ue8m0",
    "kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3",
]
_MXF8F6F4 = "kind::mxf8f6f4.block_scale{,.scale_vec::1X}.f32.NARROW.NARROW.f32.ue8m0"

# The ISA's syntax, with {a,b} for either. T is f16 or f32, the same throughout.
_SYNTAX = [
    "m8n8k4.{row,col}.{row,col}.{f16.f16.f16.f16,f32.f16.f16.f16,f32.f16.f16.f32}",
    "m16n8{k8,k16}.row.col.{T.f16.f16.T,f32.bf16.bf16.f32}",
    "m16n8{k4,k8}.row.col.f32.tf32.tf32.f32",
    "m16n8{k16,k32}.row.col.T.{e4m3,e5m2}.{e4m3,e5m2}.T",
    "m16n8k32.row.col.kind::f8f6f4.T.NARROW.NARROW.T",
    f"m16n8k32.row.col.{_MXF8F6F4}",
    *(f"m16n8k64.row.col.{scaled}" for scaled in _SCALED),
    "{m8n8k4,m16n8k4,m16n8k8,m16n8k16}.row.col.f64.f64.f64.f64{,.rn,.rz,.rm,.rp}",
    "{m8n8k16,m16n8k16,m16n8k32}.row.col{,.satfinite}.s32.{u8,s8}.{u8,s8}.s32",
    "{m8n8k32,m16n8k32,m16n8k64}.row.col{,.satfinite}.s32.{u4,s4}.{u4,s4}.s32",
    "{m8n8k128,m16n8k128,m16n8k256}.row.col.s32.b1.b1.s32.{xor,and}.popc",
    _SP + ".m16n8{k16,k32}.row.col.{T.f16.f16.T,f32.bf16.bf16.f32}",
    _SP + ".m16n8{k8,k16}.row.col.f32.tf32.tf32.f32",
    _SP + ".m16n8k64.row.col.f32.{e4m3,e5m2}.{e4m3,e5m2}.f32",
    _ORDERED + ".m16n8k64.row.col.f16.{e4m3,e5m2}.{e4m3,e5m2}.f16",
    _ORDERED + ".m16n8k64.row.col.kind::f8f6f4.T.NARROW.NARROW.T",
    f"{_ORDERED}.m16n8k64.row.col.{_MXF8F6F4}",
    *(f"{_ORDERED}.m16n8k128.row.col.{scaled}" for scaled in _SCALED),
    _SP + ".m16n8{k32,k64}.row.col{,.satfinite}.s32.{u8,s8}.{u8,s8}.s32",
    _SP + ".m16n8{k64,k128}.row.col{,.satfinite}.s32.{u4,s4}.{u4,s4}.s32",
]


def _spelled_out(pattern):
    parts = re.split(r"\{(.*?)\}", pattern.replace("NARROW", _NARROW))
    texts = map("".join, itertools.product(*(part.split(",") for part in parts)))
    return [text.replace("T", result) for text in texts for result in ("f32", "f16")]


EVERY_FORM = [Form.parse(text) for text in dict.fromkeys(itertools.chain(*map(_spelled_out, _SYNTAX)))]


def feature_of(form):
    """What a target needs for a form, or None."""
    is_fp8 = form.a in FP8 and form.b in FP8
    if form.scale or (form.kind and not is_fp8) or (is_fp8 and form.sparse and form.d == "f16"):
        return "mma_narrow"
    return "mma_kind" if form.kind else None


def is_too_new(form):
    return form.has("scale_vec::4X") and form.scale == "ue8m0" and nvrtc_version() == "13.0"


def _is_witnessed(form):
    """Whether the stored witnesses for sm_120a have each of its features."""
    if form.scale:
        vector = {"mxf8f6f4": "1X", "mxf4nvf4": "2X" if form.scale == "ue8m0" else "4X"}.get(form.kind)
        return form.has(f"scale_vec::{vector}")
    return bool(form.kind) or (form.k, form.d) == (32, "f32")


def _grades(form, can_be_witnessed):
    """The evidence marks of a form whose test is otherwise `provisional`.

    Hopper's pass counts, except where a target runs other code.
    """
    is_reordered = form.a in (*FP8, "u4", "s4") or (form.sparse == "sp" and form.a != "tf32")
    if form.a == "b1" or (form.sparse and is_reordered and not form.kind):
        return [provisional("Blackwell's code for this form is not Hopper's", when="mma_by_routine")]
    if not (form.kind or form.a in FP8):
        return []
    if can_be_witnessed and _is_witnessed(form):
        return [witness("triton_sm120_*", "cutecpp_sm120_*", when="mma_narrow")]
    return [provisional("no stored witness shows this", when="mma_narrow")]


def marks_of(text, can_be_witnessed=True):
    form = Form.parse(text)
    marks = _grades(form, can_be_witnessed)
    if feature := feature_of(form):
        marks.append(needs(feature))
    if is_too_new(form):
        marks.append(pytest.mark.skip(reason="needs NVRTC 13.1"))
    return marks


def graded(texts, can_be_witnessed=True):
    return [marked(text, *marks_of(text, can_be_witnessed)) for text in texts]


def main_forms(*names):
    return [marked(name, *marks_of(MAIN[name])) for name in names]


def with_the_rest_exhaustive(default, every):
    """Rows of `cases`, from dicts that each have a form."""
    rest = [row for row in every if row not in default]
    return [marked(row, *marks_of(row["form"])) for row in default] + [
        marked(row, *marks_of(row["form"]), pytest.mark.exhaustive) for row in rest
    ]

"""cvt to and from bf16, and to tf32."""

import numpy as np
import pytest

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.formats import bfloat16
from blackwell_cts.marks import cases, spec
from blackwell_cts.reference.convert import INTEGERS, convert, decode

from .inputs import boundaries, every_code, some_codes, values_of
from .launch import cvt, newer, on_hopper

pytestmark = [pytest.mark.convert, spec("ptx", "data-movement-and-conversion-instructions-cvt")]

ROUNDINGS = ("rn", "rz", "rm", "rp")
LIMITS = ("", ".relu", ".satfinite", ".relu.satfinite")


def with_integers(template):
    """Every rounding for s32 and one for each other type; the rest are exhaustive."""
    return [
        on_hopper(
            template.format(rounding=rounding, integer=integer),
            *[] if integer == "s32" or rounding == ROUNDINGS[i % 4] else [pytest.mark.exhaustive],
        )
        for i, integer in enumerate(INTEGERS)
        for rounding in ROUNDINGS
    ]


def is_specified(codes, form):
    """Which codes have a defined result. For .rna, ptxas's integer code turns a NaN of small payload into a number."""
    return ~(form.startswith("rna") & np.isnan(values_of(codes, form)) & (codes & 0x7FC000 == 0))


TO_BF16 = [
    *(
        f"{rounding}{limits}.{type}.f32"
        for rounding in ("rn", "rz")
        for limits in LIMITS
        for type in ("bf16", "bf16x2")
    ),
    *("rm.bf16.f32", "rp.bf16.f32", "rp.ftz.bf16.f32"),
    *(f"{rounding}.bf16.{source}" for rounding in ROUNDINGS for source in ("f16", "f64")),
]
FROM_BF16 = [
    *map(on_hopper, ("f32.bf16", "ftz.f32.bf16", "f64.bf16")),
    *(on_hopper(f"{rounding}.f16.bf16") for rounding in ROUNDINGS),
    *(on_hopper(f"{rounding}i.bf16.bf16") for rounding in ROUNDINGS),
    *with_integers("{rounding}i.{integer}.bf16"),
]
TO_TF32 = [
    *(on_hopper(f"{start}.tf32.f32") for start in ("rna", "rna.satfinite", "rn", "rz", "rn.relu", "rz.relu")),
    *(newer(f"{rounding}.satfinite{relu}.tf32.f32") for rounding in ("rn", "rz") for relu in ("", ".relu")),
]


@cases(form=[*map(on_hopper, TO_BF16), *with_integers("{rounding}.bf16.{integer}"), *TO_TF32])
def test_narrowing_rounds_as_asked_in_every_power_of_two(device, form):
    codes = boundaries(form)

    assert_same_bits(cvt(device, form, codes), convert(form, codes), where=is_specified(codes, form))


@pytest.mark.slow
@pytest.mark.heavy
@cases(
    form=[
        *(on_hopper(f"{rounding}.bf16.{source}") for rounding in ROUNDINGS for source in ("f16", "f32", "f64", "s32")),
        *(on_hopper(f"{rounding}.bf16x2.f32") for rounding in ("rn", "rz")),
        *(on_hopper(f"{rounding}.tf32.f32") for rounding in ("rna", "rn", "rz")),
    ]
)
def test_narrowing_rounds_as_asked_at_every_boundary(device, form):
    codes = boundaries(form, every=True)

    assert_same_bits(cvt(device, form, codes), convert(form, codes), where=is_specified(codes, form))


@pytest.mark.observed
@cases(form=[on_hopper("rna.tf32.f32"), on_hopper("rna.satfinite.tf32.f32")])
def test_what_ties_away_makes_of_a_signalling_nan(device, observe, form):
    result = cvt(device, form, np.array([[0x7F800001], [0x7F802000]], np.uint64))

    observe("values", [str(value) for value in decode(result, "tf32").ravel()])


@cases(form=[on_hopper("rn.bf16x2.f32", pytest.mark.smoke)])
def test_narrowing_agrees_with_ml_dtypes_but_for_nan(device, form):
    codes = boundaries(form)
    values = values_of(codes, form)

    expected = np.nan_to_num(values, posinf=np.inf, neginf=-np.inf).astype(np.float32).astype(bfloat16)

    assert_same_bits(cvt(device, form, codes), expected.view(np.uint16).astype(np.uint64), where=~np.isnan(values))


@cases(form=FROM_BF16)
def test_bf16_converts_in_every_power_of_two(device, form):
    codes = some_codes(form)

    assert_same_bits(cvt(device, form, codes), convert(form, codes))


@pytest.mark.heavy
@cases(form=FROM_BF16)
def test_every_bf16_code_converts(device, form):
    codes = every_code(form)

    assert_same_bits(cvt(device, form, codes), convert(form, codes))

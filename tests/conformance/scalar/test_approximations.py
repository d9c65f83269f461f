"""The approximate functions that softmax rests on. Their bits are left open, but every SM must give the same ones."""

import ml_dtypes
import numpy as np
import pytest

from blackwell_cts.compare import assert_within
from blackwell_cts.formats import float32
from blackwell_cts.marks import cases, marked, provisional, spec
from blackwell_cts.reference.approximate import allowed, element_type, special_values

from ..smoke import smoke_cases
from .floats import assert_same_floats, in_pairs, random_floats
from .table import apply

pytestmark = [pytest.mark.scalar, provisional()]

IN_F32 = [f"{name}.approx{ftz}.f32" for name in ("ex2", "lg2", "rcp", "rsqrt") for ftz in ("", ".ftz")]
IN_16_BITS = [
    f"{start}{pair}"
    for start in ("ex2.approx.f16", "ex2.approx.ftz.bf16", "tanh.approx.f16", "tanh.approx.bf16")
    for pair in ("", "x2")
]
FORMS = cases(
    form=[
        *(
            marked(form, spec("ptx", f"floating-point-instructions-{form.split('.')[0]}"))
            for form in [*IN_F32, "tanh.approx.f32"]
        ),
        *(
            marked(form, spec("ptx", f"half-precision-floating-point-instructions-{form.split('.')[0]}"))
            for form in IN_16_BITS
        ),
    ]
)


def sample(dtype, count):
    """Arguments, a third each: of any exponent; from 2**-9 to 16 in size; and where ex2 is finite and not 0."""
    rng, limits = np.random.default_rng(0), ml_dtypes.finfo(dtype)
    lowest = limits.minexp - limits.nmant
    anywhere = random_floats(rng, dtype, np.resize(np.arange(lowest, limits.maxexp), count))
    moderate = np.ldexp(rng.uniform(1, 2, count) * rng.choice([-1, 1], count), rng.integers(-9, 4, count))
    powers = rng.uniform(lowest - 2, limits.maxexp + 2, count)
    return np.concatenate([anywhere, moderate.astype(dtype), powers.astype(dtype)])


def evaluate(device, form, arguments, *companions):
    """The result for each argument, and then the arguments and `companions` in the results' order."""
    columns = [in_pairs(array) if form.endswith("x2") else (array, array) for array in (arguments, *companions)]
    registers = columns[0][0]
    (results,) = apply(device, [form], [registers], registers.dtype)
    return results.view(arguments.dtype), *(elements for _, elements in columns)


def assert_within_bounds(device, form, arguments):
    __tracebackhide__ = True
    results, arguments = evaluate(device, form, arguments)
    centre, bound, is_specified = allowed(form, arguments)
    assert_within(results[is_specified], centre[is_specified], bound[is_specified], form)


@FORMS
def test_special_values_give_what_the_table_says(device, form):
    results, _, expected = evaluate(device, form, *special_values(form))

    assert_same_floats(results, expected, form)


@smoke_cases("form=ex2.approx.ftz.f32", "form=tanh.approx.f32")
@FORMS
def test_results_are_within_the_bound_in_every_power_of_two(device, form):
    assert_within_bounds(device, form, sample(element_type(form), 640))


@pytest.mark.heavy
@FORMS
def test_results_are_within_the_bound_for_every_16_bit_code_or_many_f32(device, form):
    dtype = element_type(form)

    assert_within_bounds(
        device, form, sample(dtype, 1 << 15) if dtype == float32 else np.arange(1 << 16, dtype="u2").view(dtype)
    )

"""add, sub, mul and fma on pairs of f32, and with 16-bit operands. Plain f32 lets a Hopper check the reference."""

import numpy as np
import pytest

from blackwell_cts.formats import bfloat16, float16, float32
from blackwell_cts.marks import cases, marked, needs, provisional, spec
from blackwell_cts.reference.arithmetic import rounded

from ..measurements import MEASURED_SCALAR
from ..smoke import smoke_cases
from .floats import assert_same_floats, edge_combinations, in_pairs, random_floats
from .table import apply

pytestmark = [pytest.mark.scalar, provisional()]

OPERATIONS = ["add", "sub", "mul", "fma"]
HALVES = {"f16": float16, "bf16": bfloat16}


def opcodes(operation, option, type):
    """The opcodes in each rounding mode and, except for fma, with none; each with and without `option`."""
    roundings = [".rn", ".rz", ".rm", ".rp", *[""] * (operation != "fma")]
    return [f"{operation}{rounding}{chosen}.{type}" for chosen in ("", option) for rounding in roundings]


@np.errstate(over="ignore")
def operands(operation, dtype=float32, count=600):
    """Edges, then values whose result is near 1, the smallest normal or the largest. All but the last are `dtype`."""
    rng, dtypes = np.random.default_rng(0), [*[dtype] * (2 if operation == "fma" else 1), float32]
    result = rng.choice([0, 0, 0, -126, 127] if dtype != float16 else [0, 0, -20, 15], count)
    factors = [result // 2 + rng.integers(-3, 3, count) for _ in range(2)]
    terms = [result + rng.integers(-3, 1, count), result + rng.integers(-26, 2, count)]
    exponents = {"mul": factors, "fma": [*factors, terms[1]]}.get(operation, terms)
    columns = [random_floats(rng, *each) for each in zip(dtypes, exponents, strict=True)]
    if operation == "fma":  # these leave only the product's low bits, which a multiply and an add would lose
        columns[2][::8] = -(columns[0].astype(float32) * columns[1].astype(float32))[::8]
    return [np.concatenate(parts) for parts in zip(edge_combinations(rng, dtypes, count), columns, strict=True)]


def assert_rounded(forms, results, elements):
    __tracebackhide__ = True
    for opcode, result in zip(forms, results, strict=True):
        expected = rounded(opcode, *elements)
        assert_same_floats(result.view(float32), expected.values, opcode, where=expected.is_specified)


@spec("ptx", "floating-point-instructions")
@cases(operation=[*OPERATIONS[:3], marked("fma", pytest.mark.smoke)])
def test_an_f32_result_is_rounded_once_and_flushed_or_saturated_as_asked(device, operation):
    forms, elements = [*opcodes(operation, ".ftz", "f32"), f"{operation}.rn.sat.f32"], operands(operation)

    assert_rounded(forms, apply(device, forms, elements, float32), elements)


@spec("ptx", "floating-point-instructions")
@needs("f32x2")
@MEASURED_SCALAR
@smoke_cases("operation=fma")
@cases(operation=OPERATIONS)
def test_each_half_of_an_f32x2_result_is_rounded_and_flushed_by_itself(device, operation):
    forms = opcodes(operation, ".ftz", "f32x2")
    registers, elements = zip(*map(in_pairs, operands(operation)), strict=True)

    assert_rounded(forms, apply(device, forms, registers, np.uint64), elements)


@spec("ptx", "mixed-precision-floating-point-instructions")
@needs("mixed_precision")
@cases(
    *({"operation": operation, "half": half} for operation in ("add", "sub") for half in HALVES),
    {"operation": "fma", "half": "f16"},
    marked({"operation": "fma", "half": "bf16"}, MEASURED_SCALAR),
)
def test_16_bit_operands_widen_exactly_and_the_f32_result_is_rounded_once(device, operation, half):
    forms, elements = opcodes(operation, ".sat", f"f32.{half}"), operands(operation, HALVES[half])

    assert_rounded(forms, apply(device, forms, elements, float32), elements)

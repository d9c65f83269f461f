"""The interpreter of statements: against an H200's results, and in what it leaves open or refuses."""

import json
import re

import numpy as np
import pytest

from blackwell_cts import open_device
from blackwell_cts.reference.instructions import Threads
from conformance.screen.fixed_input import assert_results, expected_of
from conformance.screen.notation import OPERANDS, registers
from conformance.screen.values import operand

from ..model.silicon import recording
from ..model.silicon.forms import APPROXIMATE, COMPARISON, CONVERSION, FLOAT, INTEGER
from ..model.silicon.harness import run
from ..model.silicon.warp_forms import LANES

FAMILIES = {"integer": INTEGER, "float": FLOAT, "comparison": COMPARISON, "conversion": CONVERSION, "lanes": LANES}
ONE, INFINITY = 0x3F800000, 0x7F800000


def operands_of(form, threads=slice(None)):
    return {"_".join(register): operand(*register)[threads] for register in registers(form, OPERANDS)}


def has_reference(form):
    if "@" in form or "lane" in form or "0d" in form or "1.5" in form:  # %laneid, and constants that are converted
        return False
    if re.match(r"cvt\.[su](8|16)\.[su]\d+ b(32|64)_w", form):  # a register that is wider than its type
        return False
    try:
        Threads(operands_of(form + " b32_a", slice(32))).run(form)
    except NotImplementedError:
        return False
    return True


@pytest.mark.parametrize("family", FAMILIES)
def test_exact_results_are_those_of_the_model_in_the_forms_that_are_held_to_an_h200(family):
    forms = [form for group in FAMILIES[family].values() for form in group if has_reference(form)]
    expected = expected_of(forms, operands_of(" ".join(forms)))

    with open_device("model:sm_90a") as model:
        rows = iter(run(model, forms))

    assert forms
    assert_results(forms, [{name: next(rows) for name in results} for results in expected], expected)


@pytest.mark.parametrize("form", [form for forms in APPROXIMATE.values() for form in forms if "div" not in form])
def test_an_h200_keeps_to_the_bounds_of_the_approximations(form):
    sample = recording.sample(json.loads(recording.PATH.read_text()), form)

    [expected] = expected_of([form], operands_of(form, recording.SAMPLE))

    assert_results([form], [dict.fromkeys(expected, sample)], [expected])


def specified_after(statements, *first):
    """Whether `w` is specified in the first lanes of a warp, whose `a` is `first` and then ones."""
    threads = Threads({"a": np.array([*first, *[ONE] * (32 - len(first))], np.uint64)})
    threads.run(statements)
    return threads["w"].is_specified[: len(first)].tolist()


@pytest.mark.parametrize(
    ("statements", "special", "in_own_lane", "in_next_lane"),
    [
        ("sub.f32 t, a, a; add.f32 w, t, a", INFINITY, True, True),
        ("sub.f32 t, a, a; add.u32 w, t, a", INFINITY, False, True),
        ("sub.f32 t, a, a; redux.sync.add.u32 w, t, -1", INFINITY, False, False),
        ("div.u32 t, a, a; not.b32 w, t", 0, False, True),
        ("ex2.approx.f32 t, a; add.f32 w, t, a", ONE, False, False),
        ("cvt.rna.tf32.f32 t, a; not.b32 w, t", ONE, False, False),
        ("cvt.rn.relu.f16.f32 w, a", 0x80000000, False, True),
        ("add.s16 t, a, a; shr.s16 w, t, 1", ONE, False, False),
        ("neg.s16 t, a; xor.b16 u, t, a; setp.eq.s16 w, u, a", ONE, False, False),
        ("neg.s16 t, a; xor.b16 u, t, a; cvt.s32.s16 w, u", ONE, True, True),
        ("sub.f32 t, a, a; mov.b32 {w, u}, t", INFINITY, False, True),
        ("div.u32 w, a, a; setp.eq.s32 p, a, 0; @p mov.b32 w, 1", 0, True, True),
        ("div.u32 w, a, a; setp.eq.s32 p, a, 0; @!p mov.b32 w, 1", 0, False, True),
        ("cvt.rn.f16x2.e2m3x2 w, a", 0x40, False, True),
        ("atom.global.add.f32 t, [cell], a; atom.global.exch.b32 w, [cell], a", 1, False, True),
        ("atom.shared.add.f32 t, [cell], a; atom.shared.exch.b32 w, [cell], a", 1, True, True),
    ],
)
def test_what_the_isa_leaves_open_stays_open_in_what_depends_on_it(statements, special, in_own_lane, in_next_lane):
    assert specified_after(statements, special, ONE) == [in_own_lane, in_next_lane]


def test_each_cell_keeps_its_value_from_one_form_to_the_next():
    a = np.arange(32, dtype=np.uint64)
    threads = Threads({"a": a})

    threads.run("atom.shared.add.u32 w, [one], a; atom.shared.add.u32 x, [other], 7")
    threads.run("atom.shared.cas.b32 y, [one], 3, 99; atom.shared.exch.b32 z, [one], 0")

    assert [threads[name].bits.tolist() for name in "wxy"] == [[0] * 32, [0] * 32, a.tolist()]
    assert threads["z"].bits.tolist() == np.where(a == 3, 99, a).tolist()


@pytest.mark.parametrize(
    "statement",
    [
        "copysign.f32 w, a, a",
        "cvt.rz.f64.s64 w, a",
        "setp.lt.s32 w|x, a, a",
        "redux.sync.add.u32 w, a, 0xFFFF",
    ],
)
def test_a_statement_without_a_reference_is_named(statement):
    with pytest.raises(NotImplementedError, match=f"no reference for {statement.split()[0]}"):
        specified_after(statement)

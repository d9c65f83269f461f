"""Every kind in every data path that the ISA's table of shapes gives it, with each source and major axis together."""

import itertools

import pytest

from blackwell_cts.descriptors import DescriptorError
from blackwell_cts.marks import cases, marked, provisional, spec

from .grades import TCGEN05_MMA
from .launch import assert_only_d_changed, multiply
from .operands import exact_operands
from .program import I8, KINDS, InShared, InTmem, Program, instruction

pytestmark = [*TCGEN05_MMA, pytest.mark.heavy]


def program_for(kind, cta_group, ws, m, sparse, a, b):
    """`a` is "tmem" or, like `b`, a major axis."""
    majors = {"a_major": "K" if a == "tmem" else a, "b_major": b}
    shape = instruction(kind, cta_group=cta_group, ws=ws, m=m, n=128, sparse=sparse, **majors)
    places = {"tmem": InTmem(), "K": InShared(), "MN": InShared("128B_ATOM_32B" if kind == "tf32" else "32B")}
    return Program(shape, places[a], places[b])


def legal_rows():
    axes = {"kind": KINDS, "cta_group": [1, 2], "ws": [False, True], "m": [32, 64, 128, 256], "sparse": [False, True]}
    axes |= {"a": ["K", "MN", "tmem"], "b": ["K", "MN"]}
    for values in itertools.product(*axes.values()):
        row = dict(zip(axes, values, strict=True))
        try:
            program_for(**row)
        except DescriptorError:
            continue
        yield marked(row, *I8.marks) if row["kind"] == "i8" else row


@provisional("the other cases have the evidence for each feature alone")
@spec("ptx", "tcgen05-matrix-shape")
@cases(*legal_rows())
def test_the_features_combine(device, kind, cta_group, ws, m, sparse, a, b):
    program = program_for(kind, cta_group, ws, m, sparse, a, b)
    x = exact_operands(program)

    assert_only_d_changed(multiply(device, program, x), x.c + x.ab)

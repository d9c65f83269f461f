"""Instructions that run side by side give what they give one after another."""

import math
import re

import pytest

from blackwell_cts import open_device
from blackwell_cts.compare import assert_same_bits
from blackwell_cts.model.decode import batches

from .silicon.forms import APPROXIMATE, BLACKWELL, EXACT
from .silicon.harness import results_of, run

GROUPS = {**EXACT, **APPROXIMATE, **BLACKWELL}
ONE_RESULT = re.compile(r"[\w.:]+ \w+_w(, \w+_[a-c])+")


def unrolled(form):
    """Three copies, each with other operands and another result."""
    copies = [dict(zip("wabc", letters, strict=True)) for letters in ("wabc", "xbca", "ycab")]
    return "; ".join(re.sub(r"(?<=_)[wabc]\b", lambda it, new=new: new[it[0]], form) for new in copies)


UNROLLED = {
    group: chosen
    for group, forms in GROUPS.items()
    if (chosen := [unrolled(it) for it in forms if ONE_RESULT.fullmatch(it)])
}


def assert_same_either_way(forms, monkeypatch):
    results = []
    for shortest in 3, math.inf:
        monkeypatch.setattr(batches, "_SHORTEST_STRETCH", shortest)
        monkeypatch.setattr(batches, "_SHORTEST_REORDERED", shortest)
        with open_device("model:sm_100a") as device:
            results.append(run(device, forms, blocks=1))
    for (form, type, letter), together, apart in zip(results_of(forms), *results, strict=True):
        assert_same_bits(together, apart, f"{type}_{letter} of `{form}`")


@pytest.mark.parametrize("group", UNROLLED)
def test_every_form_of_arithmetic(group, monkeypatch):
    assert_same_either_way(UNROLLED[group], monkeypatch)


def test_packing_and_unpacking(monkeypatch):
    def each(form):
        return "; ".join(form.format(*letters) for letters in ("wab", "xbc", "yca"))

    forms = [
        each("mov.b64 u64_{}, {{u32_{}, u32_{}}}"),
        each("mov.b64 u64_{}, {{u32_{}, 7}}"),
        "mov.b64 {u32_w, u32_x}, u64_a; mov.b64 {u32_y, u32_z}, u64_b; mov.b64 {u32_t, u32_w}, u64_c",
        "mov.b64 {u32_w, u32_x}, u64_a; mov.b64 {u32_y, u32_z}, u64_b; { .reg .b32 v; mov.b64 {v, u32_t}, u64_c; }",
        f"{each('mov.b32 u32_{}, u32_{}')}; {each('mov.b64 u64_{0}, {{u32_{0}, u32_{1}}}')}",
    ]

    assert_same_either_way(forms, monkeypatch)


def test_registers_that_are_reused(monkeypatch):
    def subtractions(text):
        return "; ".join("sub.u32 u32_{}, u32_{}, u32_{}".format(*letters) for letters in text.split())

    forms = [
        subtractions("wab xbc yca www xxy yyw"),  # read after write
        subtractions("tab wab wwa wwt tbc xta"),  # write after read
        subtractions("wab wwc wba xca ycb zac"),  # write after write
        subtractions("waa xab ybc zca"),  # only the first reads one register twice
        subtractions("wab xbc yca wwa xwb yxc"),
        "sub.u32 u32_w, u32_a, 1; sub.u32 u32_x, u32_b, 2; sub.u32 u32_y, u32_c, 3",
        "sub.u32 u32_w, 1, 1; sub.u32 u32_x, 2, 1; sub.u32 u32_y, 1, 3; sub.u32 u32_z, 5, 2",  # one constant twice
        f"{subtractions('wab xab yab zab')}; @pred_a sub.u32 u32_w, u32_b, u32_c; {subtractions('xwc ywa zwb')}",
        f"{subtractions('wab xab yab')}; {{ @pred_a bra past; {subtractions('wbc xca yac')}; "
        f"past: {subtractions('wwx xxy')}; }}",
    ]

    assert_same_either_way(forms, monkeypatch)

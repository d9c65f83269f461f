"""Defects that are planted in the screen's programs, and what it says of them."""

from dataclasses import replace

import pytest

from blackwell_cts import open_device
from blackwell_cts.defects import BAD_SM, NAMED, plant
from blackwell_cts.defects.rare import Rare, RareDefects
from blackwell_cts.defects.triggers import Trigger
from blackwell_cts.defects.units import UNITS as PLANTED_UNITS
from blackwell_cts.every_sm import OddSms
from blackwell_cts.every_sm import log as sm_log
from conformance.screen import mixes, tcgen05_products
from conformance.screen.turns import screen_unit
from conformance.screen.units import UNITS

# The units that have no defect of their own name, and the instructions that one can strike there.
OTHERS = {"registers": r"shf\.l", "mixes": r"fma\..*f32$", "hot_mixes": r"tcgen05\.mma", "attention": r"ex2\.approx"}


def failure_of(screen, unit, defect, target="sm_100a", sm_count=6):
    screen.sm_count = sm_count
    with open_device(f"model:{target}", strict=True, every_sm=True, sm_count=sm_count) as device:
        plant(device, defect)
        with pytest.raises(OddSms) as caught:
            screen_unit(device, screen, unit)
    return caught.value


def always(instructions, sm, quarter=0, lane=0, bit=0):
    return Rare(instructions, Trigger(), sm, quarter, lane, bit)


def test_every_unit_is_tried_here():
    assert {*PLANTED_UNITS, *OTHERS, "long_mixes"} == {*UNITS}


@pytest.mark.nightly(sample=6)
@pytest.mark.parametrize("unit", [*PLANTED_UNITS, *OTHERS])
def test_a_defect_of_each_unit_is_named(screen, unit, monkeypatch):
    """Three SMs are the fewest that have a majority. Three units run just one program, since the model is slow."""
    monkeypatch.setattr(tcgen05_products, "FORMS", {"bf16": tcgen05_products.FORMS["bf16"]})
    monkeypatch.setattr(mixes, "_cut_into_mixes", lambda device, cut=mixes._cut_into_mixes: cut(device)[:3])
    hot = replace(UNITS["hot_mixes"], programs=lambda device: [mixes._hot(device, "hot", "bf16")])
    monkeypatch.setitem(UNITS, "hot_mixes", hot)
    instructions = OTHERS.get(unit) or PLANTED_UNITS[unit][0]
    defect = RareDefects((always(instructions, sm=1, quarter=2, lane=13, bit=13),))

    failure = failure_of(screen, unit, defect, "sm_90a" if unit == "wgmma" else "sm_100a", sm_count=3)

    (found,) = screen.wrong_results
    assert failure.sms == found.sms == [1]
    assert found.unit == unit
    assert found.quarters == ([] if unit == "attention" else [2])
    assert 13 in found.lanes if unit == "mixes" else found.lanes == [13] * len(found.quarters)  # a mix has shuffles


def test_the_instruction_is_named_with_its_errors_and_results(screen):
    failure = failure_of(screen, "fp32", RareDefects((always(r"mul\.rp\.f32", BAD_SM, quarter=3, lane=30),)))

    # Three steps, in the launch and in its repeat. Each launch has one signature that differs.
    assert "SM 5, quarter 3, lane 30: at least 2 wrong in 6 results of mul.rp.f32 (fp32)" in str(failure)
    assert "First in f32 with seed 7, and wrong again when that was repeated." in str(failure)


def test_several_bad_sms_are_each_named(screen):
    defects = always(r"fma\.rz", 1, lane=4), always(r"sqrt", 4, quarter=1), always(r"max", 6, bit=22)

    failure = failure_of(screen, "fp32", RareDefects(defects), "sm_90a", sm_count=8)

    assert failure.suspects == {frozenset([1]), frozenset([4]), frozenset([6])}
    assert [each.instructions for each in screen.wrong_results] == [["fma.rz.f32"], ["sqrt.rn.f32"], ["max.f32"]]


@pytest.mark.nightly(sample=3)
@pytest.mark.parametrize(("unit", "instruction"), [("fp32", r"min\.f32"), ("fp32", r"fma\.rz"), ("mma.sync", r"mma\.")])
def test_a_sign_that_is_always_wrong_does_not_cancel(screen, unit, instruction):
    assert failure_of(screen, unit, RareDefects((always(instruction, 2, bit=31),)), "sm_90a", 3).sms == [2]


def test_without_a_majority_no_sm_is_blamed(screen):
    defects = RareDefects(tuple(always(r"prmt", sm, lane=sm) for sm in range(3)))

    failure = failure_of(screen, "logic", defects, sm_count=4)

    assert failure.sms == []
    assert "No result had most of the SMs in 1 launch of logic and shifts" in str(failure)


@pytest.mark.parametrize("name", ["fp32-rare", "wgmma-rare", "tma-rare", "atomics-rare"])
def test_one_result_in_a_million_is_named_on_a_gpu(gpu, screen, name):
    if (needs := NAMED[name].needs) and not gpu.has(needs):
        pytest.skip(f"{gpu.target} lacks {needs}")
    screen.passes, screen.sm_count = 28, gpu.info.sm_count
    with open_device(gpu.info.name) as device, pytest.raises(OddSms) as caught:  # noqa: PT012
        plant(device, NAMED[name])
        screen_unit(device, screen, name.removesuffix("-rare"))

    (found,), (defect,) = screen.wrong_results, NAMED[name].defects
    assert (caught.value.sms, found.quarters, found.lanes) == ([BAD_SM], [defect.quarter], [defect.lane])
    assert sm_log.current().reached >= set(range(gpu.info.sm_count))

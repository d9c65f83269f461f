"""Each named defect of one SM is caught by a case, which names that SM. Smoke has the permanent ones' cases."""

import json

import pytest

from blackwell_cts import KernelFault, arch, open_device
from blackwell_cts.defects import BAD_SM, NAMED, plant
from blackwell_cts.defects.permanent import PERMANENT, SLOW
from blackwell_cts.every_sm import OddSms, launch
from blackwell_cts.model.tensor_core import mma
from conformance.mma.test_shapes import test_d_lands_where_its_layout_says as integer_case
from conformance.sweep.test_every_sm import test_tcgen05_multiplies_full_significands as full_significand_case

from ..checkout import run_pytest
from .catching import ASYNCHRONOUS, IN_A_GRID, SLOWNESS, WRONG_RESULTS

ON_THE_MODEL = [
    *(pytest.param(name, WRONG_RESULTS[name], id=name) for name in PERMANENT),
    *(pytest.param(name, case, id=f"{name} in a grid") for name, case in IN_A_GRID.items()),
    *(pytest.param(name, case, id=name) for name, case in ASYNCHRONOUS.items()),
]


@pytest.fixture
def no_reruns(monkeypatch):
    monkeypatch.setattr(launch, "_RERUNS", 0)


def targets_of(name):
    return arch.FEATURES[NAMED[name].needs] if NAMED[name].needs else arch.TARGETS


def assert_caught_and_named(device, name, case):
    plant(device, NAMED[name])

    with pytest.raises((OddSms, KernelFault)) as caught:
        case.run(device)

    assert BAD_SM in caught.value.sms
    assert len(caught.value.sms) == case.suspects, caught.value


@pytest.mark.nightly(sample=6)
@pytest.mark.parametrize(("name", "case"), ON_THE_MODEL)
@pytest.mark.usefixtures("no_reruns")
def test_on_the_model(name, case):
    target = "sm_100a" if "sm_100a" in targets_of(name) else targets_of(name)[0]
    with open_device(f"model:{target}", strict=True, every_sm=True) as device:
        assert_caught_and_named(device, name, case)


@pytest.mark.parametrize(("name", "case"), [*ON_THE_MODEL, *(pytest.param(n, SLOWNESS[n], id=n) for n in SLOW)])
def test_on_a_gpu(gpu, name, case, monkeypatch, request):
    if not case.runs_on(gpu.target):
        pytest.skip(f"{gpu.target} lacks the instruction")
    if NAMED[name].hangs and not request.config.getoption("--allow-faults"):
        pytest.skip("faults on purpose: needs --allow-faults")
    monkeypatch.setattr(gpu, "build_module", None)  # so that the next test's GPU is sound again
    assert_caught_and_named(gpu, name, case)


@pytest.mark.nightly
def test_smoke_has_the_catching_case_on_every_target_that_has_the_instruction():
    devices = ",".join(f"model:{target}" for target in arch.TARGETS)
    smoke = set(run_pytest("-m", "smoke", f"--device={devices}", "--collect-only", "-q").stdout.splitlines())

    wanted = [(name, WRONG_RESULTS[name], target) for name in PERMANENT for target in targets_of(name)]

    assert [(name, target) for name, case, target in wanted if case.node_on(f"model:{target}") not in smoke] == []
    assert [(name, target) for name, case, target in wanted if not case.runs_on(target)] == []


@pytest.mark.usefixtures("no_reruns")
def test_a_stuck_low_bit_in_one_multiplier_needs_full_significands(monkeypatch):
    """The last fraction bit of one bf16 input of the multiplier is stuck at 0."""
    start_slice = mma._start_slice

    def with_stuck_bit(operation, block, part, instruction, arguments, a, *rest):
        def stuck():
            codes = a()
            codes[:, 3] &= 0xFFFE
            return codes

        start_slice(operation, block, part, instruction, arguments, stuck if block.sm.index == BAD_SM else a, *rest)

    monkeypatch.setattr(mma, "_start_slice", with_stuck_bit)
    with open_device("model", strict=True, every_sm=True) as device:
        integer_case(device, kind="bf16", layout="F")
        with pytest.raises(OddSms) as caught:
            full_significand_case(device, kind="bf16", operands="bf16", d="f32", sparse=False)
    assert caught.value.sms == [BAD_SM]


def test_a_run_gathers_the_failures_of_one_sm(tmp_path):
    cases = "test_the_leading_offset or (test_repeated_shifts and 2) or (test_an_allocation_has_all and 32)"
    options = ["--plant=tcgen05.cp-dropped", "--device=model", "--every-sm", "-k", cases]

    run = run_pytest("tests/conformance/tmem", *options, f"--report={tmp_path}")

    assert run.returncode == 1, run.stdout + run.stderr
    assert f"model:sm_100a, SM {BAD_SM}: wrong in 2 cases, all of which use tcgen05.cp\n" in run.stdout
    assert "7 of 8 copies agree, and their result is right." in run.stdout
    assert f"The same SM again: SM {BAD_SM}, in 3 of 3 more launches." in run.stdout
    (device,) = json.loads((tmp_path / "report.json").read_text())["devices"]
    assert device["suspect_sms"] == [{"sms": [BAD_SM], "cases": 2, "units": ["tcgen05.cp"]}]
    assert device["sm_sets"] == ["0-7"]

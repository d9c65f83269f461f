"""No listed form is unexplained, and the two stored files say what is so."""

import pytest

from blackwell_cts.arch import TARGETS
from conformance.compiler_versions import needs_nvrtc
from tools.ledger import account, assembled, executed
from tools.ledger.entry import NO_EFFECT, SEVERAL_GPUS
from tools.ledger.instructions import ENTRIES, forms_of

from ..checkout import run_pytest


def unexplained(target):
    return [entry.form(modifier) for entry in ENTRIES for modifier in account.unexplained(entry, target)]


@pytest.mark.parametrize("target", TARGETS)
def test_every_form_has_a_case_or_a_reason(target):
    assert not unexplained(target), executed.__doc__


def test_a_form_that_loses_its_case_is_unexplained(monkeypatch):
    cases = {case: set(forms) - {"tcgen05.shift .down"} for case, forms in executed.stored()["sm_100a"].items()}
    monkeypatch.setattr(executed, "stored", lambda: {"sm_100a": cases})

    assert unexplained("sm_100a") == ["tcgen05.shift .down"]


def test_only_two_reasons_count():
    assert {reason for entry in ENTRIES for reason, _ in entry.excused.values()} == {NO_EFFECT, SEVERAL_GPUS}


@needs_nvrtc("13.2")
def test_the_assembler_takes_what_is_stored():
    assert assembled.asked() == assembled.stored(), assembled.__doc__
    assert all(assembled.stored().values()), "no target takes a form, so its statement is wrong"


@pytest.mark.parametrize(
    ("opcode", "operands", "forms"),
    [
        ("tcgen05.wait::ld.sync", 0, {"tcgen05.wait::ld", "tcgen05.wait::ld .sync"}),
        ("mma.sync.sp::ordered_metadata", 6, {"mma.sp::ordered_metadata", "mma.sp::ordered_metadata .sync"}),
        ("min.f32", 4, {"min.f32, 3 inputs"}),
        ("min.f32", 3, set()),
        ("add.f32", 3, set()),
    ],
)
def test_a_statement_counts_for_its_own_instruction_alone(opcode, operands, forms):
    assert forms_of(opcode, operands) == forms


@pytest.mark.nightly(sample=5)
@needs_nvrtc("13.2")
@pytest.mark.parametrize("target", TARGETS)
def test_the_listed_cases_are_in_the_default_run_and_execute_their_forms(target):
    """The suite's own run checks those of sm_100a. Of the rest, those that it does not run are run here."""
    listed = executed.stored()[target]
    own = [case for case in listed if case not in executed.stored()["sm_100a"]]

    assert pytest_on(target, listed, "--collect-only").count(f"[model:{target}") == len(listed)
    if own:
        output = pytest_on(target, own)
        assert "MODEL ONLY" in output
        assert f"the CPU model of {target}: {len(own)} passed;" in output  # so none was skipped


def pytest_on(target, cases, *options):
    ids = [f"tests/conformance/{case}" for case in cases]
    ids = [each.replace("[", f"[model:{target}-", 1) if "[" in each else f"{each}[model:{target}]" for each in ids]
    ended = run_pytest("-q", f"--device=model:{target}", *options, *ids)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout

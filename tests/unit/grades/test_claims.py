"""A wrongly claimed grade fails. `tests/conftest.py` checks each claim while its case runs on the model."""

import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from blackwell_cts.descriptors import SharedDescriptor
from blackwell_cts.marks import Marked
from blackwell_cts.model.tensor_core.instruction_descriptor import Form, decode
from blackwell_cts.model.tensor_core.mma import Arguments
from blackwell_cts.paths import SUITE_ROOT
from blackwell_cts.plugin.traits import witnesses_of
from conformance.compilers.witnesses import NAMES
from conformance.measurements import FORMS_SHOWN
from conformance.mma import test_combinations
from conformance.mma.program import InTmem
from tools.grades import claims, forms, witnessed

WRONG_CLAIMS = {
    # The file, its text, what is put in its place, a case, and what the failure says.
    "a descriptor field": (
        "mma/test_options.py",
        "marked(kind, provisional()) for kind in SCALED",
        "kind for kind in SCALED",
        "test_negation_applies_to_the_product_alone[model:sm_100a-kind=mxf4-negated=a]",
        "do not show ['mma negates A, block-scaled']",
    ),
    "a witness of something else": (
        "tma/test_narrow_formats.py",
        'witness("cutlass_tf32_mnmajor")',
        'witness("gluon_tma_load_sw128")',
        "test_a_load_keeps_32_byte_atoms_whole[model:sm_100a-dtype=UINT8-offset=0]",
        "do not show ['TMA load, swizzle 128B_ATOM_32B']",
    ),
    "a source that is not stored": (
        "tma/test_clusters.py",
        'witness("gluon_mma_2cta_m256")',
        'witness("Gluon does this")',
        "test_one_block_of_a_pair_counts_the_bytes_of_both[model:sm_100a-cluster=2-leader=0]",
        "neither a stored witness",
    ),
    "a pass of another kernel": (
        "fmha/check.py",
        'when="',
        'when="attention" or "',
        "test_output_is_parallel_to_the_reference[model:sm_100a]",
        "Hopper's pass does not count",
    ),
}


def run_edited(folder, edits, *arguments):
    for part in ("tests/conformance", "tools"):
        shutil.copytree(SUITE_ROOT / part, folder / part)
    shutil.copytree(SUITE_ROOT / "src", folder / "src")
    for part in ("conftest.py", "pyproject.toml", "tests/conftest.py"):
        shutil.copy(SUITE_ROOT / part, folder / part)
    (folder / "kernels").symlink_to(SUITE_ROOT / "kernels")
    for file, old, new in edits:
        path = folder / "tests/conformance" / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
    command = [sys.executable, "-m", "pytest", "--device=model", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_each_wrong_claim_fails_its_case(tmp_path):
    wrong = WRONG_CLAIMS.values()
    node_ids = [f"tests/conformance/{file.replace('check', 'test_one_query')}::{case}" for file, _, _, case, _ in wrong]

    run = run_edited(tmp_path, [claim[:3] for claim in wrong], *node_ids)

    assert f"{len(wrong)} failed" in run.stdout, run.stdout + run.stderr
    for *_, saying in wrong:
        assert saying in run.stdout


@pytest.mark.parametrize("instead", ["", ', __import__("blackwell_cts").marks.silicon("H200")'])
def test_a_case_cannot_go_without_a_grade_or_call_itself_silicon(tmp_path, instead):
    run = run_edited(
        tmp_path, [("tma/test_hints.py", ", provisional()", instead)], "tests/conformance/tma/test_hints.py"
    )

    assert run.returncode == pytest.ExitCode.USAGE_ERROR
    assert "must state a grade" in run.stdout + run.stderr


def test_a_size_counts_only_between_two_of_the_same_form():
    shown = {"N = 16", "N = 128", "M = 256"}

    assert claims.unshown(["N = 8", "N = 16", "N = 64", "N = 256", "K = 64", "N"], shown) == [
        *("K = 64", "N", "N = 256", "N = 8")
    ]


def test_a_witness_of_nothing_is_refused():
    with pytest.raises(AssertionError, match="executed no form"):
        claims.check_witness(["gluon_mma_m64"], set())


def test_every_witness_has_been_traced():
    assert list(witnessed.stored()) == NAMES


def test_a_measurement_names_a_repository_a_commit_and_a_path():
    for address in FORMS_SHOWN:
        assert re.fullmatch(r"https://github\.com/[\w-]+/[\w-]+/blob/[0-9a-f]{40}/[\w./#-]+", address)


def forms_of(program):
    """Of a program's first instruction, without running it."""
    shape, opcode = program.instruction, program.ptx(program.steps[0]).split()[0]
    in_tmem, scales = isinstance(program.a, InTmem), program.scale_count if shape.scale else 0
    a, b = (
        int(SharedDescriptor(address=0, leading_bytes=128, stride_bytes=1024, swizzle=where.swizzle).encode())
        for where in (program.b if in_tmem else program.a, program.b)
    )
    form = Form(shape.kind, shape.cta_group, shape.sparse, shape.ws, scales, in_tmem, shifts_a=False)
    warp = SimpleNamespace(instruction=SimpleNamespace(opcode=opcode))
    arguments = Arguments(0, a, b, int(shape.encode()), accumulates=1)
    return set(forms.of_mma(warp, decode(form, arguments.descriptor), arguments))


def test_a_combination_is_a_witness_exactly_when_all_its_features_are():
    """They are heavy, so the model runs them only with --exhaustive."""
    sources = witnesses_of([mark.mark for mark in test_combinations.pytestmark], "sm_100a")
    shown = set().union(*map(claims.shown_by, sources))

    for row in test_combinations.legal_rows():
        assert isinstance(row, Marked)
        missing = claims.unshown(forms_of(test_combinations.program_for(**row.value)), shown)
        assert bool(missing) == any(mark.name == "evidence" for mark in row.marks), (row.value, missing)

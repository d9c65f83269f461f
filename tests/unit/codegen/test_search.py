"""Planted miscompiles are shrunk, and told from the known ones."""

from types import SimpleNamespace

import numpy as np
import pytest

from blackwell_cts import compare
from blackwell_cts.errors import Miscompile
from blackwell_cts.paths import SUITE_ROOT
from blackwell_cts.report import miscompiles
from conformance.codegen.finding import Finding, parsed
from conformance.codegen.known import known_miscompiles, name_of
from conformance.codegen.launch import Trial, run
from conformance.codegen.search import Search

from .planted import (
    KNOWN,
    LIKE_THE_KNOWN,
    NEW,
    NEW_BESIDE_A_ROOT,
    Miscompiling,
    chain,
    known_chain,
    new_chain,
    sound_chain,
)

REDUCED = """\
// b32_a1 = 0x3
brev.b32 b32_w1, b32_a1;
popc.b32 b32_w2, b32_w1;
// b32_w2 must be 0x2. It is 0x0 when optimised, and 0x2 at -O0."""


def searched(device, *chains):
    """What a case would observe, and its error or else its digest."""
    search, observed = Search(device), {}
    with compare.recording() as record:
        try:
            search.run(list(chains))
            search.conclude(observed.__setitem__)
            ending = record.digest
        except AssertionError as error:
            ending = error
    observed.pop(miscompiles.CHAINS, None)
    return observed, ending


def test_a_new_miscompile_is_shrunk_and_told_once_and_a_known_one_in_its_kernel_does_not_hide_it():
    observed, error = searched(Miscompiling(KNOWN, NEW), known_chain(), new_chain(), new_chain())

    assert isinstance(error, Miscompile)
    assert str(error).endswith(f"gets this wrong for sm_90a:\n{REDUCED}")
    assert observed == {miscompiles.KNOWN: {"saturated_negation": 1}, miscompiles.NEW: {"brev.b32 popc.b32": REDUCED}}


def test_a_known_miscompile_does_not_hide_a_new_one_in_the_same_chain_and_thread():
    after = "cvt.s32.s16 s32_w3, s16_w2", "brev.b32 b32_w4, s32_w3", "popc.b32 b32_w5, b32_w4"

    observed, _ = searched(Miscompiling(KNOWN, NEW), chain(*known_chain().steps, *after, s32_a1=[1 << 31]))

    assert list(observed[miscompiles.KNOWN]) == ["saturated_negation"]
    assert list(observed[miscompiles.NEW]) == ["brev.b32 popc.b32"]


def test_the_instructions_of_a_known_miscompile_are_not_excused_for_other_inputs():
    _, error = searched(Miscompiling(LIKE_THE_KNOWN), known_chain())

    assert isinstance(error, Miscompile)
    assert "s32_a1 = 0x5\n" in str(error)


def test_a_known_miscompile_is_counted_and_leaves_the_digest_alone():
    observed, digest = searched(Miscompiling(KNOWN), known_chain(), known_chain())

    assert observed == {miscompiles.KNOWN: {"saturated_negation": 2}}
    assert searched(Miscompiling(), known_chain(), known_chain()) == ({}, digest)


def test_what_is_wrong_alike_at_both_levels_is_neither_excused_nor_called_a_miscompile():
    observed, error = searched(Miscompiling(KNOWN, at_every_level=True), known_chain())

    assert not observed
    assert type(error) is AssertionError
    assert "It is 0x7fff when optimised, and 0x7fff at -O0" in str(error)


def test_a_miscompile_that_needs_another_chain_keeps_one_instruction_of_it():
    _, error = searched(Miscompiling(NEW_BESIDE_A_ROOT), new_chain(), known_chain(), sound_chain())

    assert str(error).endswith(f"{REDUCED}\n// Only in a kernel that also has: sqrt.rn.f32 f32_w2, f32_w1")


def test_a_constant_and_a_step_that_changes_nothing_are_taken_out():
    anywhere_after_brev = r"(brev\.b32 [^}]*)popc", r"\1clz"
    steps = "brev.b32 b32_w1, b32_a1", "or.b32 b32_w2, b32_w1, b32_w1", "xor.b32 b32_w3, b32_w2, 0x00000001"

    observed, _ = searched(Miscompiling(anywhere_after_brev), chain(*steps, "popc.b32 b32_w4, b32_w3", b32_a1=[3]))

    assert "brev.b32 b32_w1, b32_a1;\nxor.b32 b32_w2, b32_w1, b32_a2;\n" in "".join(observed[miscompiles.NEW].values())


def test_a_wrong_result_that_does_not_come_back_is_not_called_a_miscompile():
    class Once(Miscompiling):
        def compile(self, *arguments):
            module, self._faults = super().compile(*arguments), ()
            return module

    _, error = searched(Once(NEW), new_chain())

    assert type(error) is AssertionError
    assert "did not come back" in str(error)


def test_under_jit_only_the_optimised_code_is_the_drivers():
    device, was_jit = Miscompiling(), []
    device.jit, device.before_launch = True, lambda kernel: was_jit.append(device.jit)

    run(device, [sound_chain()])

    assert (was_jit, device.jit) == ([True, False], True)


def finding_of(name):
    program, *company = parsed(known_miscompiles()[name].program)
    return Finding(Trial(program, program.right ^ np.uint64(1), program.right), 0, company)


@pytest.mark.parametrize("name", [name for name, known in known_miscompiles().items() if known.program])
def test_a_known_program_has_the_value_that_it_states_and_fits_its_own_patterns_alone(name):
    finding = finding_of(name)

    assert finding.chain.is_defined.all()
    assert known_miscompiles()[name].program.startswith(str(finding).partition(" It is ")[0])
    assert [other for other, known in known_miscompiles().items() if known.describes(finding)] == [name]


@pytest.mark.parametrize(
    ("target", "version", "name"),
    [("sm_100a", "13.0", "fused_f32x2"), ("sm_120a", "13.10", "fused_f32x2"), ("sm_100a", "13.10", None)],
)
def test_a_miscompile_is_new_again_only_where_it_was_seen_to_be_mended(target, version, name):
    assert name_of(finding_of("fused_f32x2"), SimpleNamespace(target=target, assembler_version=version)) == name


def test_the_manual_lists_every_known_miscompile():
    page = (SUITE_ROOT / "docs/codegen.md").read_text()

    assert [name for name in known_miscompiles() if f"| `{name}` |" not in page] == []

"""The program of each known miscompile. One that is still there is waived, so `compare` shows when that changes."""

import numpy as np
import pytest

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.device.compiler import nvrtc_version
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.formats import int32, uint8
from blackwell_cts.marks import cases, marked, needs, provisional, spec
from blackwell_cts.report.miscompiles import KNOWN

from .finding import Finding, parsed
from .known import known_miscompiles, name_of
from .launch import run
from .search import miscompile

pytestmark = [
    pytest.mark.codegen,
    spec("ptx", "instructions"),
    provisional(),
    provisional("the assembler makes other code for Blackwell", when="f32x2"),
]

PROGRAMS = {name: known for name, known in known_miscompiles().items() if known.program}


@pytest.fixture
def waive(request, observe):
    """waive(name) excuses the failure that follows, and lists it as that known miscompile."""

    def as_known(name):
        observe(KNOWN, {name: 0})
        request.applymarker(pytest.mark.xfail(reason=f"a known miscompile: {known_miscompiles()[name].what}"))

    return as_known


@cases(name=[marked(name, needs(*known.needs)) for name, known in PROGRAMS.items()])
def test_a_known_miscompile_is_mended(device, waive, name):
    chain, *company = parsed(PROGRAMS[name].program)

    finding = Finding(run(device, [chain, *company])[0], 0, company)

    if finding.trial.is_wrong[0] and name_of(finding, device) == name:
        waive(name)
        raise miscompile(device, [finding], str(finding))
    if finding.do_levels_differ:
        raise miscompile(device, [finding], f"{finding}\n// This is {name}, where it is not expected.")
    finding.check(device)


def test_a_byte_keeps_its_mask_when_a_ninth_bit_joins_it(device, waive):
    """The fault is in the PTX that NVRTC makes, so it is there at every level, and the model shows it."""
    rows, table = 2, np.arange(1 << 16, dtype=int32)
    records = np.random.default_rng(0).integers(256, size=(rows, 32, 10), dtype=uint8)
    records[..., [2, 3, 6, 7]] = 0  # so that even an index without its mask is within the table
    sums = device.output(32, int32)

    kernel = device.module("codegen/byte_mask.cu").kernel("sum_of_entries")
    launch_on_every_sm(kernel, per_sm(sums), device.array(records), device.array(table), int32.type(rows))

    ninth_bits = records[..., 8:9].astype(int32) >> np.arange(8) & 1
    expected = table[records[..., :8] | ninth_bits << 8].sum(axis=(0, 2), dtype=int32)
    if nvrtc_version() in known_miscompiles()["byte_mask"].versions and (sums.numpy() != expected).any():
        waive("byte_mask")
    assert_same_bits(sums.numpy(), expected, "the sums")

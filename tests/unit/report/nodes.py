"""Judged runs of a whole node, for the tests of what the programs that manage a fleet are told."""

from dataclasses import replace

from blackwell_cts.health import Health, Identity, Snapshot
from blackwell_cts.report.results import Outcome
from blackwell_cts.report.rulings import Ruling
from blackwell_cts.report.verdict import judge
from unit.report import runs

# How a GPU comes by each ruling that it can have by itself.
FATES = {
    Ruling.PASS: {},
    Ruling.UNUSABLE: {"exact": "blocked"},
    Ruling.INCOMPLETE: {"exact": "not run"},
    Ruling.EMPTY: {"exact": None, "rounded": None, "other": None},
    **{
        ruling: {"exact": {"outcome": Outcome.FAILED, "ruling": ruling}}
        for ruling in (Ruling.REPLACE, Ruling.RESET, Ruling.INSPECT, Ruling.RETEST, Ruling.SOFTWARE, Ruling.SUITE)
    },
}


def gpu(ordinal, fate=Ruling.PASS, **changes):
    device = runs.results(runs.gpu(f"GPU-{ordinal}", ordinal=ordinal), **FATES[fate] | changes)
    identity = Identity(serial=f"165{ordinal}", pci_address=f"0000:{0x1B + ordinal:02x}:00.0")
    return replace(device, health=Health(identity, before=Snapshot(ecc_corrected=2, ecc_uncorrected=0)))


def judged(*devices, **fields):
    run = runs.run(*devices, **fields)
    return run, judge(run)


def node(*fates, **fields):
    """A run with a GPU for each fate, and its verdict."""
    return judged(*(gpu(ordinal, fate) for ordinal, fate in enumerate(fates)), **fields)

"""What the `codegen` family found. Its cases record that as observations, under the names here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from blackwell_cts.report.results import Case, Run
from blackwell_cts.report.wording import counted, listed

CHAINS = "generated chains"  # how many ran
KNOWN = "known miscompiles"  # by name: how many of the chains met it
NEW = "new miscompiles"  # by opcodes: a reduced program


def lines(run: Run) -> Iterator[str]:
    """The summary of the miscompiles. Devices or cases that found the same ones share a line."""
    devices_of = defaultdict(list)
    for device in run.devices:
        known: Counter[str] = Counter()
        for _, counts in _observed(device.cases, KNOWN):
            known.update(counts)
        chains = sum(count for _, count in _observed(device.cases, CHAINS))
        if chains or known:
            devices_of[chains, tuple(sorted(known.items()))].append(device.info.name)
    for (chains, found), devices in devices_of.items():
        totals = f"{counted(chains, 'chain')}, and {counted(len(found), 'known miscompile')}"
        yield f"{listed(devices, most=2)}: {totals}" + ":" * bool(found)
        yield from (f"  {name}, in {counted(count, 'chain')}" if count else f"  {name}" for name, count in found)

    new = {opcodes: (case, text) for case, texts in _observed(run.cases, NEW) for opcodes, text in texts.items()}
    for case, text in new.values():
        yield f"A new miscompile, in {case.node_id}:"
        yield from (f"  {line}" for line in text.splitlines())


def _observed(cases: Iterable[Case], name: str) -> Iterator[tuple[Case, Any]]:
    return ((case, case.observations[name]) for case in cases if case.in_suite and name in case.observations)

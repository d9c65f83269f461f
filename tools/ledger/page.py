"""The ledger's part of docs/coverage.md."""

from collections import defaultdict

from blackwell_cts.arch import TARGETS

from . import account
from .entry import ITSELF
from .instructions import ENTRIES, FAMILIES

_INTRODUCTION = """\
## Instructions

The ledger lists, from version 9.1 of the PTX ISA, every instruction and modifier of the TMA, mbarrier, cluster,
tcgen05 and matrix families, and every other instruction that needs sm_100 or later. A form is an instruction, or one
of its modifiers. The assembler says which targets take each, and a trace of the default run on the model says which
are executed by a case that checks its result. Other compilers' code does not count.

A cell gives the forms that are executed, out of those that the target takes. Modifiers are counted one at a time, not
in every combination, and what a descriptor selects is not counted.
[Adding a test](adding-a-test.md#the-ledger) says how to update this.
"""


def lines():
    yield _INTRODUCTION
    yield from _table("family", FAMILIES | {"**all**": ENTRIES})
    yield from ["", "### Not executed", "", "| instruction | modifiers | targets | why |", "|---|---|---|---|"]
    yield from (row for entry in ENTRIES for row in _unexecuted(entry))
    for family, entries in FAMILIES.items():
        yield from ["", f"### {family}", ""]
        yield from _table("instruction", {f"`{entry.title}`": [entry] for entry in entries})


def _table(heading, rows):
    yield f"| {heading} | {' | '.join(TARGETS)} |"
    yield f"|---|{'--:|' * len(TARGETS)}"
    for name, entries in rows.items():
        yield f"| {name} | {' | '.join(_cell(entries, target) for target in TARGETS)} |"


def _cell(entries, target):
    taken = sum(len(account.taken(entry, target)) for entry in entries)
    left = sum(len(account.unexecuted(entry, target)) for entry in entries)
    return f"{taken - left:,} of {taken:,}" if taken else "-"


def _unexecuted(entry):
    targets = defaultdict(list)
    for target in TARGETS:
        by_reason = defaultdict(list)
        for modifier in account.unexecuted(entry, target):
            by_reason[entry.excuse(modifier)].append(modifier)
        for reason, modifiers in by_reason.items():
            targets["all" if ITSELF in modifiers else " ".join(f"`.{each}`" for each in modifiers), reason].append(
                target
            )
    for (modifiers, reason), where in targets.items():
        why = f"It {reason[0]}: {reason[1]}." if reason else "**No reason.**"
        yield f"| `{entry.title}` | {modifiers} | {'all' if len(where) == len(TARGETS) else ', '.join(where)} | {why} |"

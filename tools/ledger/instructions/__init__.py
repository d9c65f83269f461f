"""From version 9.1 of the PTX ISA: five whole families, and every other instruction that needs sm_100 or later."""

import functools

from . import cluster, matrix, mbarrier, others, tcgen05, tma

FAMILIES = {
    "TMA": tma.ENTRIES,
    "mbarrier": mbarrier.ENTRIES,
    "Clusters": cluster.ENTRIES,
    "tcgen05": tcgen05.ENTRIES,
    "Matrix": matrix.ENTRIES,
    "Other instructions of sm_100 and later": others.ENTRIES,
}
ENTRIES = [entry for entries in FAMILIES.values() for entry in entries]


@functools.cache
def forms_of(opcode, operands):
    """The ledger's forms that a statement has, given its number of operands."""
    parts = opcode.split(".")
    fitting = [
        entry
        for entry in _starting_with(parts[0])
        if set(entry.name.split(".")) <= set(parts) and entry.operands in (None, operands)
    ]
    names = [set(entry.name.split(".")) for entry in fitting]
    return frozenset(
        entry.form(modifier)
        for entry, name in zip(fitting, names, strict=True)
        if not any(name < other for other in names)
        for modifier in entry.modifiers_in(opcode)
        if modifier in entry.modifiers
    )


@functools.cache
def _starting_with(part):
    return [entry for entry in ENTRIES if entry.name.split(".")[0] == part]

"""Joins the list of instructions, the assembler's answers and the trace."""

from . import assembled, executed


def taken(entry, target):
    """The modifiers of an instruction that a target's assembler takes."""
    return [modifier for modifier in entry.modifiers if target in assembled.stored()[entry.form(modifier)]]


def unexecuted(entry, target):
    forms = {form for each in executed.stored().get(target, {}).values() for form in each}
    return [modifier for modifier in taken(entry, target) if entry.form(modifier) not in forms]


def unexplained(entry, target):
    return [modifier for modifier in unexecuted(entry, target) if not entry.excuse(modifier)]

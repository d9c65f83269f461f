"""Checks that the evidence that a case claims covers the forms that it executed."""

import fnmatch
import functools
import re

from blackwell_cts.plugin.traits import witnesses_of
from blackwell_cts.silicon import pass_lists
from conformance.measurements import FORMS_SHOWN

from . import witnessed


def check(item, traits, executed):
    __tracebackhide__ = True
    if traits.family == "compilers":
        assert sorted(executed) == witnessed.stored().get(item.callspec.params["name"]), witnessed.__doc__
    elif traits.grade == "witness":
        check_witness(witnesses_of(item.iter_markers(), traits.device.target), executed)
    elif traits.grade == "silicon":
        targets = {gpu.target for gpu in pass_lists() if gpu.product in traits.evidence.split(", ")}
        if targets == {"sm_90a"} and executed:
            raise AssertionError(f"Hopper's pass does not count, since Hopper lacks {sorted(executed)}: add a `when=`")


def check_witness(sources, executed):
    __tracebackhide__ = True
    if not executed:
        raise AssertionError("the case is graded witness, but executed no form that a witness could show")
    if missing := unshown(executed, set().union(*map(shown_by, sources))):
        raise AssertionError(f"the case is graded witness, but its sources do not show {missing}")


@functools.cache
def shown_by(source):
    """The forms that a source shows. It is a measurement's address, or a witness's name with optional wildcards."""
    if source in FORMS_SHOWN:
        return {form for pattern in FORMS_SHOWN[source] for form in _expanded(pattern)}
    if not (names := fnmatch.filter(witnessed.stored(), source)):
        raise AssertionError(f"{source!r} is neither a stored witness nor in measurements.py")
    return {form for name in names for form in witnessed.stored()[name]}


def unshown(forms, shown):
    """The forms that are not shown. A size counts as shown if it lies between two sizes that are."""

    def is_between(form):
        name, _, size = form.partition(" = ")
        sizes = [int(other.partition(" = ")[2]) for other in shown if other.startswith(f"{name} = ")]
        return bool(size and sizes) and min(sizes) <= int(size) <= max(sizes)

    return sorted(form for form in set(forms) - shown if not is_between(form))


def _expanded(pattern):
    if not (choice := re.search(r"\{(.*?)\}", pattern)):
        return [pattern]
    return [form for each in choice[1].split(",") for form in _expanded(pattern.replace(choice[0], each, 1))]

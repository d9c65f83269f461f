"""What a conformance test says about itself: its cases, its specification, its needs and its evidence."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

from blackwell_cts.arch import FEATURES

SPECIFICATIONS = {
    "ptx": "https://docs.nvidia.com/cuda/parallel-thread-execution/#",
    "driver": "https://docs.nvidia.com/cuda/cuda-driver-api/group__CUDA__TENSOR__MEMORY.html#",
}


@dataclass(frozen=True)
class Marked:
    value: Any
    marks: Sequence[pytest.MarkDecorator]


def marked(value: Any, *marks: pytest.MarkDecorator) -> Marked:
    """A value or a row of `cases` whose cases carry marks of their own."""
    return Marked(value, marks)


def cases(*rows: dict[str, Any] | Marked, **axes: Iterable[Any]) -> pytest.MarkDecorator:
    """Parametrize with key=value ids: each row (a dict of arguments) with every combination of the axes."""
    choices = [[_marked(row) for row in rows]] if rows else []
    for name, values in axes.items():
        choices.append([Marked({name: value.value}, value.marks) for value in map(_marked, values)])
    names = [name for choice in choices for name in choice[0].value]
    params = []
    for combination in itertools.product(*choices):
        arguments = {name: value for part in combination for name, value in part.value.items()}
        marks = [mark for part in combination for mark in part.marks]
        label = "-".join(f"{name}={_label(arguments[name])}" for name in names)
        params.append(pytest.param(*(arguments[name] for name in names), marks=marks, id=label))
    return pytest.mark.parametrize(names, params)


def spec(document: str, section: str) -> pytest.MarkDecorator:
    """Link a test to the section of the specification that it checks, by the section's anchor."""
    return pytest.mark.spec(SPECIFICATIONS[document] + section)


def needs(*features: str) -> pytest.MarkDecorator:
    """Skip the case, naming the feature, on a target that lacks one of these."""
    if unknown := set(features) - set(FEATURES):
        raise ValueError(f"unknown features {sorted(unknown)}; the known ones are {list(FEATURES)}")
    return pytest.mark.needs(*features)


# A case has the grade of its closest evidence mark that applies, and the weakest of those that are equally close.
# `when` names a feature. The mark then applies only to targets that have it, and says that they run other code.


def silicon(gpu: str, *, when: str | None = None) -> pytest.MarkDecorator:
    """This kernel and case have passed on the named GPU. The suite's own cases get it from `silicon.py` instead."""
    return pytest.mark.evidence("silicon", gpu, when=when)


def witness(source: str, *others: str, when: str | None = None) -> pytest.MarkDecorator:
    """Another compiler's code or a measurement shows the behaviour. The sources of all a case's marks add up."""
    return pytest.mark.evidence("witness", source, *others, when=when)


def provisional(reason: str = "", *, when: str | None = None) -> pytest.MarkDecorator:
    """The case rests on the plain words of the specification alone."""
    return pytest.mark.evidence("provisional", reason, when=when)


def conjecture(reason: str, *, when: str | None = None) -> pytest.MarkDecorator:
    """No document settles the result. If all SMs of a GPU give the same other result, that is listed and not failed."""
    return pytest.mark.evidence("conjecture", reason, when=when)


def _marked(value: Any) -> Marked:
    return value if isinstance(value, Marked) else Marked(value, ())


def _label(value: Any) -> str:
    if isinstance(value, np.dtype):
        return value.name
    if type(value) in (tuple, list):
        return ",".join(map(_label, value))
    return str(getattr(value, "__name__", value))

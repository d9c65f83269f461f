"""What the marks of one test say about it on one device, and their registration with pytest."""

import functools
import re
from collections.abc import Iterable, Set
from dataclasses import dataclass
from pathlib import Path

import pytest

from blackwell_cts import arch, paths, silicon
from blackwell_cts.device import DeviceInfo
from blackwell_cts.plugin import undocumented
from blackwell_cts.report.results import FAMILIES, GRADES, NO_FAMILY, without_device

_WEAKNESS = {grade: rank for rank, grade in enumerate(GRADES)}
_OTHERS = {
    "smoke": "a quick look at every family",
    "exhaustive": "a redundant combination, run only with --exhaustive",
    "heavy": "always run on a GPU, and on the model only with --exhaustive",
    "slow": "takes a tenth of a second or more on a GPU, so its cases go to different workers",
    "fault": "faults on purpose, so run on a GPU only with --allow-faults",
    "observed": "records what the specification leaves open, and never counts as a pass",
    "one_copy": "cannot be copied to every SM",
    "exclusive": "has the GPU to itself",
    "spec(url)": "the section of the specification that the test checks",
    "needs(*features)": "skipped on a target that lacks one of the features",
    "evidence(grade, source, when=None)": "what the case rests on; select by the name of a grade",
    "strict_fences": "the model makes every warning a fault",
    "allow(*findings)": "the model lets these findings pass: a kind, or kind@file:line",
}


def register_markers(config: pytest.Config) -> None:
    for name, meaning in (FAMILIES | GRADES | _OTHERS).items():
        config.addinivalue_line("markers", f"{name}: {meaning}.")


def check_marker_expression(config: pytest.Config) -> None:
    """Refuse a mistyped marker in -m, as pytest does from 9.2 on: `tma or tmemm` would pass with half the cases."""
    if config.getini("strict_markers"):
        known = {re.split("[:(]", line)[0].strip() for line in config.getini("markers")}
        if unknown := [name for name in markers_in(config.option.markexpr) if name not in known]:
            families = ", ".join(FAMILIES)
            raise pytest.UsageError(
                f"-m: no marker is named {unknown[0]!r}. The families are {families}; see --markers"
            )


def markers_in(expression: str) -> list[str]:
    words = re.findall(r"[^\s()]+", re.sub(r"\([^()]*=[^()]*\)", " ", expression))
    return [word for word in words if word not in ("and", "or", "not")]


@dataclass(frozen=True)
class Traits:
    device: DeviceInfo
    in_suite: bool  # as opposed to another project's test
    markers: frozenset[str]
    family: str
    grade: str
    evidence: str  # the GPU, witness or doubt that goes with the grade
    needs: frozenset[str]  # features
    lacks: list[str]  # those of them that the device has not
    has_passed_here: bool = False  # this case, with today's kernel sources, on a real GPU of this very target

    @property
    def exclusive(self) -> bool:
        return "exclusive" in self.markers

    @property
    def is_slow(self) -> bool:
        return self.in_suite and "slow" in self.markers


TRAITS = pytest.StashKey[Traits]()


def traits_of(item: pytest.Item, device: DeviceInfo) -> Traits:
    marks = list(item.iter_markers())
    names = frozenset(mark.name for mark in marks)
    file = path_in_suite(item.path)
    needs = needs_of(marks)
    if unknown := needs - arch.FEATURES.keys():
        raise pytest.UsageError(f"{item.nodeid} needs {min(unknown)!r}; the features are {', '.join(arch.FEATURES)}")
    family = next((family for family in FAMILIES if family in names), NO_FAMILY)
    lacks = lacking(device, needs)
    grade, evidence = _stated_grade(item, marks, device.target)
    passes = []
    if file and device.target and not lacks:
        if grade in ("", "silicon"):
            raise pytest.UsageError(f"{item.nodeid} must state a grade: witness, provisional or conjecture")
        passes = silicon.lists_with(f"{file}::{without_device(item.name, device.name)}")
        if gpus := _passed_on(passes, marks, grade, device.target):
            grade, evidence = "silicon", ", ".join(gpus)
    elif not grade:
        grade = next((grade for grade in reversed(GRADES) if grade in names), "")
    has_passed_here = any(gpu.target == device.target for gpu in passes)
    return Traits(device, bool(file), names, family, grade, evidence, needs, lacks, has_passed_here)


def needs_of(marks: Iterable[pytest.Mark]) -> frozenset[str]:
    return frozenset(feature for mark in marks if mark.name == "needs" for feature in mark.args)


def lacking(device: DeviceInfo, needs: frozenset[str]) -> list[str]:
    return [feature for feature in arch.FEATURES if feature in needs and not arch.has(device.target, feature)]


def options_for(markers: Set[str], on_gpu: bool) -> list[str]:
    """The options without which a case is not selected."""
    needed = {
        "--exhaustive": "exhaustive" in markers or ("heavy" in markers and not on_gpu),
        "--allow-faults": "fault" in markers and on_gpu,
        "--soak": "soak" in markers,
    }
    return [option for option, is_needed in needed.items() if is_needed]


def path_in_suite(file: Path) -> str:
    """The file's path from tests/conformance, or "" for another project's file."""
    return _within(file, paths.CONFORMANCE)


def marker_arguments(item: pytest.Item, marker: str) -> list[str]:
    return list(dict.fromkeys(argument for mark in item.iter_markers(marker) for argument in mark.args))


def witnesses_of(marks: Iterable[pytest.Mark], target: str) -> list[str]:
    """The sources of all the witness marks that apply."""
    stated = (mark.args for mark in marks if _applies(mark, target))
    return list(dict.fromkeys(source for grade, *sources in stated if grade == "witness" for source in sources))


@functools.cache
def _within(file: Path, folder: Path) -> str:
    """The file's path from the folder, or "" if it lies outside."""
    file, folder = file.resolve(), folder.resolve()
    return file.relative_to(folder).as_posix() if file.is_relative_to(folder) else ""


def _applies(mark: pytest.Mark, target: str) -> bool:
    return mark.name == "evidence" and (not (when := mark.kwargs.get("when")) or arch.has(target, when))


def _stated_grade(item: pytest.Item, marks: list[pytest.Mark], target: str) -> tuple[str, str]:
    """The closest mark that applies gives the grade. Among equals, one for a feature wins, and then the weakest."""
    for equals in (undocumented.parameters_of(item)[1], *(node.own_markers for node in reversed(item.listchain()))):
        if stated := [mark for mark in equals if _applies(mark, target)]:
            grade, source, *_ = max(stated, key=lambda m: (bool(m.kwargs.get("when")), _WEAKNESS[m.args[0]])).args
            return grade, ", ".join(witnesses_of(marks, target)) if grade == "witness" else source
    return "", ""


def _passed_on(passes: list[silicon.PassList], marks: list[pytest.Mark], grade: str, target: str) -> list[str]:
    """The GPUs whose pass counts here. One of another target counts only for the same code, and for no conjecture."""
    evidence = [mark for mark in marks if mark.name == "evidence"]

    def counts(other: str) -> bool:
        is_same_code = all(_applies(mark, target) == _applies(mark, other) for mark in evidence)
        return other == target or (is_same_code and grade != "conjecture")

    return [gpu.product for gpu in passes if counts(gpu.target)]

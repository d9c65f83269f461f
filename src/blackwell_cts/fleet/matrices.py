"""Many reports as a few matrices, with a row for each device and a column for each case.

Reports are read one at a time and only numbers are kept, so thousands of devices fit in memory.
"""

import functools
import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.fleet.members import Member, Source
from blackwell_cts.report.results import Outcome
from blackwell_cts.report.saved import ReportError, read_report
from blackwell_cts.report.schema import SavedDevice

ABSENT = 0  # in every matrix
_NO_DIGEST = 2  # the shortened digests are all odd
EXCUSED = "left out after faults"  # beside the outcomes: a conjecture whose kernel kept faulting
CODES = {outcome: code for code, outcome in enumerate([None, *Outcome, EXCUSED])}

GOOD = (Outcome.PASSED, Outcome.OBSERVED)
TOLERATED = (Outcome.DIFFERED, Outcome.WAIVED)  # wrong, but accepted so long as identical GPUs agree
RAN = (*GOOD, *TOLERATED, Outcome.FAILED)
UNFINISHED = (Outcome.BLOCKED, Outcome.NOT_RUN, Outcome.INCOMPLETE)


class GivenTwice(ValueError):
    """Two paths hold the same run, which would agree with itself."""


@dataclass(frozen=True)
class Fleet:
    sources: list[Source]
    unreadable: list[str]
    members: list[Member]
    cases: list[str]
    outcomes: Array  # CODES
    digests: Array  # shortened
    exact: Array
    observed: list[tuple[str, str]]  # the case and name of each column of `observations`
    observations: Array  # indices into `values`
    values: list[str]

    def having(self, rows: int | list[int] | slice, *outcomes: str | None) -> Array:
        codes = self.outcomes[rows]
        return np.asarray(functools.reduce(np.logical_or, (codes == CODES[outcome] for outcome in outcomes)))

    def wrong_results(self, members: Sequence[Member]) -> Array:
        """The digests of the cases that were waived or differed. No digest, as after a fault, counts as a result too.

        Reports from before release 0.3.0 have no digest of a fault, so beside newer reports a missing digest is
        ignored.
        """
        rows = [member.row for member in members]
        is_old = np.array([[not member.verdict.cause] for member in members])
        digests: Array = self.digests[rows]
        digests[(digests == ABSENT) & (~is_old | is_old.all())] = _NO_DIGEST
        digests *= self.having(rows, *TOLERATED)
        return digests


def read_fleet(arguments: Sequence[Sequence[Path]]) -> Fleet:
    """Read all the reports. `arguments` has a list of them for each of the command's paths."""
    sources, unreadable = [], []
    members: list[Member] = []
    runs: dict[int, Source] = {}  # by a hash of their contents
    cases: dict[str, int] = defaultdict(itertools.count().__next__)
    observed: dict[tuple[str, str], int] = defaultdict(itertools.count().__next__)
    values = _Values()
    outcomes = _Rows(np.uint8, lambda cells: map(CODES.__getitem__, cells))
    digests = _Rows(np.uint32, lambda cells: (hash(cell) & 0xFFFFFFFF | 1 if cell else ABSENT for cell in cells))
    exact = _Rows(np.bool_, lambda cells: map(bool, cells))
    observations = _Rows(np.uint32, lambda cells: map(values.index, cells))
    for argument, path in ((argument, path) for argument, paths in enumerate(arguments) for path in paths):
        try:
            report = read_report(path)
        except ReportError as error:
            unreadable.append(str(error))
            continue
        source = Source(
            str(path), argument, msgspec.structs.replace(report, sources={}, cases=[], families=[], devices=[])
        )
        sources.append(source)
        columns = np.fromiter(map(cases.__getitem__, report.cases), np.int32)
        contents: list[object] = [repr(source.report), columns.tobytes()]
        for device in report.devices:
            members.append(member := Member.of(len(members), source, device))
            outcomes.add(columns, _with_excuses(device, report.cases))
            digests.add(columns, device.digests)
            exact.add(columns, device.exact)
            seen = {(case, name): value for case, named in device.observations.items() for name, value in named.items()}
            observations.add(np.fromiter(map(observed.__getitem__, seen), np.int32), list(seen.values()))
            contents += [member.info, repr(member.state), repr(member.rates)]
            contents += [rows.last() for rows in (outcomes, digests, observations)]
        if (first := runs.setdefault(hash(tuple(contents)), source)) is not source:
            raise GivenTwice(f"{first.name} and {source.name} are the same run, of {report.started} on {report.host}")
    return Fleet(
        sources=sources,
        unreadable=unreadable,
        members=members,
        cases=list(cases),
        outcomes=outcomes.matrix(len(cases)),
        digests=digests.matrix(len(cases)),
        exact=exact.matrix(len(cases)),
        observed=list(observed),
        observations=observations.matrix(len(observed)),
        values=values.texts,
    )


def _with_excuses(device: SavedDevice, cases: list[str]) -> list[Any]:
    if not (barred := set(device.barred)):
        return device.outcomes
    return [
        EXCUSED if case in barred and grade == "conjecture" else outcome
        for case, grade, outcome in zip(cases, device.grades, device.outcomes, strict=True)
    ]


class _Rows:
    """A matrix whose width is not known until its last row."""

    def __init__(self, dtype: type[np.generic], encode: Callable[[list[Any]], Iterable[int]]) -> None:
        self._dtype = dtype
        self._encode = encode
        self._rows: list[tuple[Array, Array]] = []
        self._last: list[Any] | None = None

    def add(self, columns: Array, cells: list[Any]) -> None:
        """Add a device's row. Most rows equal the one before, and then share its array."""
        is_repeat = cells == self._last
        self._rows.append((columns, self._rows[-1][1] if is_repeat else np.fromiter(self._encode(cells), self._dtype)))
        self._last = cells

    def last(self) -> bytes:
        return self._rows[-1][1].tobytes()

    def matrix(self, width: int) -> Array:
        matrix = np.zeros((len(self._rows), width), self._dtype)
        for row in matrix[::-1]:
            columns, cells = self._rows.pop()
            row[columns] = cells
        return matrix


class _Values:
    """Gives each distinct observed value a number."""

    def __init__(self) -> None:
        self.texts = [""]  # ABSENT
        self._indices: dict[str, int] = {}

    def index(self, value: Any) -> int:
        key = repr(value)
        if key not in self._indices:
            self._indices[key] = len(self.texts)
            self.texts.append(json.dumps(value))
        return self._indices[key]

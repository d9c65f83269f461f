"""What a comparison finds."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.fleet.members import Member, Source


@dataclass(frozen=True)
class Difference:
    who: Member | Source | None  # None: the fleet as a whole
    what: str  # it follows the name, or the count of `cases` if there are any
    is_serious: bool
    cases: bytes = field(default=b"", repr=False)  # a bit for each of the fleet's
    detail: str = ""  # figures that are this device's own

    @property
    def name(self) -> str:
        return self.who.name if isinstance(self.who, Source) else str(self.who or "the fleet")

    @property
    def columns(self) -> Array:
        return np.flatnonzero(np.unpackbits(np.frombuffer(self.cases, np.uint8)))


def in_cases(member: Member, what: str, cases: Array, is_serious: bool = True) -> Iterator[Difference]:
    if cases.any():
        yield Difference(member, what, is_serious, np.packbits(cases).tobytes())


def by_row(members: Sequence[Member], what: str, cases: Array, is_serious: bool = True) -> Iterator[Difference]:
    for index in np.flatnonzero(cases.any(axis=1)).tolist():
        yield from in_cases(members[index], what, cases[index], is_serious)


def ended_badly(source: Source) -> Difference:
    verdict = source.report.verdict
    return Difference(source, f"ended {verdict.word}: {verdict.summary}", True)


def grouped(members: Iterable[Member], likeness: Callable[[Member], Hashable]) -> list[list[Member]]:
    groups = defaultdict(list)
    for member in members:
        groups[likeness(member)].append(member)
    return list(groups.values())


def rows_of(members: Iterable[Member]) -> list[int]:
    return [member.row for member in members]

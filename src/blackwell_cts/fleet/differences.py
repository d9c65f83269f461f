"""What a comparison finds."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.fleet.members import Member, Source
from blackwell_cts.report.schema import SavedVerdict


@dataclass(frozen=True)
class Difference:
    who: Member | Source | None  # None: the fleet as a whole
    what: str  # the text that follows the name, or the count of `cases` if there are any
    is_serious: bool
    cases: bytes = field(default=b"", repr=False)  # a bit for each of the fleet's cases
    detail: str = ""  # figures for this device alone
    is_old: bool = False  # the earlier of two runs had it too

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


def ended_badly(who: Member | Source) -> Difference:
    verdict = who.verdict if isinstance(who, Member) else who.report.verdict
    return Difference(who, f"ended {verdict.word}: {verdict.summary}", True, detail=cause_and_action(verdict))


def not_passing(sources: Iterable[Source], members: Iterable[Member]) -> Iterator[Difference]:
    """What fails a comparison whatever other devices did: a verdict that is not a pass, or bad health."""
    yield from (ended_badly(source) for source in sources if source.report.verdict.exit_code)
    for member in members:
        if member.verdict.exit_code and not member.source.report.verdict.exit_code:
            yield ended_badly(member)
        for trouble in member.state.troubles:
            yield Difference(member, f"is unhealthy: {trouble.what}", True, detail=f"action: {trouble.action}")


def cause_and_action(verdict: SavedVerdict) -> str:
    """The verdict's cause and action as text. A report from before release 0.3.0 has neither."""
    return f"cause: {verdict.cause}, action: {verdict.action}" if verdict.cause else ""


def grouped(members: Iterable[Member], key: Callable[[Member], Hashable]) -> list[list[Member]]:
    groups = defaultdict(list)
    for member in members:
        groups[key(member)].append(member)
    return list(groups.values())


def rows_of(members: Iterable[Member]) -> list[int]:
    return [member.row for member in members]

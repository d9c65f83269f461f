"""The accesses to one cell that a new one could still conflict with."""

import itertools
from collections.abc import Iterator
from typing import TypeAlias

from blackwell_cts.model.checks import hazards
from blackwell_cts.model.checks.access import Access, Unit
from blackwell_cts.model.checks.ordering import Scope

_MOST_RECENT = {"shared": 256, "tmem": 256, "global": 8}


class OlderAccesses:
    """The accesses that have overflowed a cell's list of recent ones, as a linked list.

    Only the first access that could conflict with these is checked against them, so that a cell which every block
    reads costs each block the same.
    """

    __slots__ = ("_access", "_has_narrow", "_has_write", "_rest")

    def __init__(self, access: Access, rest: "OlderAccesses | None") -> None:
        self._access, self._rest = access, rest
        self._has_write: bool = access.writes or bool(rest and rest._has_write)
        self._has_narrow: bool = _is_narrow(access) or bool(rest and rest._has_narrow)

    def __iter__(self) -> Iterator[Access]:
        link: OlderAccesses | None = self
        while link:
            yield link._access
            link = link._rest

    def could_conflict(self, later: Access) -> bool:
        return (later.writes or self._has_write) and (self._has_narrow or _is_narrow(later))


History: TypeAlias = tuple[tuple[Access, ...], OlderAccesses | None]  # the recent accesses in order, and those before
EMPTY: History = (), None


class Superseded(dict[Access, bool]):
    """A cache of whether one access supersedes each earlier one. The histories that it extends share many accesses."""

    __slots__ = ("access",)

    def __init__(self, access: Access) -> None:
        self.access = access

    def __missing__(self, earlier: Access) -> bool:
        verdict = self[earlier] = hazards.supersedes(self.access, earlier)
        return verdict


def extended(recent: tuple[Access, ...], older: OlderAccesses | None, superseded: Superseded, space: str) -> History:
    """The history after one more access."""
    access, kept = superseded.access, list(itertools.filterfalse(superseded.__getitem__, recent))
    if not access.writes and len(kept) > 1:  # of a warp's reads by different lanes, the first and the latest are kept
        warp = access.warp
        for read in [it for it in kept if it.warp is warp and it.unit is Unit.THREAD and not it.writes][1:]:
            kept.remove(read)
    if len(kept) >= _MOST_RECENT[space]:
        oldest_read = next((index for index in range(1, len(kept)) if not kept[index].writes), 1)
        older = OlderAccesses(kept.pop(oldest_read), older)
    return (*kept, access), older


def _is_narrow(access: Access) -> bool:
    """Whether an access is plain, or strong at no more than .cluster scope."""
    return not access.strong or access.strong.scope < Scope.GPU

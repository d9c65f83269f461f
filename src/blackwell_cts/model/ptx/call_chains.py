"""The chains of inlined calls that a function's .loc directives describe.

A directive names only its own caller. When a loop is unrolled, the compiler does not repeat the callers further out.
"""

import functools
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

Place = tuple[int, ...]  # a file, a line and a column


_PLACE = re.compile(r"(?:^\.loc|\binlined_at)\s+(\d+)\s+(\d+)\s+(\d+)")


@dataclass(frozen=True, eq=False)
class SourceLine:
    file: int
    line: int
    inlined_at: "SourceLine | None"
    is_guess: bool = False  # the PTX leaves open which of several calls led here

    @functools.cached_property
    def path(self) -> "tuple[SourceLine, ...]":
        """The calls that lead to this line, outermost first, and then the line itself."""
        return (*self.inlined_at.path, self) if self.inlined_at else (self,)


class Location(NamedTuple):
    """One .loc directive."""

    chains: "CallChains"
    number: int  # among its function's

    @property
    def line(self) -> SourceLine:
        return self.chains[self.number]


class CallChains:
    """A function's call chains. Only a finding needs one, so the .loc directives stay text until then."""

    def __init__(self) -> None:
        self.directives: list[str] = []
        self._chains: list[SourceLine] = []  # of the first directives
        self._known: dict[tuple[Place, SourceLine | None], SourceLine] = {}  # by place and caller
        self._at: dict[Place, list[SourceLine]] = defaultdict(list)  # every chain that ends at a place
        self._now: SourceLine | None = None  # of the latest directive
        self._is_guess = False

    def __getitem__(self, index: int) -> SourceLine:
        for directive in self.directives[len(self._chains) : index + 1]:
            self._chains.append(self._next(*(tuple(map(int, place)) for place in _PLACE.findall(directive))))
        return self._chains[index]

    def _next(self, place: Place, called_at: Place | None = None) -> SourceLine:
        """The chain of the next directive."""
        caller, is_guess = self._caller(called_at) if called_at else (None, False)
        line = self._chain(place, caller)
        if line.line:
            self._now, self._is_guess = line, is_guess
        return SourceLine(line.file, line.line, caller, is_guess) if is_guess else line

    def _chain(self, place: Place, caller: SourceLine | None) -> SourceLine:
        if not (chain := self._known.get((place, caller))):
            chain = self._known[place, caller] = SourceLine(place[0], place[1], caller)
            self._at[place].append(chain)
        return chain

    def _caller(self, place: Place) -> tuple[SourceLine, bool]:
        """The chain to a call that shares the most with the latest directive's, and whether that is a guess."""
        chains, now = self._at[place], self._now
        if len(chains) <= 1 or not now:
            return chains[-1] if chains else self._chain(place, None), False
        own = now.path
        for line in reversed(own):
            if self._known.get((place, line.inlined_at)) is line:
                return line, self._is_guess
        for depth in reversed(range(len(own) + 1)):
            if nearest := [it for it in chains if it.path[:depth] == own[:depth]]:
                break
        if len(nearest) == 1:
            return nearest[0], self._is_guess
        return _next_call(nearest, own, depth), True


def _next_call(chains: list[SourceLine], own: tuple[SourceLine, ...], depth: int) -> SourceLine:
    """Among chains that leave `own` in the function at `depth`, the one whose call comes next in that function."""
    following = [it for it in chains if depth < min(len(own), len(it.path)) and it.path[depth].line >= own[depth].line]
    return min(following, key=lambda chain: chain.path[depth].line) if following else chains[-1]

"""The fences between the writes of a tensor map in global memory and the copies that use it.

9.7.13.4 of the PTX ISA, membar/fence: the writer releases, and then the user acquires the map's address. SMs cache
tensor maps by address, so this holds across launches too.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from blackwell_cts.model.checks import causes, ordering
from blackwell_cts.model.checks.access import GENERIC_PROXY, Access, Accessor, common_scope
from blackwell_cts.model.checks.findings import Cause
from blackwell_cts.model.checks.ordering import Clock, Exports, Scope, Stamp


class Acquire(NamedTuple):
    when: Stamp
    known: Clock
    scope: Scope


@dataclass
class _Map:
    contents: bytes  # as last written or used
    change: str = ""  # how an SM could have come to hold an older version
    unreleased: tuple[Cause, str] | None = None  # the write of an earlier launch that no release followed


@dataclass
class MapFences:
    """The state of each tensor map on a device, which lasts across launches."""

    _maps: dict[int, _Map] = field(default_factory=dict)  # by address
    # This launch's releases at .gpu scope, by cluster.
    _releases: dict[Exports, list[tuple[Accessor, Clock]]] = field(default_factory=lambda: defaultdict(list))

    def release(self, warp: Accessor, scope: Scope) -> None:
        if scope is Scope.GPU:
            self._releases[warp.exports].append((warp, warp.timeline.clock.copy()))
        warp.timeline.fence(*ordering.MAP_RELEASED[: scope + 1])

    def end_launch(self, reached: Iterable[tuple[int, bytes, list[Access]]]) -> None:
        """Note the launch's writes to maps. `reached` has the address, contents and accesses of each possible map."""
        for address, contents, accesses in reached:
            if writes := _generic_writes(accesses):
                state = self._maps[address] = _Map(contents, "a kernel has written it")
                if write := next((it for it in writes if not self._is_released(it)), None):
                    is_plain_store = write.footprint is not None
                    cause = causes.COPIED_MAP_NOT_RELEASED if is_plain_store else causes.MAP_NOT_RELEASED
                    state.unreleased = cause, str(write)
        self._releases.clear()

    def check_use(
        self, warp: Accessor, address: int, contents: bytes, accesses: Iterable[Access], acquires: list[Acquire]
    ) -> None:
        """Check a copy's use of a map, given this launch's accesses to it and the block's acquires of its address."""
        state = self._maps.setdefault(address, _Map(contents))
        if state.contents != contents:
            state = self._maps[address] = _Map(contents, "it has changed since it was last used")
        name, clock = f"the tensor map at {address:#x}", warp.timeline.clock
        writes = [write for write in _generic_writes(accesses) if write.precedes(warp)]
        for write in writes:
            scope = common_scope(write.warp, warp)
            released = ordering.MAP_RELEASED[scope]
            acquired = (it.known for it in reversed(acquires) if it.scope >= scope and clock.knows(it.when))
            if not write.precedes(warp, released):
                text = f"uses {name}, with no release that reaches this block after the\n{write}"
                warp.report(causes.MAP_NOT_RELEASED, text, other=write.instruction)
            elif not any(write.precedes(warp, released, known) for known in acquired):
                text = f"uses {name}, with no acquire of that address after the release of the\n{write}"
                warp.report(causes.MAP_NOT_ACQUIRED, text, other=write.instruction)
        if writes:
            return
        if state.unreleased:
            cause, edit = state.unreleased
            warp.report(cause, f"uses {name}, with no release at .gpu scope after an earlier launch's\n{edit}")
        if not any(clock.knows(acquire.when) for acquire in acquires):
            cause = causes.MAP_NOT_ACQUIRED if state.change else causes.HOST_MAP_NOT_ACQUIRED
            warp.report(
                cause, f"uses {name} with no acquire of that address, though {state.change or 'it is in global memory'}"
            )

    def _is_released(self, write: Access) -> bool:
        own_first = itertools.chain([self._releases.get(write.warp.exports, [])], self._releases.values())
        return any(write.precedes(warp, clock=known) for releases in own_first for warp, known in reversed(releases))


def _generic_writes(accesses: Iterable[Access]) -> list[Access]:
    return [access for access in accesses if access.writes and access.unit in GENERIC_PROXY]

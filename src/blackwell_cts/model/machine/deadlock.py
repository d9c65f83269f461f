"""Explains a deadlock: what each warp waits for, and which wait is the cause of the others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from blackwell_cts.model.machine.program import Blame, Instruction, Obstacle
from blackwell_cts.model.machine.warp import Warp

_GROUPS_SHOWN = 16
_BLOCKS_SHOWN = 3


def explain(warps: list[Warp]) -> tuple[Obstacle, list[str]]:
    """The likeliest cause of a deadlock, and a line for each group of warps. Those that the cause blocks come first.

    An obstacle is only a consequence if a warp that should clear it is held up by another.
    """
    obstacles = [(warp, parked.wait.obstacle()) for warp in warps for parked in warp.parked]
    waiters: dict[str, set[Warp]] = defaultdict(set)
    for warp, obstacle in obstacles:
        waiters[obstacle.text].add(warp)

    def rank(obstacle: Obstacle) -> tuple[bool, Blame, int]:
        own = waiters[obstacle.text]
        return any(warp.live and warp not in own for warp in obstacle.awaited), obstacle.blame, len(own)

    cause = min((obstacle for _, obstacle in obstacles), key=rank)
    return cause, states(warps, waiters[cause.text])


def states(warps: list[Warp], first: Iterable[Warp] = ()) -> list[str]:
    """A line for each group of warps that do the same at one instruction."""
    groups: dict[tuple[str, Instruction], dict[Warp, None]] = defaultdict(dict)
    for warp in warps:
        for parked in warp.parked:
            groups[parked.wait.describe(), parked.instruction][warp] = None
        for pc in warp.runnable:
            groups["", warp.code[pc]][warp] = None
    leading, lines = set(first), []
    for (what, instruction), group in sorted(groups.items(), key=lambda item: leading.isdisjoint(item[1])):
        wait, are = ("waits", "is") if len(group) == 1 else ("wait", "are")
        lines.append(f"{name_warps(group)} {f'{wait} {what},' if what else f'{are} running'} at {instruction}")
    more = [f"and {len(lines) - _GROUPS_SHOWN} more groups of warps"] if len(lines) > _GROUPS_SHOWN else []
    return lines[:_GROUPS_SHOWN] + more


def name_warps(warps: Iterable[Warp]) -> str:
    """A short name for some warps, such as "warps 0 to 3, 8 of block 0 and of 5 more blocks"."""
    indices_in = defaultdict(list)
    for warp in warps:
        indices_in[warp.block].append(warp.index)
    blocks_with = defaultdict(list)
    for block, indices in indices_in.items():
        blocks_with[tuple(sorted(indices))].append(block)
    parts = []
    for alike, (block, *others) in blocks_with.items():
        rest = f" and of {len(others)} more blocks" if len(others) > 1 else "".join(f" and of {it}" for it in others)
        parts.append(f"warp{'s' * (len(alike) > 1)} {', '.join(_runs(alike))} of {block}{rest}")
    return ", ".join(parts[:_BLOCKS_SHOWN]) + (" and others" if len(parts) > _BLOCKS_SHOWN else "")


def _runs(indices: Iterable[int]) -> Iterator[str]:
    for _, run in groupby(enumerate(indices), key=lambda item: item[1] - item[0]):
        first, *rest = (index for _, index in run)
        yield f"{first} to {rest[-1]}" if rest else str(first)

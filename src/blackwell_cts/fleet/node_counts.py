"""Whether every node reported, and with all of its GPUs."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from blackwell_cts.fleet.changes import Side
from blackwell_cts.fleet.differences import Difference
from blackwell_cts.report.wording import counted


def unexpected(side: Side, expected_nodes: int) -> Iterator[Difference]:
    """Where the fleet misses --expect-nodes. A repeated report, or the model's beside real GPUs, is not a node."""
    reporter = {member.identity: member.source for member in side.members if member.info.is_hardware}
    repeated = {m.source for m in side.members if m.info.is_hardware and reporter[m.identity] is not m.source}
    model_only = {m.source for m in side.members} - {*reporter.values(), *repeated} if reporter else set()
    if (count := len(side.sources) - len(repeated) - len(model_only)) != expected_nodes:
        what = f"has reports from {counted(count, 'node')}, but --expect-nodes is {expected_nodes}"
        yield Difference(None, what, True)
    yield from _short_of_gpus(side, max, "where another node has")


def unusual(side: Side) -> Iterator[Difference]:
    """The nodes that have fewer GPUs than most. It takes three nodes to show what is usual."""
    if len({member.source for member in side.members if member.info.is_hardware}) > 2:
        yield from _short_of_gpus(side, lambda counts: max(statistics.multimode(counts)), "not the usual")


def _short_of_gpus(side: Side, choose: Callable[[Iterable[int]], int], than: str) -> Iterator[Difference]:
    if gpus := Counter(member.source for member in side.members if member.info.is_hardware):
        enough = choose(gpus.values())
        for source in (source for source, count in gpus.items() if count < enough):
            yield Difference(source, f"has {counted(gpus[source], 'GPU')}, {than} {enough}", True)

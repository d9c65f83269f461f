"""GPUs that are slower than identical ones, or than they were. docs/reports.md says what the margins rest on."""

import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from blackwell_cts.fleet.differences import Difference, grouped
from blackwell_cts.fleet.members import Member, distinct

SHOWN_MARGIN = 0.06  # a GPU that is slower by more than this is named
SERIOUS_MARGIN = 0.15  # one that is slower by more than this fails the comparison; --rate-margin sets it


@dataclass(frozen=True)
class Spread:
    """One rate, such as a GEMM's TFLOP/s, from two or more runs of the same work on GPUs that were not shared."""

    figure: str
    product: str
    rates: dict[Member, float]

    @property
    def gpus(self) -> int:
        return distinct(self.rates)

    @cached_property
    def median(self) -> float:
        """The median over GPUs, each counted once however often it ran. Of two GPUs, it is the faster one's rate."""
        each_gpus_runs = grouped(self.rates, lambda run: run.identity)
        return statistics.median_high(statistics.median_high(map(self.rates.__getitem__, r)) for r in each_gpus_runs)


def spreads(gpus: Iterable[Member]) -> list[Spread]:
    found: dict[Hashable, Spread] = {}
    for gpu in (gpu for gpu in gpus if not gpu.state.was_shared):
        for figure, rate in gpu.rates.items():
            found.setdefault(_work(gpu, figure), Spread(figure, gpu.info.product, {})).rates[gpu] = rate
    return [spread for spread in found.values() if len(spread.rates) > 1 and spread.median > 0]


def slower_than_identical_gpus(gpus: list[Member], margin: float) -> Iterator[Difference]:
    for gpu in (gpu for gpu in gpus if gpu.state.was_shared and gpu.rates):
        yield Difference(gpu, "was shared with another process, so its rates are not compared", False)
    medians: dict[Member, dict[str, float]] = defaultdict(dict)
    for spread in spreads(gpus):
        for gpu in spread.rates:
            medians[gpu][spread.figure] = spread.median
    for gpu, usual in medians.items():
        yield from _slower(gpu, usual, "identical GPUs", margin)


def slower_than_before(was: Member, now: Member, margin: float) -> Iterator[Difference]:
    figures = (figure for figure in now.rates if was.rates.get(figure, 0) > 0)
    earlier = {figure: was.rates[figure] for figure in figures if _work(was, figure) == _work(now, figure)}
    if not now.state.was_shared:
        yield from _slower(now, earlier, "before", margin)


def _work(gpu: Member, figure: str) -> Hashable:
    """A key that is equal where rates can be compared. It has the soak's length, since a longer soak is hotter."""
    soak = gpu.source.report.selection.soak if figure.startswith("soak") else None
    return figure, gpu.same_binary, gpu.info.product, soak


def _slower(gpu: Member, usual: dict[str, float], than: str, margin: float) -> Iterator[Difference]:
    losses = {figure: 1 - gpu.rates[figure] / rate for figure, rate in usual.items()}
    if slow := [figure for figure, loss in losses.items() if loss > min(SHOWN_MARGIN, margin)]:
        worst = max(slow, key=losses.__getitem__)
        is_serious = losses[worst] > margin
        detail = (
            f"{losses[worst]:.0%} in {worst} ({gpu.rates[worst]:,.0f} against {usual[worst]:,.0f}); "
            f"slow in {len(slow)} of {len(losses)} figures; {gpu.state}"
        )
        yield Difference(gpu, f"is {'' if is_serious else 'a little '}slower than {than}", is_serious, detail=detail)

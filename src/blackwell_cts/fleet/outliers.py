"""Each device, held against the rest."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.fleet import rates
from blackwell_cts.fleet.differences import Difference, by_row, ended_badly, grouped, rows_of
from blackwell_cts.fleet.matrices import ABSENT, GOOD, RAN, TOLERATED, UNFINISHED, Fleet
from blackwell_cts.fleet.members import Member
from blackwell_cts.report.results import Outcome
from blackwell_cts.report.wording import counted


def outliers(fleet: Fleet, rate_margin: float) -> Iterator[Difference]:
    members, everyone = fleet.members, slice(None)
    passed_somewhere = fleet.having(everyone, *GOOD).any(axis=0)
    for outcome in (Outcome.FAILED, *UNFINISHED):
        odd = fleet.having(everyone, outcome) & passed_somewhere
        yield from by_row(members, f"{outcome} that passed elsewhere", odd)
    yield from among_like(fleet, members, rate_margin)
    yield from _too_few_gpus(members)
    yield from (ended_badly(source) for source in fleet.sources if source.report.verdict.exit_code)

    for like in grouped(members, lambda member: member.setup):
        rows = rows_of(like)
        passed_only_elsewhere = passed_somewhere & ~fleet.having(rows, *GOOD).any(axis=0)
        for outcome in TOLERATED:
            odd = fleet.having(rows, outcome) & passed_only_elsewhere
            yield from by_row(like, f"{outcome} that passed only on other hardware or software", odd, False)


def among_like(fleet: Fleet, members: Sequence[Member], rate_margin: float) -> Iterator[Difference]:
    """What sets a device apart even when its own run passed."""
    gpus = [member for member in members if member.info.is_hardware]
    for like in grouped(gpus, lambda gpu: gpu.setup):
        yield from _disagreements(fleet, like)
    yield from _odd_bits(fleet, members)
    for like in grouped(members, lambda member: member.build):
        yield from _left_out(fleet, like)
    yield from rates.slower_than_their_like(gpus, rate_margin)
    for like in grouped(gpus, lambda gpu: gpu.info.product):
        most = max(gpu.info.sm_count for gpu in like)
        for gpu in (gpu for gpu in like if gpu.info.sm_count < most):
            yield Difference(gpu, f"has {gpu.info.sm_count} SMs, where its like have {most}", True)
        yield from _unusual(like, "driver", lambda gpu: gpu.info.driver)
        yield from _unusual(like, "VBIOS", lambda gpu: gpu.state.identity.vbios)


def _disagreements(fleet: Fleet, like: list[Member]) -> Iterator[Difference]:
    """A waiver or a conjecture excuses only what all like GPUs do alike."""
    rows = rows_of(like)
    passed_on_one = fleet.having(rows, *GOOD).any(axis=0)
    for outcome in TOLERATED:
        yield from by_row(like, f"{outcome} that passed on a like GPU", fleet.having(rows, outcome) & passed_on_one)
    odd = _outvoted(fleet.digests[rows], fleet.having(rows, *TOLERATED))
    yield from by_row(like, "waived or differed, with other bits than on a like GPU", odd)


def _odd_bits(fleet: Fleet, members: Sequence[Member]) -> Iterator[Difference]:
    """Exact results must agree within a kind, and rounded ones within a build."""
    for kind in grouped(members, lambda member: member.kind):
        rows = rows_of(kind)
        passed = fleet.having(rows, Outcome.PASSED)
        exact = (fleet.exact[rows] | ~passed).all(axis=0)
        odd = _outvoted(fleet.digests[rows], passed & exact)
        yield from by_row(kind, "passed, with bits that differ from the others'", odd)
        for build in grouped(kind, lambda member: member.build):
            odd = _outvoted(fleet.digests[rows_of(build)], fleet.having(rows_of(build), Outcome.PASSED) & ~exact)
            yield from by_row(build, "passed, but rounded otherwise than on identical devices", odd)


def _outvoted(votes: Array, may_vote: Array) -> Array:
    """Each column is a vote of its own. A tie clears nobody."""
    voted = may_vote & (votes != ABSENT)
    odd: Array = np.zeros_like(voted)
    is_split = (voted & (votes != votes.max(axis=0, where=voted, initial=ABSENT))).any(axis=0)
    for column in np.flatnonzero(is_split):
        cast = votes[voted[:, column], column]
        choices, counts = np.unique(cast, return_counts=True)
        winners = choices[counts == counts.max()]
        odd[voted[:, column], column] = cast != winners[0] if winners.size == 1 else True
    return odd


def _left_out(fleet: Fleet, like: list[Member]) -> Iterator[Difference]:
    rows = rows_of(like)
    runs = fleet.having(rows, *RAN).sum(axis=0)
    yield from by_row(like, "skipped that its like ran", fleet.having(rows, Outcome.SKIPPED) & (runs > 0))
    if (runs > 1).any():  # otherwise nothing was compared, and the conclusion says that
        # One node's longer run is no objection to all the others.
        unselected = fleet.having(rows, None) & (2 * runs >= len(like))
        yield from by_row(like, "not selected that half of its like ran, or more", unselected)


def _unusual(like: list[Member], name: str, version_of: Callable[[Member], str | None]) -> Iterator[Difference]:
    versions = {gpu: version for gpu in like if (version := version_of(gpu))}
    usual = max(statistics.multimode(versions.values()), default=None)
    for gpu, version in versions.items():
        if version != usual:
            yield Difference(gpu, f"has {name} {version}, where its like have {usual}", False)


def _too_few_gpus(members: Sequence[Member]) -> Iterator[Difference]:
    gpus = Counter(member.source for member in members if member.info.is_hardware)
    if len(gpus) > 2:
        usual = max(statistics.multimode(gpus.values()))
        for source in (source for source, count in gpus.items() if count < usual):
            yield Difference(source, f"has {counted(gpus[source], 'GPU')}, not the usual {usual}", True)

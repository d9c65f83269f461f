"""Outliers: each device compared with the rest of the fleet."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.fleet import rates
from blackwell_cts.fleet.differences import Difference, by_row, grouped, not_passing, rows_of
from blackwell_cts.fleet.matrices import ABSENT, EXCUSED, GOOD, RAN, TOLERATED, UNFINISHED, Fleet
from blackwell_cts.fleet.members import Member
from blackwell_cts.report.results import Outcome


def outliers(fleet: Fleet, rate_margin: float) -> Iterator[Difference]:
    members, everyone = fleet.members, slice(None)
    passed_somewhere = np.asarray(fleet.having(everyone, *GOOD).any(axis=0))
    for outcome in (Outcome.FAILED, *UNFINISHED):
        odd = fleet.having(everyone, outcome) & passed_somewhere
        yield from by_row(members, f"{outcome} that passed elsewhere", odd)
    yield from differing_results(fleet, members)
    yield from shortfalls(fleet, members, rate_margin)
    yield from not_passing(fleet.sources, members)
    for product in grouped(members, lambda member: (member.same_target, member.info.product)):
        yield from _passed_only_elsewhere(fleet, product, passed_somewhere)


def differing_results(fleet: Fleet, members: Sequence[Member]) -> Iterator[Difference]:
    """Results that differ from other devices', even if the run passed. In one run together, they would have failed."""
    for peers in grouped((member for member in members if member.info.is_hardware), lambda gpu: gpu.identical_gpu):
        yield from _disagreements(fleet, peers)
    yield from _odd_bits(fleet, members)


def shortfalls(fleet: Fleet, members: Sequence[Member], rate_margin: float) -> Iterator[Difference]:
    """The devices that have fewer cases, less speed, fewer SMs or other versions than the rest."""
    gpus = [member for member in members if member.info.is_hardware]
    for peers in grouped(members, lambda member: member.same_binary):
        yield from _left_out(fleet, peers)
    yield from rates.slower_than_identical_gpus(gpus, rate_margin)
    for peers in grouped(gpus, lambda gpu: gpu.info.product):
        most = max(gpu.info.sm_count for gpu in peers)
        for gpu in (gpu for gpu in peers if gpu.info.sm_count < most):
            yield Difference(gpu, f"has {gpu.info.sm_count} SMs, where the others of its product have {most}", True)
        yield from _unusual(peers, "driver", lambda gpu: gpu.info.driver)
        yield from _unusual(peers, "VBIOS", lambda gpu: gpu.state.identity.vbios)


def _passed_only_elsewhere(fleet: Fleet, product: list[Member], passed_somewhere: Array) -> Iterator[Difference]:
    """The cases that differed or were waived on a whole group of identical GPUs, but passed on another device.

    That counts if the same product passed with another driver or compiler, unless the user waived the case.
    """
    passed_on_product = fleet.having(rows_of(product), *GOOD).any(axis=0)
    for peers in grouped(product, lambda member: member.identical_gpu):
        rows = rows_of(peers)
        elsewhere = passed_somewhere & ~fleet.having(rows, *GOOD).any(axis=0)
        for outcome in (*TOLERATED, EXCUSED):
            odd = fleet.having(rows, outcome) & elsewhere
            counts = odd & passed_on_product & (outcome != Outcome.WAIVED)
            yield from by_row(peers, f"{outcome} that passed with another driver or compiler", counts)
            yield from by_row(peers, f"{outcome} that passed only on other hardware or software", odd & ~counts, False)


def _disagreements(fleet: Fleet, peers: list[Member]) -> Iterator[Difference]:
    """Where identical GPUs disagree. A waiver or a conjecture excuses only a result that they all share."""
    rows = rows_of(peers)
    passed, excused = fleet.having(rows, *GOOD), fleet.having(rows, EXCUSED)
    for outcome in TOLERATED:
        odd = fleet.having(rows, outcome) & passed.any(axis=0)
        yield from by_row(peers, f"{outcome} that passed on an identical GPU", odd)
    # Where a kernel faults on both GPUs, the order of its cases decides which of them are left.
    odd = excused & passed[~excused.any(axis=1)].any(axis=0)
    yield from by_row(peers, f"{EXCUSED} that passed on an identical GPU", odd)
    odd = _outvoted(peers, fleet.wrong_results(peers))
    yield from by_row(peers, "waived or differed, with results that differ between identical GPUs", odd)


def _odd_bits(fleet: Fleet, members: Sequence[Member]) -> Iterator[Difference]:
    """Passes with unusual bits. Exact results must agree for one target, and rounded ones for one binary."""

    def outvoted(voters: list[Member], cases: Array) -> Array:
        rows = rows_of(voters)
        return _outvoted(voters, fleet.digests[rows] * (fleet.having(rows, Outcome.PASSED) & cases))

    for same_target in grouped(members, lambda member: member.same_target):
        rows = rows_of(same_target)
        exact = np.asarray((fleet.exact[rows] | ~fleet.having(rows, Outcome.PASSED)).all(axis=0))
        odd = outvoted(same_target, exact)
        yield from by_row(same_target, "passed, with bits that differ between devices", odd)
        for peers in grouped(same_target, lambda member: member.same_binary):
            odd = outvoted(peers, ~exact)
            yield from by_row(peers, f"passed, but rounded differently from {_identical(peers)}", odd)


def _outvoted(voters: list[Member], votes: Array) -> Array:
    """Which devices are in the minority in each case. A device's runs share one vote, and a tie flags all."""
    runs = Counter(voter.identity for voter in voters)
    weights = np.array([1 / runs[voter.identity] for voter in voters])
    voted = votes != ABSENT
    odd: Array = np.zeros_like(voted)
    for column in np.flatnonzero((voted & (votes != votes.max(axis=0))).any(axis=0)):
        rows = voted[:, column]
        _, choices = np.unique(votes[rows, column], return_inverse=True)
        totals = np.bincount(choices, weights[rows]).round(6)
        winners = np.flatnonzero(totals == totals.max())
        odd[rows, column] = choices != winners[0] if winners.size == 1 else True
    return odd


def _left_out(fleet: Fleet, peers: list[Member]) -> Iterator[Difference]:
    rows = rows_of(peers)
    runs = fleet.having(rows, *RAN).sum(axis=0)
    yield from by_row(
        peers, f"skipped here, but run on {_identical(peers)}", fleet.having(rows, Outcome.SKIPPED) & (runs > 0)
    )
    if (runs > 1).any():  # otherwise nothing was compared, and the conclusion says that
        # If a few nodes ran more cases, that does not count against all the others.
        unselected = fleet.having(rows, None) & (2 * runs >= len(peers))
        yield from by_row(peers, f"not selected here, but run on most {_identical(peers)}", unselected)


def _identical(peers: list[Member]) -> str:
    return "identical GPUs" if peers[0].info.is_hardware else "identical models"


def _unusual(peers: list[Member], name: str, version_of: Callable[[Member], str | None]) -> Iterator[Difference]:
    versions = {gpu: version for gpu in peers if (version := version_of(gpu))}
    usual = max(statistics.multimode(versions.values()), default=None)
    for gpu, version in versions.items():
        if version != usual:
            yield Difference(gpu, f"has {name} {version}, where the others of its product have {usual}", False)

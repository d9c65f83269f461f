"""Before and after: what changed between two runs on the same devices."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from blackwell_cts.fleet import rates
from blackwell_cts.fleet.differences import Difference, by_row, ended_badly, in_cases, not_passing
from blackwell_cts.fleet.matrices import ABSENT, EXCUSED, GOOD, RAN, TOLERATED, UNFINISHED, Fleet
from blackwell_cts.fleet.members import Member, Source
from blackwell_cts.fleet.outliers import differing_results, shortfalls
from blackwell_cts.report.results import Outcome
from blackwell_cts.report.rulings import Status
from blackwell_cts.report.schema import SavedReport
from blackwell_cts.sm_ids import named

_WHOLE_SUITE = ["tests/conformance"]
# The exit codes of a run that did all its work. Any other counts even in the earlier run.
_FINISHED = [status.exit_code for status in (Status.PASS, Status.INCONCLUSIVE, Status.FAIL)]


@dataclass(frozen=True)
class Side:
    sources: list[Source]
    members: list[Member]


@dataclass(frozen=True)
class Pairing:
    before: Side
    after: Side
    earlier: dict[Member, Member]  # for each device of `after` that `before` has too
    is_reversed: bool = False  # whether `before` started later than `after`

    @classmethod
    def of(cls, before: Side, after: Side) -> "Pairing":
        latest = {member.identity: member for member in sorted(before.members, key=lambda m: m.source.report.started)}
        return cls(before, after, {now: latest[now.identity] for now in after.members if now.identity in latest})

    @property
    def earlier_runs(self) -> dict[Source, Source]:
        return {now.source: was.source for now, was in self.earlier.items()}

    @property
    def is_order_in_doubt(self) -> bool:
        """Whether the start times contradict the order in which the paths were given."""
        return self.before.sources[0].argument > self.after.sources[0].argument


def pair_up(fleet: Fleet) -> Pairing | None:
    """The two paths as before and after, by their start times. None unless their reports are of the same devices."""
    arguments = sorted({source.argument for source in fleet.sources})
    if len(arguments) != 2:
        return None
    before, after = sorted(
        (_side(fleet, argument) for argument in arguments),
        key=lambda side: statistics.median_high(source.report.started.timestamp() for source in side.sources),
    )
    pairing = Pairing.of(before, after)
    if any(member.info.is_hardware for member in fleet.members):
        is_same = any(member.info.is_hardware for member in pairing.earlier)
    else:
        is_same = bool(pairing.earlier)
    if not (before.members and after.members):  # a run that found no device can only be known by its host
        is_same = not {s.report.host for s in before.sources}.isdisjoint(s.report.host for s in after.sources)
    return pairing if is_same else None


def _side(fleet: Fleet, argument: int) -> Side:
    sources = [source for source in fleet.sources if source.argument == argument]
    return Side(sources, [member for member in fleet.members if member.source.argument == argument])


def changes(fleet: Fleet, pairing: Pairing, rate_margin: float) -> list[Difference]:
    """All the differences. If it is unclear which run came first, a regression in either direction counts."""
    found = [*_in_order(fleet, pairing, rate_margin), *_stale_runs(pairing)]
    if pairing.is_order_in_doubt and not any(each.is_serious for each in found):
        doubt = "(if a clock was wrong, and the paths were given in their true order)"
        backwards = _in_order(fleet, replace(Pairing.of(pairing.after, pairing.before), is_reversed=True), rate_margin)
        found += [replace(each, what=f"{each.what} {doubt}") for each in backwards if each.is_serious]
    return found


def _in_order(fleet: Fleet, pairing: Pairing, rate_margin: float) -> Iterator[Difference]:
    for now, was in pairing.earlier.items():
        yield from _changed_outcomes(fleet, was, now)
        yield from _changed_bits(fleet, was, now)
        yield from _changed_gpu(was, now)
        yield from rates.slower_than_before(was, now, rate_margin)
    yield from _missing_cases(fleet, pairing)
    yield from _gone_and_new(pairing)
    yield from _outliers(fleet, pairing, rate_margin)
    yield from _bad_endings(fleet, pairing)


def cases_in_common(fleet: Fleet, pairing: Pairing) -> int:
    before, after = [was.row for was in pairing.earlier.values()], [now.row for now in pairing.earlier]
    return int((fleet.having(before, *RAN) & fleet.having(after, *RAN)).any(axis=0).sum())


def _changed_outcomes(fleet: Fleet, was: Member, now: Member) -> Iterator[Difference]:
    is_same_target = was.same_target == now.same_target
    is_identical_gpu = was.identical_gpu == now.identical_gpu
    counts: dict[str, bool] = dict.fromkeys((Outcome.FAILED, *UNFINISHED), True)
    counts[Outcome.SKIPPED] = counts[Outcome.DIFFERED] = is_same_target
    # Where a kernel faults both times, the order of its cases decides which of them are left.
    counts[EXCUSED] = is_same_target and not (is_identical_gpu and fleet.having(was.row, EXCUSED).any())
    counts[Outcome.WAIVED] = is_identical_gpu and now.info.is_hardware  # a new driver may come with waivers
    doubt = "" if is_same_target else ", in a version of the suite that may have changed the case"
    passed = fleet.having(was.row, *GOOD)
    for outcome, is_serious in counts.items():
        worse = passed & fleet.having(now.row, outcome)
        yield from in_cases(now, f"that passed before, now {outcome}{doubt}", worse, is_serious)

    failed = fleet.having(now.row, Outcome.FAILED)
    tolerated = fleet.having(was.row, *TOLERATED)
    yield from in_cases(now, f"waived or differed before, now failed{doubt}", failed & tolerated)
    untried = ~fleet.having(was.row, *RAN)
    yield from in_cases(now, "failed that did not run before, so the fault may not be new", failed & untried)
    mended = fleet.having(was.row, Outcome.FAILED, *TOLERATED, *UNFINISHED) & fleet.having(now.row, *GOOD)
    yield from in_cases(now, "now passing", mended, False)


def _changed_bits(fleet: Fleet, was: Member, now: Member) -> Iterator[Difference]:
    """The cases whose output changed. Suite versions are not compared, since a case's data may have changed."""
    if was.same_target != now.same_target:
        return
    both = [was.row, now.row]
    changed = (fleet.digests[was.row] != fleet.digests[now.row]) & (fleet.digests[both] != ABSENT).all(axis=0)
    passed = changed & fleet.having(both, Outcome.PASSED).all(axis=0)
    must_agree = fleet.exact[both].all(axis=0) | (was.same_binary == now.same_binary)
    yield from in_cases(now, "passed twice, but the second run gave other bits for no known cause", passed & must_agree)
    yield from in_cases(now, "passed twice; the rounding changed with the compiler", passed & ~must_agree, False)
    first, second = fleet.wrong_results([was, now])
    changed = (first != second) & (first != ABSENT) & (second != ABSENT)
    yield from in_cases(now, "waived or differed both times, with another result", changed & must_agree)
    yield from in_cases(
        now, "waived or differed both times; the result changed with the compiler", changed & ~must_agree, False
    )


def _changed_gpu(was: Member, now: Member) -> Iterator[Difference]:
    """SMs that have gone or have begun to fail. Even a GPU that failed both times may have got worse."""
    if now.info.is_hardware and now.info.sm_count < was.info.sm_count:
        yield Difference(now, f"has {now.info.sm_count} SMs, where it had {was.info.sm_count}", True)
    if was.verdict.exit_code and (sms := now.suspect_sms - was.suspect_sms):
        yield Difference(now, f"fails on {named(sms)}, which the first run did not suspect", True)


def _missing_cases(fleet: Fleet, pairing: Pairing) -> Iterator[Difference]:
    if not cases_in_common(fleet, pairing):
        return  # the conclusion says that nothing was compared
    for now, was in pairing.earlier.items():
        first, second = was.source.report, now.source.report
        missing = fleet.having(was.row, *RAN) & fleet.having(now.row, None)
        # Read backwards, an upgrade of the suite would seem to have lost the cases that it added.
        if first.suite != second.suite and (pairing.is_reversed or _selects_as_much(first, second)):
            yield from in_cases(now, f"that version {second.suite} retired, renamed or held back", missing, False)
        else:
            yield from in_cases(now, "that ran before, now not selected", missing)


def _selects_as_much(first: SavedReport, second: SavedReport) -> bool:
    was, now = first.selection, second.selection
    is_same_filter = (now.markers, now.keywords) == (was.markers, was.keywords) and bool(now.markers or now.keywords)
    return (
        now.paths in (was.paths, _WHOLE_SUITE)
        and (is_same_filter or not (now.markers or now.keywords or second.deselected))
        and all(getattr(now, option) or not getattr(was, option) for option in ("exhaustive", "allow_faults", "soak"))
    )


def _gone_and_new(pairing: Pairing) -> Iterator[Difference]:
    remaining = {member.identity for member in pairing.after.members}
    for member in pairing.before.members:
        if member.identity not in remaining:
            yield Difference(member, "is not in the second run", member.info.is_hardware, detail=member.info.uuid)
    for member in pairing.after.members:
        if member not in pairing.earlier:
            is_bad = bool(member.verdict.exit_code)
            what = f"is new, and ended {member.verdict.word}" if is_bad else "is new"
            yield Difference(member, what, is_bad, detail=member.info.uuid)


def _outliers(fleet: Fleet, pairing: Pairing, rate_margin: float) -> Iterator[Difference]:
    """The outliers of the later run. A shortfall that is not new is no regression, but a differing result counts."""
    before, after = pairing.before.members, pairing.after.members
    yield from _marked_if_old(differing_results(fleet, after), differing_results(fleet, before), pairing)
    for found in _marked_if_old(shortfalls(fleet, after, rate_margin), shortfalls(fleet, before, rate_margin), pairing):
        yield replace(found, what=f"{found.what}, as before", is_serious=False) if found.is_old else found


def _bad_endings(fleet: Fleet, pairing: Pairing) -> Iterator[Difference]:
    before, after = pairing.before, pairing.after
    yield from (ended_badly(source) for source in before.sources if source.report.verdict.exit_code not in _FINISHED)
    now, was = not_passing(after.sources, after.members), not_passing(before.sources, before.members)
    yield from _marked_if_old(now, was, pairing)
    # FAIL comes first among the verdicts, and so can hide that a run was incomplete too.
    failing = [member for member in fleet.members if member.source.report.verdict.exit_code == Status.FAIL.exit_code]
    yield from by_row(failing, "left unfinished", fleet.having([member.row for member in failing], *UNFINISHED))


def _marked_if_old(now: Iterable[Difference], was: Iterable[Difference], pairing: Pairing) -> Iterator[Difference]:
    earlier: dict[object, object] = dict([*pairing.earlier_runs.items(), *pairing.earlier.items()])
    standing = {(each.who, each.what, each.cases) for each in was}
    return (replace(each, is_old=(earlier.get(each.who), each.what, each.cases) in standing) for each in now)


def _stale_runs(pairing: Pairing) -> Iterator[Difference]:
    for now, was in pairing.earlier_runs.items():
        if now.report.started < was.report.started:
            yield Difference(now, "is stale: it started before the run that it should follow", True, detail=was.name)

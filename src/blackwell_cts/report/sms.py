"""What a device's cases say about its SMs: where they ran, which SMs stand out, and in which units."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from blackwell_cts.report.results import DeviceResults, Outcome, SmRecord
from blackwell_cts.report.wording import counted
from blackwell_cts.sm_ids import from_ranges, named, to_ranges

_sms = functools.cache(lambda ranges: frozenset(from_ranges(ranges)))  # thousands of cases share a few sets


@dataclass(frozen=True)
class Suspect:
    """An SM that failed where others did not, or several that the failures do not tell apart."""

    sms: list[int]
    cases: int
    units: list[str]  # of the units that all those cases use, the ones that the fewest other cases use

    def __str__(self) -> str:
        which = "which uses" if self.cases == 1 else "all of which use"
        units = f", {which} {' and '.join(self.units)}" if self.units else ""
        return (
            f"{'one of ' if len(self.sms) > 1 else ''}{named(self.sms)}: wrong in {counted(self.cases, 'case')}{units}"
        )


@dataclass(frozen=True)
class Unit:
    cases: int
    reached: frozenset[int]
    failures: dict[int, int]  # for each SM that was singled out, in how many of the cases


def suspects(device: DeviceResults) -> Iterator[Suspect]:
    """The fewest SMs that explain every case in which SMs disagreed, the worst first."""
    records = _records(device)
    users = Counter(unit for record in records for unit in record.units)
    left = [
        (index, _sms(group)) for index, record in enumerate(records) if record.singled_out for group in record.failed
    ]
    while left := [(index, group) for index, group in left if group]:
        ((worst, _),) = Counter(sm for _, group in left for sm in sorted(group)).most_common(1)
        explained = [(index, group) for index, group in left if worst in group]
        cases = {index for index, _ in explained}
        # The screen names the faulty unit itself, and its cases would hide what the other cases have in common.
        used = [set(records[index].units) for index in cases if not records[index].checked]
        common = set.intersection(*used) if used else set()
        rarest = sorted(unit for unit in common if users[unit] == min(map(users.__getitem__, common)))
        sms = frozenset.intersection(*(group for _, group in explained))
        yield Suspect(sorted(sms), len(cases), rarest)
        left = [(index, group) for index, group in left if worst not in group]


def units(device: DeviceResults) -> dict[str, Unit]:
    users = defaultdict(list)
    for record in _records(device):
        for unit, part in _by_unit(record):
            users[unit].append(part)
    return {
        unit: Unit(
            len(records),
            _sms(",".join({record.reached for record in records})),
            dict(Counter(sm for record in records if record.singled_out for sm in record.failed_sms)),
        )
        for unit, records in sorted(users.items(), key=lambda pair: pair[0].lower())
    }


def _by_unit(record: SmRecord) -> Iterator[tuple[str, SmRecord]]:
    """The record for each unit. A failure counts against every unit that the case uses, unless the screen names one."""
    yield from ((unit, record) for unit in record.units)
    for unit in record.checked:
        failed = [to_ranges(each.sms) for each in record.wrong_results if each.unit == unit]
        yield f"screen: {unit}", replace(record, failed=failed)


def coverage(device: DeviceResults) -> str:
    """How many cases ran on every SM, and why the others did not. Empty if no case was meant to."""
    records, count = _records(device), device.info.sm_count
    if not any(record.is_copied for record in records):
        return ""
    everywhere, others = 0, Counter[str]()
    for record in records:
        reached = len(_sms(record.reached))
        if reached >= count:
            everywhere += 1
        elif not record.is_copied:
            others["ran one copy"] += 1
        elif record.cluster > 1:
            others[f"on the {reached} that clusters of {record.cluster} reach"] += 1
        else:
            others["missed some"] += 1
    parts = [f"{everywhere:,} of {counted(len(records), 'launching case')} ran on all {count} SMs"]
    return "; ".join([*parts, *(f"{cases:,} {what}" for what, cases in sorted(others.items()))])


def _records(device: DeviceResults) -> list[SmRecord]:
    return [case.sms for case in device.cases if case.sms and case.outcome != Outcome.SKIPPED]

"""The summary that is printed before the verdict at the end of a run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from blackwell_cts.device import DeviceInfo
from blackwell_cts.report import health_lines, miscompiles, sms
from blackwell_cts.report.results import FAMILIES, NO_FAMILY, Case, Outcome, Run, tally
from blackwell_cts.report.rulings import Status
from blackwell_cts.report.verdict import Verdict, judge_device
from blackwell_cts.report.wording import counted, described, listed, planted_note, totals
from blackwell_cts.version import __version__

_COLOURS = {Status.PASS: "green", Status.MODEL_ONLY: "cyan", Status.FAIL: "red", Status.UNMET: "red"}
_MOST_SUSPECTS = 8
_LESSER = (
    Outcome.OBSERVED,
    Outcome.SKIPPED,
    Outcome.DIFFERED,
    Outcome.WAIVED,
    Outcome.INCOMPLETE,
    Outcome.NOT_RUN,
    Outcome.BLOCKED,
)


def header(devices: Sequence[DeviceInfo], plant: str | None) -> str:
    names = ", ".join(f"{info.name} ({info.product})" for info in devices)
    return f"blackwell-cts {__version__}: {names or 'no usable device'}" + (f"; {planted_note(plant)}" if plant else "")


def verdict_lines(verdict: Verdict) -> list[str]:
    return ["", *(f"Also: {reason}" for reason in verdict.reasons), str(verdict)]


def colour(status: Status) -> str:
    return _COLOURS.get(status, "yellow")


def report_line(run: Run, report: Path | None) -> list[str]:
    return [f"Report: {report / 'report.html'}"] if report and not run.unwritten else []


def summary(run: Run, report: Path | None = None) -> Iterator[str]:
    """The long summary, which follows pytest's own output."""
    alike = defaultdict(list)
    for device in run.devices:
        alike[device.info.target, device.info.is_hardware].append(device)
    for devices in alike.values():
        cases = [case for device in devices for case in device.cases]
        if any(case.outcome != Outcome.NOT_RUN for case in cases):
            yield from _by_family(listed((device.info.name for device in devices), most=2), cases)
            yield ""
    if measured := rates(run):
        yield from [*table(measured), ""]
    for device in run.devices:
        yield f"{device.info.name}: {described(device.info)}"
        if device.health:
            yield from (f"  {line}" for line in health_lines.during_run(device.health))
        if len(run.devices) > 1 and run.cases:
            yield f"  {judge_device(device).status.word}: {totals(device.cases)}"
        if coverage := sms.coverage(device):
            yield f"  {coverage}"
        if screened := device.screened:
            yield f"  the screen compared {screened.total():.1e} results, with --screen-seed {run.screen_seed}"
    yield versions(run)
    yield from notes(run)
    yield from differences(run)
    yield from _odd_gpus(run)
    yield from odd_sms(run)
    yield from _suspects(run)
    yield from report_line(run, report)


def odd_sms(run: Run) -> Iterator[str]:
    for device in run.devices:
        for found, what in (list(sms.suspects(device)), "SMs stand out"), (device.wrong_results, "places were wrong"):
            yield from (f"{device.info.name}, {each}" for each in found[:_MOST_SUSPECTS])
            if len(found) > _MOST_SUSPECTS:
                yield f"{device.info.name}: {len(found) - _MOST_SUSPECTS} more {what}"


def _suspects(run: Run) -> Iterator[str]:
    """What the judge suspects of causing the failures, the gravest first."""
    cases = defaultdict(list)
    for case in sorted(run.cases, key=lambda case: case.ruling.rank if case.ruling else 0):
        if case.ruling and case.failure and case.failure.suspect:
            cases[case.failure.suspect].append(case)
    for suspect, its_cases in list(cases.items())[:_MOST_SUSPECTS]:
        yield f"suspect: {suspect}"
        yield f"  in {listed((case.node_id for case in its_cases), most=1)}"


def differences(run: Run) -> Iterator[str]:
    """The first case of each test that differed from its conjecture."""
    tests = defaultdict(list)
    for case in run.cases:
        if case.outcome == Outcome.DIFFERED:
            tests[case.id.partition("[")[0]].append(case)
    if tests:
        yield "Differed from a conjecture, which does not count against the GPU; please send us the report:"
    for test, cases in tests.items():
        yield f"  {test}, in {counted(len({case.id for case in cases}), 'case')}: {cases[0].reason}"


def _odd_gpus(run: Run) -> Iterator[str]:
    """The GPUs that differ from identical ones. pytest may have shown those cases as passes."""
    for device in run.devices:
        if odd := [case for case in device.cases if case.differs_from_peers]:
            yield f"Suspect {device.info.name}, which differs from identical GPUs in {counted(len(odd), 'case')}:"
            yield from (f"  {case.id}: {case.reason}" for case in odd[:_MOST_SUSPECTS])


def rates(run: Run) -> list[list[str]]:
    """A table of what the `rate` cases measured, with a column for each device."""
    measured = {device.info.name: device.rates for device in run.devices if device.rates}
    names = sorted({name for figures in measured.values() for name in figures})
    rows = [[name, *(f"{each[name]:,.0f}" if name in each else "-" for each in measured.values())] for name in names]
    return [["rate", *measured], *rows] if rows else []


def screened(run: Run) -> list[list[str]]:
    """A table of how many results the screen compared in each unit, with a column for each device."""
    counts = {device.info.name: device.screened for device in run.devices if device.screened}
    units = sorted({unit for each in counts.values() for unit in each})
    return [["unit", *counts], *([unit, *(f"{each[unit]:.1e}" for each in counts.values())] for unit in units)]


def versions(run: Run) -> str:
    return f"blackwell-cts {run.suite}, NVRTC {run.nvrtc or 'not loaded'}"


def notes(run: Run) -> Iterator[str]:
    """What was left out, and which waivers need another look."""
    if skips := Counter(case.reason for case in run.cases if case.outcome == Outcome.SKIPPED):
        yield "Skipped: " + listed((f"{reason} ({count:,})" for reason, count in skips.most_common()), most=4)
    if run.held_back:
        more = (f"{option} adds {counted(count, 'case')}" for option, count in sorted(run.held_back.items()))
        yield f"Not selected: {', '.join(more)}"
    for reason, count in Counter(case.reason for case in run.cases if case.is_barred).items():
        yield f"Not run ({count:,}): {reason}"
    yield from run.waiver_notes
    yield from miscompiles.lines(run)


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The rows as lines of text, with the first column aligned left and the others right."""
    first_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for first, *cells in rows:
        yield "  ".join([first.ljust(first_width), *map(str.rjust, cells, widths)])


def _by_family(title: str, cases: list[Case]) -> Iterator[str]:
    present = tally(cases)
    columns = [Outcome.PASSED, Outcome.FAILED, *(outcome for outcome in _LESSER if outcome in present)]
    rows = [[title, *columns]]
    for family in (*FAMILIES, NO_FAMILY):
        if counts := tally(case for case in cases if case.family == family):
            rows.append([f"  {family}", *(f"{counts[column]:,}" if column in counts else "-" for column in columns)])
    return table(rows)

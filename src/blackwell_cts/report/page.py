"""report.html: one page that needs no script, no network and no other file. This gathers what the template shows."""

import itertools
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from blackwell_cts.report import markup, plots, sms, terminal
from blackwell_cts.report.cross_checks import identical_gpu
from blackwell_cts.report.document import MOST_FAILURES
from blackwell_cts.report.results import FAMILIES, GRADES, NO_FAMILY, Case, DeviceResults, Outcome, Run, tally
from blackwell_cts.report.rulings import Status
from blackwell_cts.report.verdict import Verdict, judge_device
from blackwell_cts.report.wording import counted, totals
from blackwell_cts.sm_ids import named

_STATUS_TONES = {Status.PASS: "good", Status.MODEL_ONLY: "model", Status.FAIL: "bad", Status.UNMET: "bad"}
_OUTCOME_TONES = dict.fromkeys(Outcome, "warn") | {
    Outcome.PASSED: "good",
    Outcome.OBSERVED: "model",
    Outcome.SKIPPED: "idle",
    Outcome.FAILED: "bad",
}
_QUIET = (Outcome.PASSED, Outcome.OBSERVED, Outcome.SKIPPED)


@dataclass(frozen=True)
class Judged:
    device: DeviceResults
    verdict: Verdict
    tone: str


@dataclass(frozen=True)
class Mark:
    """A coloured cell, or `span` of them side by side."""

    tone: str
    tooltip: str
    text: str = ""
    span: int = 1


@dataclass(frozen=True)
class Feature:
    """A row of the page's table of features, which stands for one test file."""

    name: str
    grades: list[str]
    cells: list[Mark]  # one for each device


@dataclass(frozen=True)
class SmMap:
    device: DeviceResults
    suspects: list[sms.Suspect]
    coverage: str
    ids: list[int]
    strips: dict[str, list[Mark]]  # by unit


def to_html(run: Run, verdict: Verdict) -> str:
    judged = sorted(map(_judged, run.devices), key=lambda each: each.verdict.ruling.rank)
    run = replace(run, devices=[each.device for each in judged])  # the failing ones first, in every section
    gpus = [device for device in run.devices if device.health]
    return markup.render(
        "run.html",
        run=run,
        verdict=verdict,
        tone=_tone(verdict, run.cases),
        headline=_headline(judged) + (" with a planted defect" if run.selection.plant else ""),
        judged=judged,
        outcome_tones=_OUTCOME_TONES,
        tally=tally,
        most_failures=MOST_FAILURES,
        peer_results=_peer_results(run),
        sm_maps=[_sm_map(device) for device in run.devices if sms.coverage(device)],
        gpus=gpus,
        plots=plots.soak_plots([gpu.health for gpu in gpus if gpu.health]),
        plot_size=(plots.WIDTH, plots.HEIGHT),
        rates=terminal.rates(run),
        screened=terminal.screened(run),
        families=FAMILIES,
        features=_features(run),
        unfinished=_unfinished(run),
        observations=_observations(run),
        versions=terminal.versions(run),
        selection={name: json.dumps(value) for name, value in vars(run.selection).items() if value},
        notes=list(terminal.notes(run)),
    )


def _judged(device: DeviceResults) -> Judged:
    verdict = judge_device(device)
    return Judged(device, verdict, _tone(verdict, device.cases))


def _tone(verdict: Verdict, cases: list[Case]) -> str:
    """The colour of a verdict. A pass that needed waivers is amber, not green."""
    if not verdict.status.exit_code and any(case.outcome == Outcome.WAIVED for case in cases):
        return "warn"
    return _STATUS_TONES.get(verdict.status, "warn")


def _headline(judged: list[Judged]) -> str:
    gpus = [each for each in judged if each.device.info.is_hardware]
    for status, verb in [
        (Status.FAIL, "failed"),
        (Status.INCONCLUSIVE, "failed cases in which the suite may be at fault"),
    ]:
        if count := sum(gpu.verdict.status == status for gpu in gpus):
            return f"{count} of {counted(len(gpus), 'GPU')} {verb}"
    waived = sum(len(each.device.having(Outcome.WAIVED)) for each in judged)
    return f"with {counted(waived, 'failure')} waived" if waived else ""


def _peer_results(run: Run) -> dict[str, str]:
    """For each case that went wrong on a GPU, by pytest's id: on how many identical GPUs it passed."""
    gpus = [device for device in run.devices if device.info.is_hardware]
    counts = Counter(identical_gpu(gpu.info) for gpu in gpus)
    good = (Outcome.PASSED, Outcome.OBSERVED)
    passes = Counter((identical_gpu(gpu.info), case.id) for gpu in gpus for case in gpu.having(*good))
    return {
        case.node_id: f"passed on {passes[key, case.id]} of {counted(counts[key] - 1, 'identical GPU')}"
        for gpu in gpus
        if counts[key := identical_gpu(gpu.info)] > 1
        for case in gpu.having(Outcome.FAILED, Outcome.DIFFERED, Outcome.WAIVED)
    }


def _sm_map(device: DeviceResults) -> SmMap:
    units = sms.units(device)
    # %smid need not be contiguous, so the SMs that no case reached take the lowest free ids.
    ids = {sm for unit in units.values() for sm in (*unit.reached, *unit.failures)}
    ids |= set(sorted(set(range(device.info.sm_count)) - ids)[: max(0, device.info.sm_count - len(ids))])
    strips = {name: _sm_strip(unit, sorted(ids)) for name, unit in units.items()}
    return SmMap(device, list(sms.suspects(device)), sms.coverage(device), sorted(ids), strips)


def _sm_strip(unit: sms.Unit, ids: list[int]) -> list[Mark]:
    """One unit's row of the SM map. Neighbouring SMs with the same result share a mark."""

    def state(sm: int) -> tuple[str, str]:
        if failures := unit.failures.get(sm):
            return "failed" if 2 * failures >= unit.cases else "warn", f"wrong in {failures:,} of {unit.cases:,} cases"
        return ("passed", counted(unit.cases, "case")) if sm in unit.reached else ("not-reached", "not reached")

    runs = ((tone, text, list(run)) for (tone, text), run in itertools.groupby(ids, state))
    return [Mark(tone, f"{named(run)}: {text}", span=len(run)) for tone, text, run in runs]


def _features(run: Run) -> dict[str, list[Feature]]:
    """The rows of the table of features, by family."""
    files: dict[str, dict[str, list[Case]]] = {family: defaultdict(list) for family in (*FAMILIES, NO_FAMILY)}
    for case in run.cases:
        files[case.family][case.node_id.partition("::")[0]].append(case)
    return {
        family: [_feature(path, cases, run.devices) for path, cases in sorted(by_path.items())]
        for family, by_path in files.items()
        if by_path
    }


def _feature(path: str, cases: list[Case], devices: list[DeviceResults]) -> Feature:
    graded = {case.grade for case in cases if case.outcome != Outcome.SKIPPED}
    return Feature(
        PurePosixPath(path).stem.removeprefix("test_").replace("_", " "),
        [grade for grade in GRADES if grade in graded],
        [_cell([case for case in cases if case.device == device.info.name]) for device in devices],
    )


def _cell(cases: list[Case]) -> Mark:
    counts = tally(cases)
    if worse := [outcome for outcome in counts if outcome not in _QUIET]:
        return Mark(_OUTCOME_TONES[worse[-1]], totals(cases), f"{counts[worse[-1]]:,} {worse[-1]}")
    if passed := counts.get(Outcome.PASSED):
        return Mark("good", totals(cases), f"✓ {passed:,}")
    if best := next(iter(counts), None):
        return Mark(_OUTCOME_TONES[best], totals(cases), best)
    return Mark("idle", totals(cases), "not selected")


def _unfinished(run: Run) -> dict[tuple[str, Outcome, str], list[str]]:
    groups = defaultdict(list)
    for device in run.devices:
        for case in device.having(Outcome.BLOCKED, Outcome.INCOMPLETE, Outcome.NOT_RUN):
            groups[case.device, case.outcome, case.reason].append(case.id)
    return groups


def _observations(run: Run) -> list[tuple[tuple[str, str], dict[str, list[str]]]]:
    """For each case and name, the devices that gave each value."""
    seen: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for case in run.cases:
        for name, value in case.observations.items():
            seen[case.id, name][json.dumps(value)].append(case.device)
    return sorted(seen.items())

"""The end of the command's output for a person: a row for each device, the failures by cause, and what to do."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from blackwell_cts.report import health_lines, junit, sms, terminal
from blackwell_cts.report.brief import identity
from blackwell_cts.report.results import Case, DeviceResults, Outcome, Run, tally
from blackwell_cts.report.rulings import Ruling
from blackwell_cts.report.verdict import Verdict, judge_device
from blackwell_cts.report.wording import counted, listed

_MOST_GROUPS = 6
_MOST_MESSAGE_LINES = 6
_SOAK = "blackwell-cts --device {device} --soak 10m --report retest"


def lines(run: Run, other_failures: Mapping[str, junit.Entry], report: Path | None) -> Iterator[str]:
    """The lines that are printed before the verdict."""
    judged = [(device, judge_device(device)) for device in run.devices]
    blocks = [
        [*_rows(judged), *_remarks(run)] if run.cases else [],
        *_failures(run),
        *([f"{name}: {entry.message}", *_indented(entry.details, most=20)] for name, entry in other_failures.items()),
        list(terminal.odd_sms(run)),
        list(terminal.differences(run)),
        _what_to_do(run, judged, report),
        [*([] if run.cases else terminal.notes(run)), *terminal.report_line(run, report)],
    ]
    for block in filter(None, blocks):
        yield from ["", *block]


def _rows(judged: list[tuple[DeviceResults, Verdict]]) -> Iterator[str]:
    counts = [tally(device.cases) for device, _ in judged]
    outcomes = [o for o in Outcome if o in (Outcome.PASSED, Outcome.FAILED) or any(o in each for each in counts)]
    has_gpu = any(device.info.is_hardware for device, _ in judged)
    rows = [["device", *["product", "serial", "PCI address"] * has_gpu, *outcomes, "verdict", "action"]]
    for (device, verdict), its in zip(judged, counts, strict=True):
        which = [device.info.product, identity(device).serial or "-", identity(device).pci_address or "-"] * has_gpu
        numbers = (f"{its.get(outcome, 0):,}" for outcome in outcomes)
        rows.append([device.info.name, *which, *numbers, verdict.status.word, verdict.action])
    return terminal.table(rows)


def _remarks(run: Run) -> Iterator[str]:
    """Notes on coverage, health and versions. A note that applies to several devices is printed once."""
    devices_of = defaultdict(list)
    for device in run.devices:
        for remark in filter(
            None, [sms.coverage(device), *(health_lines.unusual(device.health) if device.health else ())]
        ):
            devices_of[remark].append(device.info.name)
    yield ""
    yield from (f"{listed(names, most=2)}: {remark}" for remark, names in devices_of.items())
    if screened := sum(device.screened.total() for device in run.devices):
        yield f"The screen compared {screened:.1e} results, with --screen-seed {run.screen_seed}"
    yield from terminal.notes(run)
    drivers = listed(device.info.driver for device in run.devices if device.info.driver)
    yield terminal.versions(run) + (f", driver {drivers}" if drivers else "") + f"; {run.seconds:.1f} s"


def _failures(run: Run) -> Iterator[list[str]]:
    """A block for each cause and suspect, the gravest first. It shows one case, and counts the others."""
    groups: dict[tuple[Ruling, str], list[Case]] = defaultdict(list)
    for case in run.cases:
        if case.ruling:
            groups[case.ruling, case.failure.suspect if case.failure else ""].append(case)
    ordered = sorted(groups.items(), key=lambda group: (group[0][0].rank, -len(group[1])))
    for (ruling, suspect), cases in ordered[:_MOST_GROUPS]:
        first = cases[0]
        where = listed(case.device for case in cases)
        block = [f"{counted(len(cases), 'case')} failed on {where} (cause: {ruling.cause}). {suspect}".strip()]
        block.append(f"  {first.node_id}")
        block += _indented(first.failure.message if first.failure else first.reason, _MOST_MESSAGE_LINES)
        block += [f"    specification: {url}" for url in first.failure.specs[:1]] if first.failure else []
        if len(cases) > 1:
            tests = listed((case.id.partition("[")[0].rpartition("::")[2] for case in cases[1:]), most=2)
            block.append(f"  and {len(cases) - 1:,} more, in {tests}")
        yield block
    if rest := sum(len(cases) for _, cases in ordered[_MOST_GROUPS:]):
        yield [f"{counted(rest, 'more case')} failed. --report lists them all, and so does --format pytest."]


def _indented(text: str, most: int) -> list[str]:
    lines = text.strip().splitlines()
    return [f"    {line}" for line in lines[:most] + ["..."] * (len(lines) > most)]


def _what_to_do(run: Run, judged: list[tuple[DeviceResults, Verdict]], report: Path | None) -> list[str]:
    steps: list[str] = []
    told = set()  # the rulings that blame no GPU, whose advice is the same for all
    for device, verdict in sorted(judged, key=lambda pair: pair[1].ruling.rank):
        if verdict.ruling not in told:
            steps += _steps(device, verdict.ruling, report)
            told |= {verdict.ruling} & {Ruling.SOFTWARE, Ruling.SUITE}
    if run.time_limit:
        steps += ["Allow more time, or choose fewer cases:", "  blackwell-cts -m smoke"]
    heading = "What to do, if the defect had not been planted:" if run.selection.plant else "What to do:"
    return [heading, *(f"  {step}" for step in steps)] if steps else []


def _steps(device: DeviceResults, ruling: Ruling, report: Path | None) -> list[str]:
    """What to do about one device, with the commands. They use its UUID, which CUDA_VISIBLE_DEVICES cannot change."""
    info, known = device.info, identity(device)
    gpu, name = info.uuid or info.name, f"{info.name}, serial {known.serial}," if known.serial else info.name
    case = next((case for case in device.cases if case.ruling == ruling and case.failure), None)
    again = [f"  {case.failure.rerun}"] if case and case.failure else []
    soak = f"  {_SOAK.format(device=gpu)}"
    match ruling:
        case Ruling.REPLACE if case:
            repro = shlex.join(["blackwell-cts", "repro", case.id, "--device", gpu, "-o", "ticket"])
            return [
                f"Take {name} out of service. To confirm:",
                *again,
                "To give the vendor a reproducer:",
                f"  {repro}",
            ]
        case Ruling.REPLACE:
            return [f"Take {name} out of service, and send the vendor its state:", f"  nvidia-smi -q -i {gpu}"]
        case Ruling.RESET:
            return [
                f"Stop the jobs on {info.name}, reset it or reboot, and test it:",
                f"  nvidia-smi -r -i {gpu}",
                soak,
            ]
        case Ruling.INSPECT:
            return [f"Look at the power and cooling of {info.name}:", f"  nvidia-smi -q -d POWER,TEMPERATURE -i {gpu}"]
        case Ruling.RETEST:
            return [f"Keep jobs off {info.name}. Run the case again, and then a soak:", *again, soak]
        case Ruling.SOFTWARE if info.is_hardware:
            return [
                "No GPU is blamed. Try another driver or NVRTC, report the failure, and waive it meanwhile:",
                *again,
            ]
        case Ruling.SOFTWARE:
            return ["Run the case again, with -v for its traceback:", *again]
        case Ruling.SUITE:
            what = f"the report in {report}" if report else "what this writes"
            return [f"No GPU is blamed. Please send the suite's authors {what}:", *(f"{a} --report out" for a in again)]
    return []

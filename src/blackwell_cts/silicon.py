"""The stored lists of the cases that have passed on each kind of GPU. They are what `silicon` rests on.

A pass counts only while the kernel sources that its test launched are unchanged.
"""

import functools
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec

from blackwell_cts import arch, paths
from blackwell_cts.files import write_atomically
from blackwell_cts.report.results import Outcome
from blackwell_cts.report.saved import ReportError, read_report
from blackwell_cts.report.schema import SavedDevice, SavedReport

LISTS = Path(__file__).with_name("passed")

_SUITE = "tests/conformance/"
_CONTRADICT_A_PASS = (Outcome.FAILED, Outcome.DIFFERED, Outcome.WAIVED)


class Sources(msgspec.Struct, frozen=True):
    """The kernel sources and compilers with which one test passed. Files from before release 0.3.0 give no hash."""

    hash: str = ""
    files: tuple[str, ...] = ()
    compilers: tuple[str, ...] = ()


class PassList(msgspec.Struct, dict=True, kw_only=True):
    """One stored list. A test's id is from within tests/conformance, and a case's is that and its parameters."""

    product: str
    target: str
    last_run: dict[str, str] = {}
    tests: dict[str, list[str]]  # the parameters of each case that passed, without the device
    sources: dict[str, Sources] = {}

    @property
    def cases(self) -> set[str]:
        return {test + parameters for test, each in self.tests.items() for parameters in each}

    @functools.cached_property
    def current_cases(self) -> set[str]:
        """The cases that passed with today's sources."""
        is_current = functools.cache(_is_current)  # many tests have the same sources
        tests = (test for test, sources in self.sources.items() if is_current(sources))
        return {test + parameters for test in tests for parameters in self.tests.get(test, ())}


@functools.cache
def pass_lists() -> list[PassList]:
    return [read_list(file) for file in sorted(LISTS.glob("*.json"))]


def lists_with(case: str) -> list[PassList]:
    """The lists of the GPUs on which a case has passed with today's sources."""
    return [gpu for gpu in pass_lists() if case in gpu.current_cases]


def source_hash(files: Iterable[str]) -> str:
    """A hash of the names and present contents of files, which are paths from the suite's root.

    The kernels of the screen and of codegen wrap programs that Python writes, so those Python files are hashed too.
    """
    names = set(files)
    for family in "screen", "codegen":
        if any(name.startswith(f"kernels/{family}/") for name in names):
            modules = (paths.SUITE_ROOT / _SUITE / family).glob("*.py")
            names |= {f"{_SUITE}{family}/{module.name}" for module in modules if not module.name.startswith("test_")}
    return hashlib.sha256(repr([(name, _contents(name)) for name in sorted(names)]).encode()).hexdigest()[:16]


def record(path: Path, folder: Path = LISTS) -> list[str]:
    """Update the list of each kind of GPU in a report, and say what changed. Cases that it did not run stay."""
    report = read_report(path)
    if report.selection.plant:
        raise ReportError(f"{path}: the run had the planted defect {report.selection.plant}, so it is no evidence")
    by_kind = defaultdict(list)
    for device in report.devices:
        if device.info.is_hardware and device.info.driver not in ("", "none"):
            if _may_be_at_fault(device):
                raise ReportError(
                    f"{path}: {device.name} may be at fault, so it is no evidence: {device.verdict.summary}"
                )
            by_kind[device.info.product, device.info.target].append(device)
    if not by_kind:
        raise ReportError(f"{path}: no real GPU ran, and what passes on the model is no evidence")
    for product, target in by_kind:
        if target not in arch.TARGETS or not _file_name(product):
            raise ReportError(f"{path}: it is damaged: {product!r} with the target {target!r} is no GPU")
    if not any(_having(report, gpus, Outcome.PASSED) for gpus in by_kind.values()):
        raise ReportError(f"{path}: none of the suite's cases passed")
    return [_update(folder, report, gpus) for gpus in by_kind.values()]


def _contents(name: str) -> str | None:
    """The text of one of the suite's files, or None if there is no such file."""
    file = paths.SUITE_ROOT / name
    if ".." in file.parts or not file.is_relative_to(paths.SUITE_ROOT) or not file.is_file():
        return None
    return file.read_text(encoding="latin-1")


def _is_current(sources: Sources) -> bool:
    return sources.hash == source_hash(sources.files)


def _exists(test: str) -> bool:
    file, _, name = test.partition("::")
    return f"def {name}(" in (_contents(_SUITE + file) or "")


def _may_be_at_fault(gpu: SavedDevice) -> bool:
    is_unhealthy = gpu.health and gpu.health.troubles  # an old report's verdict may have overlooked them
    return bool(gpu.suspect_sms or is_unhealthy) or gpu.verdict.cause in ("hardware", "unknown")


def _having(report: SavedReport, gpus: list[SavedDevice], *outcomes: Outcome) -> dict[str, set[str]]:
    """For each of the suite's tests, the parameters of the cases that had one of the outcomes on any of the GPUs."""
    found = defaultdict(set)
    for gpu in gpus:
        for case, outcome in zip(report.cases, gpu.outcomes, strict=True):
            if outcome in outcomes and case.startswith(_SUITE):
                test, bracket, parameters = case.removeprefix(_SUITE).partition("[")
                found[test].add(bracket + parameters)
    return found


def _file_name(product: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", product.lower()))[:64]


def _update(folder: Path, report: SavedReport, gpus: list[SavedDevice]) -> str:
    info = gpus[0].info
    file = folder / f"{_file_name(info.product)}.{info.target}.json"
    before = read_list(file) if file.exists() else PassList(product=info.product, target=info.target, tests={})
    after = _updated(before, report, gpus)
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(file, json.dumps(msgspec.to_builtins(after), indent=0).encode() + b"\n")
    was, now = before.cases, after.cases
    line = f"{file}: {len(now):,} cases ({len(now - was):,} added, {len(was - now):,} removed)"
    if stale := len(now - after.current_cases):
        line += f"; {stale:,} did not pass with today's sources, and do not count"
    return line


def _updated(before: PassList, report: SavedReport, gpus: list[SavedDevice]) -> PassList:
    info = gpus[0].info
    passed, contradicted = _having(report, gpus, Outcome.PASSED), _having(report, gpus, *_CONTRADICT_A_PASS)
    compilers = {f"driver {gpu.driver}" if report.selection.jit else f"NVRTC {report.nvrtc}" for gpu in gpus}
    last_run = {"suite": report.suite, "driver": info.driver, "nvrtc": report.nvrtc}
    after = PassList(product=info.product, target=info.target, last_run=last_run, tests={})
    for test in filter(_exists, sorted({*before.tests, *passed})):
        cases, sources = set(before.tests.get(test, ())), before.sources.get(test, Sources())
        if test in passed:
            launched = report.sources.get(_SUITE + test)
            new = Sources(launched.hash, tuple(launched.files), tuple(sorted(compilers))) if launched else Sources()
            if both := _joined(sources, new):
                cases, sources = cases | passed[test], both
            elif not _is_current(sources):  # otherwise it is the report that is out of date
                cases, sources = passed[test], new
        if cases := cases - contradicted.get(test, set()):
            after.tests[test] = sorted(cases)
            if sources.hash:
                after.sources[test] = sources
    return after


def _joined(old: Sources, new: Sources) -> Sources | None:
    """The sources of two runs of a test as one, or None if a file changed between them."""
    files, compilers = tuple(sorted({*old.files, *new.files})), tuple(sorted({*old.compilers, *new.compilers}))
    if old.hash == new.hash:
        return Sources(old.hash, files, compilers)
    if _is_current(old) and _is_current(new):  # other cases of a test may launch other kernels
        return Sources(source_hash(files), files, compilers)
    return None


def read_list(file: Path) -> PassList:
    try:
        return msgspec.json.decode(file.read_bytes(), type=PassList)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ReportError(f"{file}: it is not a list of passed cases ({error})") from None

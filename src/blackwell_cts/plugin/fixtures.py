"""The fixtures that cases use."""

import fcntl
import json
import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

import pytest

from blackwell_cts import compare
from blackwell_cts.device import Device, DeviceInfo, cache
from blackwell_cts.every_sm import log as sm_log
from blackwell_cts.every_sm.log import SmLog
from blackwell_cts.plugin import undocumented
from blackwell_cts.plugin.session import SESSION
from blackwell_cts.plugin.traits import TRAITS, marker_arguments
from blackwell_cts.report.results import Attempt
from blackwell_cts.run.fault_limit import FaultLimit
from blackwell_cts.triton import triton_on
from blackwell_cts.wrong_results import WrongResults


@dataclass
class CaseLog:
    """What a case's fixtures record while it runs."""

    device: Device
    record: compare.Record
    sms: SmLog
    fault_limit: FaultLimit | None
    launches_before: int
    encodes_before: int
    ecc_faults_before: int
    observations: dict[str, Any] = field(default_factory=dict)
    rates: dict[str, float] = field(default_factory=dict)
    soak_seconds: float = 0.0
    rerun: Attempt | None = None
    note_failure: Callable[[BaseException], None] | None = None  # at once, in case the run is stopped

    @property
    def launched(self) -> bool:
        return self.device.launches > self.launches_before

    @property
    def encoded(self) -> bool:
        return self.device.encodes > self.encodes_before

    @property
    def met_ecc_fault(self) -> bool:
        return self.device.ecc_faults > self.ecc_faults_before


CASE_LOG = pytest.StashKey[CaseLog]()
STOPPED = pytest.StashKey[bool]()  # a skip to pytest, which is quick, but "not run" to the verdict


@dataclass(frozen=True)
class Soak:
    seconds: float  # this case's share of --soak
    progress: Callable[[str], None]
    record_rate: Callable[[str, float], None]


@dataclass(frozen=True)
class Screen:
    seed: int
    is_brief: bool  # in -m smoke
    passes: int | None  # over a unit's programs; None lets the clock decide
    sm_count: int  # of those that run each program
    one_at_a_time: Callable[[], AbstractContextManager[None]]  # two cases at once would count each other's time
    record: Callable[..., None]  # the results checked in each unit, the wrong ones, and any failure so far


@pytest.fixture
def device(request: pytest.FixtureRequest, cts_device_info: DeviceInfo) -> Iterator[Device]:
    """Each device that --device chose. Its buffers are freed when the test ends."""
    item, info, cts = request.node, cts_device_info, request.config.stash[SESSION]
    traits = item.stash[TRAITS]
    if stop := cts.shared.stopped(info.name):
        item.stash[STOPPED] = True
        pytest.skip(f"{info.name} was lost" if stop.is_lost else f"{info.name} is unusable")
    opened = cts.open(info)
    is_exclusive = traits.exclusive and info.is_hardware
    with cache.sharing(cts.shared.folder), cts.turn(info).during_case(exclusive=is_exclusive, in_suite=traits.in_suite):
        opened.strict = traits.in_suite or "strict_fences" in traits.markers
        opened.allow = frozenset(() if traits.in_suite else marker_arguments(item, "allow"))
        opened.every_sm = info.is_hardware or cts.option.every_sm or bool(cts.option.plant)
        opened.launched_sources.clear()
        limit = FaultLimit(cts.shared, info.name, traits.grade) if traits.in_suite and info.is_hardware else None
        opened.before_launch = limit.before_launch if limit else None
        with compare.recording() as record, sm_log.recording(SmLog(one_copy="one_copy" in traits.markers)) as sms:
            item.stash[CASE_LOG] = CaseLog(
                opened, record, sms, limit, opened.launches, opened.encodes, opened.ecc_faults
            )
            yield opened
        opened.release()
        for finding, count in opened.allowed.items():
            undocumented.list_among_warnings(item, f"allowed {finding}, {count} times")
        opened.allowed.clear()


@pytest.fixture
def triton_device(device: Device) -> Iterator[Device]:
    """The `device`, on which Triton's `kernel[grid](...)` runs during the test."""
    with triton_on(device):
        yield device


@pytest.fixture
def observe(request: pytest.FixtureRequest, device: Device) -> Callable[[str, Any], None]:
    """observe(name, value) records for the report what the specification leaves open. The value is JSON, or numpy."""
    observations = request.node.stash[CASE_LOG].observations

    def record(name: str, value: Any) -> None:
        observations[name] = json.loads(json.dumps(value, default=_as_json), parse_constant=str)

    return record


@pytest.fixture
def repeats(request: pytest.FixtureRequest, device: Device) -> Callable[[int], int]:
    """repeats(n) is n on a GPU, and at most 2 on the model."""
    request.node.stash[CASE_LOG].record.exact = False
    return lambda count: count if device.keeps_time else min(count, 2)


@pytest.fixture
def record_rate(request: pytest.FixtureRequest, device: Device) -> Callable[[str, float], None]:
    """record_rate(name, value) puts a measured speed in the report. The name ends with its unit."""
    rates = request.node.stash[CASE_LOG].rates

    def record(name: str, value: float) -> None:
        if math.isfinite(value):
            rates[name] = round(float(value), 1)

    return record


@pytest.fixture
def soak(request: pytest.FixtureRequest, device: Device, record_rate: Callable[[str, float], None]) -> Soak:
    """`seconds` is how long this case should keep the device busy, and `progress(text)` shows a line at once."""
    everything = ((item, item.stash.get(TRAITS, None)) for item in request.session.items)
    shares = sum(
        _soak_share(item)
        for item, traits in everything
        if traits and traits.device.name == device.info.name and "soak" in traits.markers and not traits.lacks
    )
    seconds = request.config.option.soak * _soak_share(request.node) / max(shares, 1)
    request.node.stash[CASE_LOG].soak_seconds = seconds

    def progress(text: str) -> None:
        request.config.stash[SESSION].shared.note(device.info.name, "soak", text)  # for the supervisor
        with undocumented.uncaptured(request.config):
            sys.stderr.write(f"\n{device.info.name}: {text} ")  # an xdist worker has the terminal's stderr only
            sys.stderr.flush()

    return Soak(seconds, progress, record_rate)


def _soak_share(item: pytest.Item) -> int:
    mark = item.get_closest_marker("soak")
    return int(mark.kwargs.get("share", 1)) if mark else 1


@pytest.fixture
def screen(request: pytest.FixtureRequest, device: Device) -> Screen:
    """What the suite's screen needs of the run. Its only oracle is other SMs, so even the model makes two copies."""
    cts, log = request.config.stash[SESSION], request.node.stash[CASE_LOG].sms
    log.reruns = False  # it returns to a program by itself
    log.few_copies, device.every_sm = not device.every_sm, True

    @contextmanager
    def one_at_a_time() -> Iterator[None]:
        with cts.shared.lock_file(f"{device.info.name}.screen") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def record(checked: dict[str, int], wrong_results: list[WrongResults], failure: Exception | None = None) -> None:
        log.checked, log.wrong_results = checked, wrong_results
        if failure and (note_failure := request.node.stash[CASE_LOG].note_failure):
            note_failure(failure)

    words = set(re.findall(r"\w+", cts.option.markexpr))
    is_brief = "smoke" in words and not {"or", "screen"} <= words  # it was not asked for by its own name too
    sm_count = 2 if log.few_copies else device.info.sm_count
    return Screen(cts.screen_seed, is_brief, None if device.keeps_time else 1, sm_count, one_at_a_time, record)


def _as_json(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"an observation holds JSON or numpy values, not {type(value).__name__}")
    return value.tolist()

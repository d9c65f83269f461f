"""The runs and devices of a comparison, and the keys that say which devices must agree."""

import statistics
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from blackwell_cts.device import DeviceInfo
from blackwell_cts.health import Health, Identity, Trouble
from blackwell_cts.report.cross_checks import identical_gpu
from blackwell_cts.report.schema import SavedDevice, SavedReport, SavedVerdict

_MEASURED_CLOCK = "SM clock, MHz"  # among the rates


@dataclass(frozen=True, eq=False)
class Source:
    """One run's report."""

    name: str  # its path, as the user gave it
    argument: int  # which of the command's paths led to it
    report: SavedReport  # without its cases and devices


@dataclass(frozen=True)
class State:
    """The part of a GPU's health that a comparison keeps. None means unknown."""

    identity: Identity
    sm_clock_mhz: int | None  # under load
    hottest_c: int | None
    power_limit_w: float | None
    throttle_reasons: list[str] | None
    has_new_hardware_error: bool
    troubles: list[Trouble]
    was_shared: bool | None  # with another process

    def __str__(self) -> str:
        clock = f"SM clock {self.sm_clock_mhz:,} MHz" if self.sm_clock_mhz else "SM clock unknown"
        throttling = "unknown" if self.throttle_reasons is None else ", ".join(self.throttle_reasons) or "none"
        heat = f"; up to {self.hottest_c} C" if self.hottest_c else ""
        limit = f"; power limit {self.power_limit_w:,.0f} W" if self.power_limit_w else ""
        return f"{clock}; throttling: {throttling}{heat}{limit}"


@dataclass(frozen=True, eq=False)
class Member:
    """One device in one run."""

    row: int  # in the fleet's matrices
    source: Source
    info: DeviceInfo
    verdict: SavedVerdict
    rates: dict[str, float]
    suspect_sms: frozenset[int]
    state: State

    @classmethod
    def of(cls, row: int, source: Source, device: SavedDevice) -> "Member":
        suspects = frozenset(sm for suspect in device.suspect_sms for sm in suspect.sms)
        return cls(row, source, device.info, device.verdict, device.rates, suspects, _state(device))

    def __str__(self) -> str:
        return f"{self.source.name} {self.info.name}"

    @property
    def identity(self) -> Hashable:
        """A key that is equal in every run on this device."""
        return self.info.uuid or (self.source.report.host, self.info.name)

    @property
    def same_target(self) -> Hashable:
        """A key for one target and suite version. Such devices, real or modelled, must agree on exact results."""
        return self.source.report.suite, self.info.target

    @property
    def same_binary(self) -> Hashable:
        """A key for devices that also ran the same machine code in the same way. Even their rounding must agree."""
        report, info = self.source.report, self.info
        compiling_driver = info.driver if report.selection.jit else None
        return self.same_target, report.nvrtc, compiling_driver, info.is_hardware, info.sm_count

    @property
    def identical_gpu(self) -> Hashable:
        """A key that adds the product and driver. Such GPUs must agree even on what the specification leaves open."""
        return self.same_binary, identical_gpu(self.info)


def distinct(members: Iterable[Member]) -> int:
    """How many devices these are: several runs may be of the same one."""
    return len({member.identity for member in members})


def _state(device: SavedDevice) -> State:
    health = device.health or Health()
    # The snapshots before and after a run are of an idle GPU, so their clocks say nothing of its speed.
    clocks = [sample.sm_clock_mhz for sample in health.samples if sample.sm_clock_mhz]
    troubles, at_start = health.troubles, Health(before=health.before, after=health.before).troubles
    return State(
        identity=health.identity,
        sm_clock_mhz=round(statistics.median(clocks) if clocks else device.rates.get(_MEASURED_CLOCK, 0)) or None,
        hottest_c=max((each.temperature_c for each in health.snapshots if each.temperature_c), default=None),
        power_limit_w=health.before.power_limit_w,
        throttle_reasons=health.throttle_reasons,
        has_new_hardware_error=any(trouble not in at_start for trouble in troubles),
        troubles=troubles,
        was_shared=health.was_shared,
    )

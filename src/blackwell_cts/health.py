"""A GPU's identity and state from NVML, as plain data. None always means unknown, never clean."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, get_args

Action = Literal["replace", "reset", "inspect"]  # worst first


@dataclass(frozen=True)
class Trouble:
    """One reason to take a GPU out of service, whatever its cases did."""

    action: Action
    what: str


# From https://docs.nvidia.com/deploy/xid-errors/analyzing-xid-catalog.html: the uncorrectable memory errors, and those
# that call for a reset or a look at the cables. A kernel can cause 109, and software 155, so they are left out.
HARDWARE_XIDS = {
    46: "the GPU stopped processing",
    48: "a double-bit ECC error",
    54: "its auxiliary power is not connected",
    62: "its power controller halted",
    64: "a row of its memory could not be remapped",
    79: "the GPU fell off the bus",
    94: "an uncorrectable memory error, contained",
    95: "an uncorrectable memory error, not contained",
    110: "a security fault",
    119: "its system processor timed out",
    120: "its system processor failed",
    136: "an NVLink failed to train",
    140: "an ECC error that it could not recover from",
    143: "the GPU failed to initialise",
    156: "a faulty unit was retired",
    158: "a fatal timeout",
    171: "an uncorrectable error in DRAM",
    172: "an uncorrectable error in SRAM",
}
_CABLE_XID = 54  # The rest call for a reset. Only a flag, below, calls for a return.

# By a snapshot's field. From https://docs.nvidia.com/deploy/a100-gpu-mem-error-mgmt/
_FLAGS = {
    "remap_failed": Trouble("replace", "a row remap has failed"),
    "sram_threshold_exceeded": Trouble("replace", "its uncorrectable SRAM errors exceed NVIDIA's threshold"),
    "memory_unrepairable": Trouble("replace", "its memory cannot be repaired"),
    "remap_pending": Trouble("reset", "a row remap awaits a reset"),
    "channel_repair_pending": Trouble("reset", "a memory channel's repair awaits a reboot"),
    "tpc_repair_pending": Trouble("reset", "a TPC's repair awaits a reset"),
}
_COUNTERS = {
    "ecc_uncorrected": "uncorrectable ECC errors",
    "rows_remapped_uncorrected": "rows remapped for uncorrectable errors",
}
DECIDING_FIELDS = (*_FLAGS, *_COUNTERS, "recovery_action")

# nvmlDeviceGpuRecoveryAction_t, by value. An IMEX domain is a service of several nodes, and no fault of this GPU.
RECOVERY_ACTIONS = {
    0: "none",
    1: "GPU reset",
    2: "node reboot",
    3: "drain P2P",
    4: "drain and reset",
    5: "recover IMEX domain",
    6: "bus reset",
    7: "system reboot",
}
_NEEDS_NO_RESET = (None, RECOVERY_ACTIONS[0], RECOVERY_ACTIONS[5])

# The values of nvmlReturn_t that describe the GPU, not the query or the host.
HARDWARE_ERRORS = {
    "GPU_IS_LOST": Trouble("reset", "NVML says that the GPU is lost"),
    "RESET_REQUIRED": Trouble("reset", "NVML says that the GPU needs a reset"),
    "INSUFFICIENT_POWER": Trouble("inspect", "NVML says that its power cables are not properly attached"),
    "IRQ_ISSUE": Trouble("inspect", "NVML says that its interrupts do not work"),
    "CORRUPTED_INFOROM": Trouble("inspect", "NVML says that its InfoROM is corrupted"),
}

_SLOWDOWNS = ("power brake", "hardware thermal slowdown", "hardware slowdown")  # the first two imply the last


def slowdown(throttle_reasons: list[str] | None) -> str | None:
    """The reason, if there is one, for which the hardware has cut its clocks to half or less."""
    return next((reason for reason in _SLOWDOWNS if reason in (throttle_reasons or ())), None)


@dataclass(frozen=True)
class Identity:
    """The numbers that identify a GPU in the kernel log's Xid messages, and in a return to the vendor (an RMA)."""

    serial: str | None = None
    pci_address: str | None = None  # "0000:1b:00.0"
    module_id: int | None = None  # its place on the baseboard
    vbios: str | None = None

    def __str__(self) -> str:
        parts = {"serial": self.serial, "PCI": self.pci_address, "module": self.module_id, "VBIOS": self.vbios}
        return ", ".join(f"{name} {'unknown' if value is None else value}" for name, value in parts.items())


@dataclass(frozen=True)
class Snapshot:
    seconds: float = 0.0  # since the run began
    ecc_corrected: int | None = None  # both counts are since the driver was loaded
    ecc_uncorrected: int | None = None
    rows_remapped_corrected: int | None = None  # rows of HBM, by the kind of error that retired them
    rows_remapped_uncorrected: int | None = None
    remap_pending: bool | None = None
    remap_failed: bool | None = None
    temperature_c: int | None = None
    sm_clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    power_w: float | None = None
    power_limit_w: float | None = None
    throttle_reasons: list[str] | None = None  # such as "power cap"; being idle is not one
    recovery_action: str | None = None  # what the driver asks for: one of RECOVERY_ACTIONS
    channel_repair_pending: bool | None = None
    tpc_repair_pending: bool | None = None
    sram_threshold_exceeded: bool | None = None
    memory_unrepairable: bool | None = None


@dataclass(frozen=True)
class Xid:
    seconds: float
    code: int
    hardware_fault: str = ""  # what it means, if NVIDIA's catalogue attributes it to the hardware


@dataclass(frozen=True)
class Health:
    identity: Identity = field(default_factory=Identity)
    before: Snapshot = field(default_factory=Snapshot)
    after: Snapshot = field(default_factory=Snapshot)
    samples: list[Snapshot] = field(default_factory=list)  # over time, in a run with --soak
    xids: list[Xid] | None = None
    nvml_errors: list[str] = field(default_factory=list)  # such as "GPU_IS_LOST"; "not supported" is not one
    has_slowdown_lifted: bool = False  # whether the slowdown in `before` ended at some time during the run
    is_end_unknown: bool = False  # NVML should have given the state after the last case, and did not
    was_shared: bool | None = None  # whether another process had a context on the GPU

    @property
    def snapshots(self) -> list[Snapshot]:
        return [self.before, *self.samples, self.after]

    @property
    def throttle_reasons(self) -> list[str] | None:
        """Every reason for throttling that was seen during the run."""
        known = [each.throttle_reasons for each in self.snapshots if each.throttle_reasons is not None]
        return sorted({reason for reasons in known for reason in reasons}) if known else None

    @property
    def troubles(self) -> list[Trouble]:
        """The reasons to fail the GPU, the worst first: a bad state at any time, or errors that are new in this run."""
        found = dict.fromkeys([*self._states(), *self._new_errors()])
        return sorted(found, key=lambda trouble: get_args(Action).index(trouble.action))

    def _states(self) -> Iterator[Trouble]:
        yield from (HARDWARE_ERRORS[error] for error in self.nvml_errors if error in HARDWARE_ERRORS)
        for snapshot in self.snapshots:
            yield from (trouble for flag, trouble in _FLAGS.items() if getattr(snapshot, flag))
            if snapshot.recovery_action not in _NEEDS_NO_RESET:
                yield Trouble("reset", f"the driver's recovery action is '{snapshot.recovery_action}'")
        slowdowns = [slowdown(snapshot.throttle_reasons) for snapshot in self.snapshots]
        if all(slowdowns) and not self.has_slowdown_lifted:
            yield Trouble("inspect", f"a {slowdowns[-1]} lasted throughout")

    def _new_errors(self) -> Iterator[Trouble]:
        for counter, name in _COUNTERS.items():
            if count := self.increase(counter):
                yield Trouble("reset", f"{name} rose by {count:,}")
        for xid in self.xids or ():
            if xid.hardware_fault:
                yield Trouble("inspect" if xid.code == _CABLE_XID else "reset", f"Xid {xid.code}, {xid.hardware_fault}")

    def increase(self, counter: str) -> int | None:
        """By how much one of a snapshot's counts rose during the run."""
        known = [count for each in self.snapshots if (count := getattr(each, counter)) is not None]
        return max(known) - known[0] if len(known) > 1 else None

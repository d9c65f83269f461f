"""The results of one run, as plain data."""

import functools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from blackwell_cts.device import DeviceInfo
from blackwell_cts.health import Health
from blackwell_cts.report.picture import Picture
from blackwell_cts.report.rulings import Ruling
from blackwell_cts.sm_ids import from_ranges
from blackwell_cts.wrong_results import WrongResults

FAMILIES = {
    "tma": "the tensor memory accelerator (TMA) and its tensor maps",
    "sync": "mbarriers, fences and clusters",
    "tmem": "tensor memory (TMEM)",
    "mma": "the tensor cores",
    "convert": "conversions to and from narrow floats",
    "scalar": "packed and mixed arithmetic, approximate functions, and wide loads and stores",
    "fmha": "fused attention",
    "compilers": "code from Triton, Gluon, CuTe, CUTLASS and TileLang",
    "sweep": "data that sets every bit of each SM's memories and multipliers",
    "rate": "each SM's cycle counts, against the other SMs'",
    "soak": "the screen and a test of HBM, for as long as --soak says",
    "screen": "every unit on new operands in each run, with the SMs compared with each other",
    "codegen": "random chains of instructions, to find miscompiles; run only when -m or a path asks",
}
NO_FAMILY = "other"

GRADES = {
    "silicon": "this kernel and case have passed on a real GPU",
    "witness": "another compiler's code, or a cited measurement of a Blackwell, shows what it relies on",
    "provisional": "the case rests on the plain words of the specification alone",
    "conjecture": "the specification does not settle it, so a different result that all SMs share is only listed",
}


class Outcome(StrEnum):
    """The result of one case, from best to worst. A case gets the worst of its setup, body and teardown."""

    PASSED = "passed"
    OBSERVED = "observed"  # it ran, and asserts nothing
    SKIPPED = "skipped"
    DIFFERED = "differed"  # it contradicted a conjecture, in the same way on every SM
    WAIVED = "waived"
    INCOMPLETE = "incomplete"  # it found nothing wrong, but could not do all of its work
    NOT_RUN = "not run"
    BLOCKED = "blocked"  # by the environment, such as a lack of memory
    FAILED = "failed"


@dataclass(frozen=True)
class SmRecord:
    """Where a case's kernels ran. A set of SMs is text such as "0-76,78-131"."""

    reached: str
    is_copied: bool  # whether each SM got a copy of the kernel; if not, one copy ran on any SM
    cluster: int  # the most blocks in a cluster
    units: list[str]
    failed: list[str] = field(default_factory=list)  # groups of SMs; in each, at least one SM failed
    singled_out: bool = False  # whether other SMs did the same work without failing
    checked: dict[str, int] = field(default_factory=dict)  # how many results the screen compared, by unit
    wrong_results: list[WrongResults] = field(default_factory=list)  # that the screen found

    @property
    def failed_sms(self) -> set[int]:
        return from_ranges(",".join(self.failed))


@dataclass(frozen=True)
class Failure:
    message: str
    suspect: str
    rerun: str
    specs: list[str]
    picture: Picture | None = None


@dataclass(frozen=True)
class Attempt:
    """One run of a failing case: the first, or a rerun."""

    result: str  # empty if it was right; else a fault's kind and launch, or an error and a digest of the results
    odd_sms: list[str] | None = None  # if SMs disagreed: the odd SMs of each launch; empty without a majority


@dataclass
class Case:
    """One case on one device. A worker sends facts, with any wrong result as FAILED, and `judge.py` rules on them."""

    node_id: str  # pytest's id, which has the device as its first parameter
    device: str
    family: str
    grade: str  # empty for a test outside the suite that states no evidence
    outcome: Outcome = Outcome.NOT_RUN
    reason: str = "the run ended first"  # one line, for every outcome but a pass
    digest: str | None = None
    exact: bool = False
    observations: dict[str, Any] = field(default_factory=dict)
    rates: dict[str, float] = field(default_factory=dict)
    sms: SmRecord | None = None
    readings: dict[str, list[str]] = field(default_factory=dict)  # by open question in the ISA: the answers that fit
    failure: Failure | None = None
    attempts: list[Attempt] = field(default_factory=list)  # empty unless it failed
    is_interim: bool = False  # it has failed, but its rerun or its soak has not ended
    sources: list[str] = field(default_factory=list)  # the files of the kernels that it launched
    has_passed_here: bool = False  # it is recorded as passing with those sources on a real GPU of this target
    hardware_fault: str = ""  # the GPU was lost, or had an uncorrectable ECC error
    fits_a_wrong_guess: bool = False  # a healthy GPU could fail it in this way, if our conjecture is wrong
    is_known_issue: bool = False  # the case traced its failure to NVIDIA's driver or compiler
    has_unmeasured_margin: bool = False  # an SM's timing was off, on a target whose allowed margin is a guess
    is_barred: bool = False  # not run, because its kernel keeps faulting
    faulting_kernel: str = ""  # the kernel that faulted in this case, or whose faults kept the case from running
    ruling: Ruling | None = None  # set by the judge, for a failure
    differs_from_peers: bool = False  # set by the judge: an identical GPU of the same run gave another result
    is_host_only: bool = False  # it launched no kernel
    in_suite: bool = True  # as opposed to another project's test

    @functools.cached_property
    def id(self) -> str:
        """The case's id without its device, which is the same on every device."""
        return without_device(self.node_id, self.device)

    @property
    def result(self) -> str | None:
        """A digest of the output, or a description of the failure. Identical GPUs must agree on it."""
        return self.attempts[0].result if self.attempts else self.digest

    @property
    def is_steady(self) -> bool:
        """Whether all SMs gave the same result in every attempt."""
        return all(each.odd_sms is None and each.result == self.attempts[0].result for each in self.attempts)

    @property
    def odd_sm_groups(self) -> list[str]:
        """A group of SMs for each time that some disagreed with the rest. At least one SM of each was wrong."""
        return [group for attempt in self.attempts for group in attempt.odd_sms or ()]


@dataclass
class DeviceResults:
    info: DeviceInfo
    cases: list[Case] = field(default_factory=list)
    lost: str = ""  # the message, if the GPU stopped running kernels
    health: Health | None = None  # None for the model
    planted: str = ""  # the name of a defect
    problem: str = ""  # set if the host killed or broke one of the device's processes
    was_stopped: bool = False  # a signal, the time limit or an error in collection kept it from finishing

    def having(self, *outcomes: Outcome) -> list[Case]:
        return [case for case in self.cases if case.outcome in outcomes]

    @property
    def rates(self) -> dict[str, float]:
        return {name: value for case in self.cases for name, value in case.rates.items()}

    @property
    def screened(self) -> Counter[str]:
        """How many results the screen compared, by unit."""
        return sum((Counter(case.sms.checked) for case in self.cases if case.sms and case.sms.checked), Counter())

    @property
    def wrong_results(self) -> list[WrongResults]:
        found = (each for case in self.cases if case.sms for each in case.sms.wrong_results)
        return sorted(found, key=lambda each: (each.sms, -each.errors / each.results))


@dataclass(frozen=True)
class Selection:
    """The options that choose cases."""

    paths: list[str] = field(default_factory=list)
    markers: str = ""
    keywords: str = ""
    exhaustive: bool = False
    allow_faults: bool = False
    soak: float = 0.0
    every_sm: bool = False
    jit: bool = False  # the driver compiled the PTX
    plant: str = ""  # the name of a defect that was planted in the kernels


@dataclass
class Run:
    suite: str = ""
    nvrtc: str = ""
    host: str = ""
    started: str = ""
    seconds: float = 0.0
    selection: Selection = field(default_factory=Selection)
    screen_seed: int | None = None
    required_targets: list[str] = field(default_factory=list)
    expected_gpus: int | None = None
    devices: list[DeviceResults] = field(default_factory=list)
    problem: str = ""  # why the machine cannot run the suite at all
    unwritten: str = ""  # why the report could not be written
    interrupted: bool = False
    time_limit: float = 0.0  # in seconds, if it ended the run
    other_failures: int = 0  # errors in collection, and failures of tests that use no device
    deselected: int = 0  # cases that -m, -k, --deselect, --lf or --sw left out
    held_back: dict[str, int] = field(default_factory=dict)  # how many more cases each option would add
    waiver_notes: list[str] = field(default_factory=list)

    @property
    def cases(self) -> list[Case]:
        return [case for device in self.devices for case in device.cases]


def without_device(node_id: str, device: str) -> str:
    return node_id.removesuffix(f"[{device}]").replace(f"[{device}-", "[", 1)


def tally(cases: Iterable[Case]) -> dict[Outcome, int]:
    """How many cases had each outcome that occurred, from best to worst."""
    counts = Counter(case.outcome for case in cases)
    return {outcome: counts[outcome] for outcome in Outcome if outcome in counts}

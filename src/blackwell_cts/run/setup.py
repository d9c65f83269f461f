"""What every process of a run must agree on. The first process settles it, and briefs those that it starts."""

import os
import secrets
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pytest

from blackwell_cts.device import DeviceInfo
from blackwell_cts.report.verdict import cannot_meet
from blackwell_cts.report.waivers import Waiver, WaiverError, read_waivers
from blackwell_cts.run.device_choice import DeviceChoice, choose
from blackwell_cts.run.shared_state import SharedState

SEEDS = 2**32


def new_seed() -> int:
    return secrets.randbelow(SEEDS)


@dataclass(frozen=True, eq=False)
class Briefing:
    choice: DeviceChoice  # of the devices that this session tests
    cannot_pass: bool
    screen_seed: int
    folder: str
    waivers: list[Waiver]
    is_supervised: bool  # whether the command's supervisor leads the run
    parent: int  # the id of the process that gave it


class Setup:
    def __init__(self, config: pytest.Config, is_command: bool, briefing: Briefing | None = None) -> None:
        self.option = config.option
        self.is_command = is_command
        self.briefing = briefing
        self.is_supervised = bool(briefing and briefing.is_supervised)
        self.cleanup = ExitStack()
        config.add_cleanup(self.cleanup.close)
        self.waivers = briefing.waivers if briefing else []
        seed = briefing.screen_seed if briefing else self.option.screen_seed
        self.screen_seed: int = new_seed() if seed is None else seed

    def read_waivers(self) -> None:
        """Only the first process reads the file, which may be a pipe."""
        try:
            self.waivers = read_waivers(self.option.waivers) if self.option.waivers else []
        except WaiverError as error:
            raise pytest.UsageError(f"--waivers {error}") from None

    def brief(self, devices: Sequence[DeviceInfo], *, as_supervisor: bool = False) -> Briefing:
        return Briefing(
            replace(self.choice, devices=list(devices)),
            self.cannot_pass,
            self.screen_seed,
            str(self.shared.folder),
            self.waivers,
            as_supervisor or self.is_supervised,
            os.getpid(),
        )

    @cached_property
    def shared(self) -> SharedState:
        if self.briefing:
            return SharedState(Path(self.briefing.folder), self.cleanup)
        return SharedState.begin(self.cleanup)

    @cached_property
    def choice(self) -> DeviceChoice:
        if self.briefing:
            return self.briefing.choice
        if problem := self.shared.problem:
            return DeviceChoice(problem=problem)
        return choose(self.option.device, may_fall_back=not self.is_command)

    @property
    def choice_so_far(self) -> DeviceChoice:
        """The devices, if they are known yet. This never asks the driver, which may have hung."""
        choice: DeviceChoice = vars(self).get("choice", self.briefing.choice if self.briefing else DeviceChoice())
        return choice

    @property
    def cannot_pass(self) -> bool:
        """Whether the run would fail whatever its cases did, for want of the right devices."""
        if self.briefing:
            return self.briefing.cannot_pass
        option, choice = self.option, self.choice
        return bool(choice.problem) or cannot_meet(option.require, option.expect_gpus, choice.devices)

    def wait_until_watched(self, gpu: DeviceInfo) -> None:
        """NVML's first snapshot must come before the GPU's first kernel."""
        while self.shared.noted(gpu.name, "identity") is None and not self.shared.problem:
            time.sleep(0.01)

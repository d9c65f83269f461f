"""The cases that a run does not select, counted for each device."""

from collections import Counter, defaultdict
from collections.abc import Set

import pytest

from blackwell_cts.device import DeviceInfo
from blackwell_cts.plugin.traits import options_for


class LeftOut:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.deselected: Counter[str] = Counter()  # those that would otherwise have run
        self.held_back: dict[str, Counter[str]] = defaultdict(Counter)  # by the options that would add them

    def missing_options(self, device: DeviceInfo, markers: Set[str]) -> list[str]:
        return [option for option in options_for(markers, device.is_hardware) if not self._config.getoption(option)]

    def count_deselected(self, device: DeviceInfo, markers: Set[str], cases: int = 1) -> None:
        if not self.missing_options(device, markers):
            self.deselected[device.name] += cases

    def count_held_back(self, device: DeviceInfo, markers: Set[str], lacks: list[str], cases: int = 1) -> None:
        if not lacks:
            self.held_back[device.name][" with ".join(self.missing_options(device, markers))] += cases


LEFT_OUT = pytest.StashKey[LeftOut]()

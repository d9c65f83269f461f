"""What one pytest process holds for a run: the chosen devices, opened once each, the waivers and the shared state."""

import os
import threading
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from blackwell_cts import backends, defects, paths
from blackwell_cts.device import Device, DeviceInfo, cache
from blackwell_cts.errors import DeviceLost, KernelFault, UnusableEnvironment
from blackwell_cts.plugin import run_folder
from blackwell_cts.plugin.device_choice import DeviceChoice, check_alive, choose
from blackwell_cts.plugin.options import new_seed
from blackwell_cts.plugin.shared_state import Halt, SharedState
from blackwell_cts.plugin.turns import Turn
from blackwell_cts.report.verdict import cannot_meet
from blackwell_cts.report.waivers import Waiver, WaiverError, read_waivers

COMMAND_PLUGIN = "blackwell_cts.plugin.command"
_WORKER_INPUT = "blackwell_cts"


class Session:
    def __init__(self, config: pytest.Config) -> None:
        self.option = config.option
        self.is_command = config.pluginmanager.has_plugin(COMMAND_PLUGIN)
        self.is_suite = config.rootpath == paths.SUITE_ROOT  # as opposed to another project
        self._from_controller = getattr(config, "workerinput", {}).get(_WORKER_INPUT)
        self._opened: dict[str, Device] = {}
        self._opening: dict[str, Future[Device]] = {}
        self._turns: dict[str, Turn] = {}
        self.cleanup = ExitStack()
        self.waivers: list[Waiver] = []

    def read_waivers(self) -> None:
        """Only the controller reads the file, which may be a pipe."""
        if self._from_controller:
            self.waivers = [Waiver(**waiver) for waiver in self._from_controller["waivers"]]
            return
        try:
            self.waivers = read_waivers(self.option.waivers) if self.option.waivers else []
        except WaiverError as error:
            raise pytest.UsageError(f"--waivers {error}") from None

    @property
    def is_worker(self) -> bool:
        return self._from_controller is not None

    def inform_worker(self, workerinput: dict[str, Any], own_devices: list[str]) -> None:
        """Workers are told the devices, so that the driver is asked once."""
        workerinput[_WORKER_INPUT] = {
            "choice": asdict(self.choice),
            "own_devices": own_devices,
            "screen_seed": self.screen_seed,
            "shared": str(self.shared.folder),
            "waivers": [asdict(waiver) for waiver in self.waivers],
        }

    @cached_property
    def screen_seed(self) -> int:
        """The same in every process of the run, and so for all its GPUs."""
        given = self._from_controller["screen_seed"] if self._from_controller else self.option.screen_seed
        return new_seed() if given is None else int(given)

    @cached_property
    def choice(self) -> DeviceChoice:
        if not self._from_controller:
            if problem := self.shared.problem:
                return DeviceChoice(problem=problem)
            return choose(self.option.device, may_fall_back=not self.is_command)
        choice = self._from_controller["choice"]
        return DeviceChoice(**choice | {"devices": [DeviceInfo(**info) for info in choice["devices"]]})

    @property
    def own_devices(self) -> list[DeviceInfo]:
        """Those for which this process collects cases."""
        told = self._from_controller
        return [info for info in self.choice.devices if not told or info.name in told["own_devices"]]

    @property
    def choice_so_far(self) -> DeviceChoice:
        """Never asks the driver, which may be what the run was stopped for."""
        choice: DeviceChoice = vars(self).get("choice", DeviceChoice())
        return choice

    @cached_property
    def shared(self) -> SharedState:
        if self._from_controller:
            return SharedState(Path(self._from_controller["shared"]))
        with suppress(OSError):
            return SharedState.begin(self.cleanup.enter_context(run_folder.new()))
        return SharedState(Path(os.devnull))  # which holds nothing, and so has a problem

    @property
    def cannot_pass(self) -> bool:
        """Whether the run would fail whatever its cases did, for want of the right devices."""
        option, choice = self.option, self.choice
        return bool(choice.problem) or cannot_meet(option.require, option.expect_gpus, choice.devices)

    def sharing_work(self) -> AbstractContextManager[None]:
        return cache.sharing(self.shared.folder)

    def turn(self, info: DeviceInfo) -> Turn:
        if info.name not in self._turns:
            locks = (self.shared.lock_file(f"{info.name}.{name}") for name in ("turn", "waiting"))
            self._turns[info.name] = Turn(*map(self.cleanup.enter_context, locks))
        return self._turns[info.name]

    def start_opening(self, info: DeviceInfo) -> None:
        """Open a device in the background. `open` waits for it, and raises any error."""
        try:
            turn = self.turn(info)
        except UnusableEnvironment:  # which the first case meets again
            return
        opening: Future[Device] = Future()
        self._opening[info.name] = opening

        def open_it() -> None:
            try:
                opening.set_result(self._open_now(info, turn))
            except BaseException as error:
                opening.set_exception(error)

        def close_it(opened: Future[Device]) -> None:
            if not opened.exception():
                opened.result().close()

        threading.Thread(target=open_it, daemon=True).start()  # a driver that hangs must not keep the run from ending
        self.cleanup.callback(opening.add_done_callback, close_it)

    def open(self, info: DeviceInfo) -> Device:
        if info.name not in self._opened:
            opening, turn = self._opening.pop(info.name, None), self.turn(info)
            device = self.cleanup.enter_context(opening.result() if opening else self._open_now(info, turn))
            if device.info.uuid != info.uuid:
                raise UnusableEnvironment(f"{info.name} is no longer {info.uuid}: a GPU has left the driver's list")
            device.turn = turn
            if self.option.plant:
                defects.plant(device, defects.NAMED[self.option.plant])
            self._opened[info.name] = device
        return self._opened[info.name]

    def _open_now(self, info: DeviceInfo, turn: Turn) -> Device:
        with turn:
            return backends.open_device(info.name, jit=self.option.jit)

    def halt_if_broken(self, info: DeviceInfo) -> Halt | None:
        """After trouble, find out once whether the device still works, rather than once for each remaining case."""
        try:
            check_alive(self.open(info))
        except (DeviceLost, UnusableEnvironment) as error:
            self.shared.halt(info.name, Halt(isinstance(error, DeviceLost), str(error)))
        except KernelFault as fault:
            self.shared.halt(info.name, Halt(True, f"{info.name} ({info.uuid}) was lost: {fault}"))
        return self.shared.halted(info.name)


SESSION = pytest.StashKey[Session]()

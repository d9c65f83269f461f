"""What one pytest process holds for a run: its setup, and the devices, which it opens once each."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future

import msgspec
import pytest

from blackwell_cts import backends, defects, paths
from blackwell_cts.device import Device, DeviceInfo
from blackwell_cts.errors import DeviceLost, KernelFault, UnusableEnvironment
from blackwell_cts.plugin import undocumented
from blackwell_cts.processes import die_with
from blackwell_cts.run.device_choice import check_alive
from blackwell_cts.run.setup import Briefing, Setup
from blackwell_cts.run.shared_state import DeviceStopped
from blackwell_cts.run.tally import NO_DEVICE
from blackwell_cts.run.turns import Turn

RunSuite = Callable[[list[str], Sequence[object]], int]  # pytest as the command, with these arguments and plugins

COMMAND_PLUGIN = "blackwell_cts.node.command"
BRIEFING = "blackwell_cts"  # its key in a worker's input


class Session(Setup):
    def __init__(self, config: pytest.Config) -> None:
        briefing = next((each for each in config.invocation_params.plugins or () if isinstance(each, Briefing)), None)
        if told := undocumented.worker_input(config).get(BRIEFING):
            briefing = msgspec.convert(told, Briefing)
        super().__init__(config, config.pluginmanager.has_plugin(COMMAND_PLUGIN), briefing)
        if briefing and briefing.is_supervised:
            die_with(briefing.parent)
        self.is_suite = config.rootpath == paths.SUITE_ROOT  # as opposed to another project
        self._opened: dict[str, Device] = {}
        self._opening: dict[str, Future[Device]] = {}
        self._turns: dict[str, Turn] = {}

    @property
    def name(self) -> str:
        """A session goes by the name of its first device."""
        return next((info.name for info in self.choice_so_far.devices), NO_DEVICE)

    @property
    def gpus(self) -> list[DeviceInfo]:
        return [info for info in self.choice.devices if info.is_hardware]

    def turn(self, info: DeviceInfo) -> Turn:
        if info.name not in self._turns:
            locks = (self.shared.lock_file(f"{info.name}.{name}") for name in ("turn", "waiting"))
            self._turns[info.name] = Turn(*map(self.cleanup.enter_context, locks))
        return self._turns[info.name]

    def start_opening(self, gpu: DeviceInfo) -> None:
        """Opens a GPU in the background. `open` waits, and raises any error."""
        try:
            turn = self.turn(gpu)
        except UnusableEnvironment:  # which the first case meets again
            return
        opening: Future[Device] = Future()
        self._opening[gpu.name] = opening

        def open_it() -> None:
            try:
                self.wait_until_watched(gpu)
                opening.set_result(self._open_now(gpu, turn))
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

    def stop_if_broken(self, info: DeviceInfo) -> DeviceStopped | None:
        """After trouble, find out once whether the device still works, rather than once for each remaining case."""
        try:
            check_alive(self.open(info))
        except (DeviceLost, UnusableEnvironment) as error:
            self.shared.stop(info.name, DeviceStopped(isinstance(error, DeviceLost), str(error)))
        except KernelFault as fault:
            self.shared.stop(info.name, DeviceStopped(True, f"{info.name} ({info.uuid}) was lost: {fault}"))
        return self.shared.stopped(info.name)


SESSION = pytest.StashKey[Session]()

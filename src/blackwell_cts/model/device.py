"""The model as a `Device`."""

import inspect
import logging
import random
import time
import warnings
import weakref

import numpy as np

from blackwell_cts import tensor_map_rules
from blackwell_cts.arrays import Array
from blackwell_cts.device import Device, DeviceInfo, Kernel, Module, Primary
from blackwell_cts.device.signature import Launch
from blackwell_cts.model import instructions  # noqa: F401  (registers the decoders)
from blackwell_cts.model.checks.log import FindingLog
from blackwell_cts.model.decode.module import LoadedModule
from blackwell_cts.model.decode.observer import Observer
from blackwell_cts.model.machine.addresses import WINDOWS
from blackwell_cts.model.machine.arguments import Arguments
from blackwell_cts.model.machine.block import Sm
from blackwell_cts.model.machine.garbage import collecting_rarely
from blackwell_cts.model.machine.grid import Grid
from blackwell_cts.model.machine.memory import GlobalMemory, Memory
from blackwell_cts.model.tma import descriptor
from blackwell_cts.tensor_map import MapFields, TensorMap

SM_COUNT = 8
_TIMEOUT = 60.0  # seconds of the launching thread's CPU time, so that a busy machine fails no kernel
_LOG = logging.getLogger("blackwell_cts")


class ModelDevice(Device):
    _has_warned_of_lowering = False  # in this process

    def __init__(self, target: str, sm_count: int = SM_COUNT) -> None:
        if not isinstance(sm_count, int | np.integer) or sm_count < 1:
            raise ValueError(f"sm_count={sm_count!r} must be an integer of at least 1")
        super().__init__(DeviceInfo(f"model:{target}", target, False, "CPU model", sm_count), _TIMEOUT)
        self.shuffle: random.Random | None = None  # set it to interleave warps at random
        self.observer: Observer | None = None  # set it to see what is executed
        self._sms = [Sm(index) for index in range(sm_count)]
        self._memory = GlobalMemory()
        self._to_release: list[Memory] = []  # buffers, and the variables of modules that are gone
        self._modules: weakref.WeakKeyDictionary[Module, LoadedModule] = weakref.WeakKeyDictionary()

    def close(self) -> None:
        self.release()
        self._modules.clear()

    def _allocate(self, size: int, unmapped_after: bool) -> int:
        self._to_release.append(buffer := self._memory.allocate(size))
        return buffer.start

    def _release(self) -> None:
        while self._to_release:
            self._memory.free(self._to_release.pop())

    def _bytes(self, address: int, size: int) -> Array:
        memory = self._memory.nearest(address)
        assert memory
        return memory.data[address - memory.start :][:size]

    def _read(self, address: int, size: int) -> Array:
        return self._bytes(address, size).copy()

    def _write(self, address: int, data: Array) -> None:
        self._bytes(address, data.size)[:] = data

    def _encode(self, fields: MapFields) -> bytes | None:
        return None if tensor_map_rules.violations(fields, self.target) else descriptor.encode(fields)

    def _replace_address(self, tensor_map: TensorMap, address: int) -> bytes | None:
        if tensor_map_rules.address_violations(address):
            return None
        return descriptor.replace(bytes(tensor_map), "global_address", 0, address)

    def _loaded(self, module: Module) -> LoadedModule:
        if module not in self._modules:
            loaded = self._modules[module] = LoadedModule(module, self._memory)
            weakref.finalize(module, self._to_release.extend, loaded.globals)
        return self._modules[module]

    def _set_variable(self, module: Module, name: str, data: bytes) -> None:
        with collecting_rarely():
            self._loaded(module).set_variable(name, data)

    def _launch(self, kernel: Kernel, launch: Launch, primary: Primary | None = None) -> float:
        findings = FindingLog(self.strict, self.allow, kernel.language)
        with collecting_rarely():
            self._loaded(kernel.module).program(kernel.signature.name, self.observer)  # decoding is not timed
            started, deadline = time.monotonic(), time.thread_time() + launch.timeout
            for _ in range(launch.repeat):
                before = self._run(primary.kernel, primary.launch, findings, deadline) if primary else None
                if not findings.fault():
                    self._run(kernel, launch, findings, deadline, before)
                if findings.fault():
                    break
            seconds = (time.monotonic() - started) / launch.repeat
        self._announce(kernel, findings)
        return seconds

    def _run(
        self, kernel: Kernel, launch: Launch, findings: FindingLog, deadline: float, primary: Grid | None = None
    ) -> Grid:
        module = self._loaded(kernel.module)
        program = module.program(kernel.signature.name, self.observer)
        parameters = Memory.new("param", WINDOWS["param"], program.parameter_size)
        for offset, argument in zip(program.parameter_offsets, launch.arguments, strict=True):
            parameters.data[offset : offset + len(argument)] = np.frombuffer(argument, np.uint8)
        for sm in self._sms:
            sm.reset()
        arguments = Arguments(launch.arguments, lambda: kernel.argument_names or program.parameter_names())
        grid = Grid(
            program, launch, self._sms, self._memory, module.constants, parameters, arguments, findings, self.shuffle
        )
        if self.observer:
            grid.notice = self.observer.notice
        if primary:
            grid.follow(primary)
        grid.run(deadline)
        return grid

    def _announce(self, kernel: Kernel, findings: FindingLog) -> None:
        self.allowed += findings.allowed
        for item, count in findings.allowed.items():
            _LOG.warning("%s: allowed %s, %d times", kernel.signature.name, item, count)
        if fault := findings.fault():
            raise fault
        issued = findings.warnings()
        if not ModelDevice._has_warned_of_lowering and (warning := findings.warning_of_lowering()):
            ModelDevice._has_warned_of_lowering = True
            issued.append(warning)
        for warning in issued:
            warnings.warn(warning, stacklevel=_level_of_caller())


def _level_of_caller() -> int:
    """The `stacklevel` of the first frame outside this package and Triton, as seen from this function's caller."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").startswith(("blackwell_cts.", "triton.")):
        frame, level = frame.f_back, level + 1
    return level

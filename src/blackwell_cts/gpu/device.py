"""`gpu:N`: the parent's half of the device, and what it does when the child fails."""

import functools
import itertools
import math
import weakref
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.device import Device, Kernel, Module, Primary, compiler
from blackwell_cts.device.cache import Binary
from blackwell_cts.device.signature import Dim3, Launch
from blackwell_cts.errors import DeviceLost, KernelFault, UnusableEnvironment
from blackwell_cts.gpu import advice, arena, discovery, process
from blackwell_cts.gpu.arena import Arena, Placement
from blackwell_cts.gpu.messages import Call, DriverError, Gpu, Overrun
from blackwell_cts.gpu.process import Killed, NoAnswer, Process
from blackwell_cts.tensor_map import MapFields, TensorMap

LAUNCH_SECONDS = 30.0  # longer than a bounded mbarrier wait, which says more when it gives up
CALL_SECONDS = 60.0  # for a copy, an allocation or an encode
_MOST_QUEUED_BYTES = 1 << 20
_MOST_COPIED_BYTES = 64 << 20  # in one call, so that one deadline suits every copy

_FAULT_KINDS = {
    "CUDA_ERROR_ILLEGAL_ADDRESS": "illegal-address",
    "CUDA_ERROR_INVALID_ADDRESS_SPACE": "illegal-address",
    "CUDA_ERROR_ILLEGAL_INSTRUCTION": "illegal-instruction",
    "CUDA_ERROR_MISALIGNED_ADDRESS": "misaligned-address",
    "CUDA_ERROR_LAUNCH_FAILED": "trap",
    "CUDA_ERROR_ASSERT": "trap",
    "CUDA_ERROR_LAUNCH_TIMEOUT": "timeout",
    "CUDA_ERROR_TENSOR_MEMORY_LEAK": "tmem-leak",
    "CUDA_ERROR_ECC_UNCORRECTABLE": "ecc",
}


def _is_ecc(error: DriverError) -> bool:
    return _FAULT_KINDS.get(error.name) == "ecc"


class _Context:
    """The state that belongs to one child process, and is lost with it."""

    def __init__(self, child: Process, memory: Arena) -> None:
        self.child = child
        self.memory = memory
        self.queue: deque[Call] = deque()  # calls without a result, which go with the next request
        self.queued_bytes = 0
        self.modules: weakref.WeakKeyDictionary[Module, int] = weakref.WeakKeyDictionary()
        self.module_numbers = itertools.count()


class GpuDevice(Device):
    """A visible GPU. After a fault or `close()` its buffers are gone, and the next use starts a new process."""

    keeps_time = True

    def __init__(self, ordinal: int, jit: bool = False) -> None:
        self.jit = jit
        self._running: _Context | None = None
        self._last_fault: str | None = None  # the kind of the last fault, until a trivial kernel has run again
        self._lost: str | None = None
        self._clusters_that_fit: dict[Dim3, int] = {}
        child = Process()
        try:
            gpus = discovery.visible_gpus(child)
            if not 0 <= ordinal < len(gpus):
                raise advice.no_such_gpu(f"gpu:{ordinal}", len(gpus))
            self._gpu = gpus[ordinal]
            super().__init__(discovery.describe(ordinal, self._gpu), LAUNCH_SECONDS)
            self._running = self._open(child, gpus)
        except BaseException:
            child.end()
            raise

    @property
    def assembler_version(self) -> str:
        return self._gpu.cuda if self.jit else super().assembler_version

    def close(self) -> None:
        if self._running:
            running, self._running = self._running, None
            self.generation += 1
            running.child.end()

    # The child's life

    @property
    def _context(self) -> _Context:
        if self._lost:
            raise DeviceLost(self._lost)
        if self._running is None:
            child = Process()
            try:
                self._running = self._reopen(child)
            except BaseException:
                child.end()
                raise
        return self._running

    def _reopen(self, child: Process) -> _Context:
        try:
            gpus = discovery.visible_gpus(child)
        except Killed:
            raise
        except UnusableEnvironment as error:
            raise self._lose(f"the driver no longer starts: {error}") from None
        return self._open(child, gpus)

    def _open(self, child: Process, gpus: list[Gpu]) -> _Context:
        """Create a context and run a trivial kernel in it."""
        # The ordinals of the other GPUs shift when one is lost.
        ordinal = next((index for index, gpu in enumerate(gpus) if gpu.uuid == self._gpu.uuid), None)
        if ordinal is None:
            raise self._lose("the driver no longer lists it")
        guards = self._image(compiler.compile_cuda(Path(__file__).with_name("guards.cu"), self.target))
        try:
            with self.turn:
                first_chunk = child.request([("open", (ordinal, guards, arena.CHUNK))], process.START_SECONDS)
        except DriverError as error:
            self._blame_the_host(error, "a context")
            if error.function == "cuDevicePrimaryCtxRetain" and not self._last_fault and not _is_ecc(error):
                raise advice.no_context(self.info.name, self._gpu, error) from None
            raise self._lose(f"a trivial kernel failed: {error}") from None
        except (NoAnswer, KernelFault) as error:
            raise self._lose(f"a trivial kernel failed: {error}") from None
        self._last_fault = None
        this = weakref.proxy(self)  # without a cycle, a device that is dropped ends its child at once
        return _Context(child, Arena(first_chunk, lambda size: this._new_memory("allocate", size)))

    def _blame_the_host(self, error: DriverError, wanted: str) -> None:
        """Raises UnusableEnvironment if the error says nothing against the GPU."""
        if error.name == "CUDA_ERROR_OUT_OF_MEMORY":
            raise advice.out_of_memory(self.info.name, self._gpu, wanted) from None
        if refusal := advice.cannot_compile(self._gpu, error):
            raise refusal from None

    def _lose(self, why: str) -> DeviceLost:
        after = f" after a fault ({self._last_fault})" if self._last_fault else ""
        self._lost = f"{self.info.name} ({self.info.uuid}) was lost{after}: {why}"
        return DeviceLost(self._lost)

    def _ended_by(self, fault: KernelFault) -> KernelFault:
        """End the child, whose context no longer works after a fault. Returns the fault, for the caller to raise."""
        self.close()
        self.ecc_faults += fault.kind == "ecc"
        self._last_fault = fault.kind
        return fault

    def _call(self, what: str, method: str, *arguments: object, seconds: float | None = None) -> Any:
        """Send the queued calls and then this one. `what` names it in messages."""
        context = self._context
        calls = [context.queue.popleft() for _ in range(len(context.queue))]
        context.queued_bytes = 0
        return self._request(what, [*calls, (method, arguments)], seconds or CALL_SECONDS)

    def _request(self, what: str, calls: list[Call], seconds: float) -> Any:
        context = self._context
        try:
            with self.turn:
                return context.child.request(calls, seconds)
        except NoAnswer as error:
            raise self._ended_by(KernelFault("timeout" if error.timed_out else "crash", f"{what} {error}")) from None
        except KernelFault as fault:
            raise self._ended_by(fault.restated(fault.kind, f"{what} {fault.message}")) from None
        except DriverError as error:
            self._blame_the_host(error, what)
            if error.function.startswith("cuTensorMap") and error.name not in _FAULT_KINDS:
                raise  # the encoders run on the host, and leave the context as it was
            kind = _FAULT_KINDS.get(error.name, "driver-error")
            raise self._ended_by(KernelFault(kind, f"{what} failed: {error}")) from None
        finally:
            if context.child.ended:
                self.close()

    # Memory

    def _allocate(self, size: int, unmapped_after: bool) -> int:
        context = self._context
        if unmapped_after:
            end = self._new_memory("allocate_before_hole", arena.GUARD + size)
            placement = context.memory.add(Placement(end - size, size, guard_after=0))
        else:
            placement = context.memory.place(size)
        return self._guarded(placement)

    def free_memory(self) -> tuple[int, bool]:
        free, is_integrated = self._call("asking how much memory is free", "free_memory")
        return free, is_integrated

    def _allocate_pinned(self, size: int) -> int:
        allocate = functools.partial(self._new_memory, "allocate_pinned")
        return self._guarded(self._context.memory.place_apart(size, allocate))

    def _guarded(self, placement: Placement) -> int:
        self._context.queue.append(("guard", (placement.guards,)))
        return placement.address

    def _new_memory(self, method: str, size: int) -> int:
        # A size that the driver cannot even express is refused like any other that is too large.
        return int(self._call(f"an allocation of {size:,} bytes", method, min(size, 1 << 46)))

    def _release(self) -> None:
        if (context := self._running) and context.memory.placements:
            large = context.memory.grown
            context.memory.clear()
            context.queue.append(("release", ()))
            if large:  # other processes may be waiting for the room
                self._call("freeing memory", "flush")

    def _read(self, address: int, size: int) -> Array:
        data = np.empty(size, np.uint8)
        for start in range(0, size, _MOST_COPIED_BYTES):
            part = data[start : start + _MOST_COPIED_BYTES]
            part[:] = np.frombuffer(self._call("a copy from the GPU", "read", address + start, part.size), np.uint8)
        return data

    def _write(self, address: int, data: Array) -> None:
        context = self._context
        for start in range(0, data.size, _MOST_COPIED_BYTES):
            part = data[start : start + _MOST_COPIED_BYTES].tobytes()
            context.queue.append(("write", (address + start, part)))
            context.queued_bytes += len(part)
            if context.queued_bytes > _MOST_QUEUED_BYTES:
                self._call("a copy to the GPU", "flush")

    # Tensor maps

    def _encode(self, fields: MapFields) -> bytes | None:
        return self._encode_at(fields, range(int(fields.address), int(fields.address) + 1))

    def _encode_at(self, fields: MapFields, addresses: range) -> bytes | None:
        return self._ask_encoder("encode", fields, addresses)

    def _replace_address(self, tensor_map: TensorMap, address: int) -> bytes | None:
        return self._ask_encoder("replace_address", bytes(tensor_map), address)

    def _ask_encoder(self, method: str, *arguments: object) -> bytes | None:
        """Call an encoder without sending the queued writes. It reads no memory, so they can wait for the launch."""
        encoded: bytes | None = self._request("encoding a tensor map", [(method, arguments)], CALL_SECONDS)
        return encoded

    # Code

    def _image(self, binary: Binary) -> bytes:
        return binary.ptx.encode() + b"\0" if self.jit else binary.cubin

    def _loaded(self, module: Module) -> int:
        """The number by which this child knows a module."""
        context = self._context
        if module not in context.modules:
            number = next(context.module_numbers)
            self._call("loading a module", "load", number, self._image(module.binary))
            context.modules[module] = number
            weakref.finalize(module, context.queue.append, ("unload", (number,)))
        return context.modules[module]

    def _set_variable(self, module: Module, name: str, data: bytes) -> None:
        self._call(f"writing {name}", "set_variable", self._loaded(module), name, data)

    def _launch(self, kernel: Kernel, launch: Launch, primary: Primary | None = None) -> float:
        in_order = [(primary.kernel, primary.launch), (kernel, launch)] if primary else [(kernel, launch)]
        launches = [(self._loaded(each.module), each.signature.name, its) for each, its in in_order]
        name = " or ".join(name for _, name, _ in launches)
        result = self._call(name, "launch", launches, seconds=launch.timeout)
        if isinstance(result, Overrun):
            where = self._context.memory.explain(result.address)
            raise self._ended_by(KernelFault("illegal-address", f"{name} wrote outside its buffers, at {where}"))
        return float(result)

    def _queue(self, kernel: Kernel, launch: Launch) -> None:
        number = self._loaded(kernel.module)
        self._context.queue.append(("queue", (number, kernel.signature.name, launch)))

    def _resident_clusters(self, kernel: Kernel, block: Dim3, cluster: Dim3, shared: int) -> int:
        """How many clusters fit on the GPU at once. A cluster stays within one GPC, so some SMs may be left over."""
        if math.prod(cluster) == 1:
            return self.info.sm_count
        if cluster not in self._clusters_that_fit:
            asked = self._loaded(kernel.module), kernel.signature.name, block, cluster, shared
            self._clusters_that_fit[cluster] = self._call("counting clusters", "resident_clusters", *asked)
        return self._clusters_that_fit[cluster]

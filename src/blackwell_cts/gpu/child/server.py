"""The calls that the parent can make. All work goes through the default stream, so it runs in order."""

import ctypes
import math
from typing import Any

from cuda.bindings import driver as cu

from blackwell_cts.device.signature import PORTABLE_CLUSTER_BLOCKS, Dim3, Launch
from blackwell_cts.errors import ClusterTooLarge, CompileError, KernelFault, LaunchError
from blackwell_cts.gpu.child import driver, encoders, memory
from blackwell_cts.gpu.child.driver import call
from blackwell_cts.gpu.child.launcher import Launcher
from blackwell_cts.gpu.messages import DriverError, Overrun
from blackwell_cts.sm_ids import named

_REFUSED_LAUNCHES = {
    "CUDA_ERROR_INVALID_VALUE": "check that its static and dynamic shared memory fit together",
    "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES": "it needs too many registers for a block of this size",
}


class _StuckWait(ctypes.Structure):
    """The record of an mbarrier wait that timed out, laid out as in mbarrier.cuh."""

    _fields_ = (("wait", ctypes.c_uint32 * 8), ("is_stuck", ctypes.c_uint8 * 1024))


class Server:
    visible_gpus = staticmethod(driver.visible_gpus)
    encode = staticmethod(encoders.encode)
    replace_address = staticmethod(encoders.replace_address)

    def open(self, ordinal: int, guards_image: bytes, first_chunk_size: int) -> int:
        """Create the context, see that it runs a kernel, and return the address of memory that is never freed."""
        call("cuCtxSetCurrent", call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", ordinal)))
        self._modules: dict[int, Any] = {}
        self._sources: list[bytes] = []  # of the copies queued since the last wait, which the driver may yet read
        self._allocations = memory.Allocations(ordinal)
        self._guards = memory.Guards(call("cuModuleGetFunction", _load_module(guards_image), b"check_guards"))
        self._stuck_wait = _StuckWait.from_address(memory.host_memory(ctypes.sizeof(_StuckWait)))
        self._start, self._stop = call("cuEventCreate", 0), call("cuEventCreate", 0)
        first_chunk = int(call("cuMemAlloc", first_chunk_size))
        self._run_trivial_kernel(first_chunk)
        return first_chunk

    def _run_trivial_kernel(self, scratch: int) -> None:
        self.guard([(scratch, scratch + 64)])
        self.write(scratch + 5, b"\0")
        self._guards.queue_check()
        self.flush()
        if self._guards.first_damaged() != scratch + 5:
            raise KernelFault("wrong-result", "the guard check missed a byte that was changed on purpose")
        self._guards.clear()

    def flush(self) -> None:
        call("cuCtxSynchronize")
        self._sources.clear()

    # NVML, in a child that has no context

    def free_memory_by_uuid(self) -> dict[str, int]:
        from blackwell_cts.gpu.child import nvml  # only now, since it is slow to import

        return nvml.free_memory_by_uuid()

    def start_monitor(self, uuid: str) -> None:
        from blackwell_cts.gpu.child.nvml import Monitor  # only now, since it is slow to import

        self._monitor = Monitor(uuid)

    def ask_monitor(self, question: str, *arguments: object) -> Any:
        return getattr(self._monitor, question)(*arguments)

    # Memory

    def allocate(self, size: int) -> int:
        return self._allocations.allocate(size)

    def free_memory(self) -> tuple[int, bool]:
        integrated = cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_INTEGRATED
        return int(call("cuMemGetInfo")[0]), bool(call("cuDeviceGetAttribute", integrated, call("cuCtxGetDevice")))

    def allocate_pinned(self, size: int) -> int:
        return self._allocations.allocate_pinned(size)

    def allocate_before_hole(self, size: int) -> int:
        return self._allocations.allocate_before_hole(size)

    def guard(self, runs: list[tuple[int, int]]) -> None:
        self._guards.add(runs)

    def release(self) -> None:
        self._guards.clear()
        self._allocations.free()

    def read(self, address: int, size: int) -> bytes | bytearray:
        """Read a buffer. The CPU itself reads and writes pinned memory, as a real program would."""
        if not self._allocations.is_pinned(address):
            data = memory.read(address, size)  # which waits too
            self._sources.clear()
            return data
        self.flush()
        return ctypes.string_at(address, size)

    def write(self, address: int, data: bytes) -> None:
        if self._allocations.is_pinned(address):
            self.flush()
            ctypes.memmove(address, data, len(data))
        else:
            self._sources.append(data)
            call("cuMemcpyHtoDAsync", address, data, len(data), 0)

    # Code

    def load(self, number: int, image: bytes) -> None:
        self._modules[number] = module = _load_module(image)
        # compute-sanitizer counts a look-up that fails as an error.
        if b"stuck_wait_record" in image and (record := _variable(module, "stuck_wait_record")):
            self.write(record[0], ctypes.addressof(self._stuck_wait).to_bytes(8, "little"))

    def unload(self, number: int) -> None:
        call("cuModuleUnload", self._modules.pop(number))

    def set_variable(self, number: int, name: str, data: bytes) -> None:
        if not (variable := _variable(self._modules[number], name)):
            raise LaunchError(f"the module has no variable named {name}")
        address, size = variable
        if len(data) > size:
            raise LaunchError(f"{name} has {size} bytes, too few for {len(data)}")
        self.write(address, data)

    def launch(self, launches: list[tuple[int, str, Launch]]) -> float | Overrun:
        """The mean seconds of one launch, or of a primary and its dependent, unless it wrote outside its buffers."""
        repeat, launchers = launches[-1][2].repeat, {}
        try:
            # The two may be one kernel, which keeps the limit on shared memory that is set last.
            for current in sorted(launches, key=lambda each: each[2].shared):
                launchers[current[2].is_dependent] = self._launcher(*current)
            call("cuEventRecord", self._start, 0)
            for _ in range(repeat):
                for current in launches:
                    launchers[current[2].is_dependent].queue()
            call("cuEventRecord", self._stop, 0)
            self._guards.queue_check()
            self.flush()
        except DriverError as error:
            raise self._explained(error, *current[1:]) from None
        if (address := self._guards.first_damaged()) is not None:
            return Overrun(address)
        return float(call("cuEventElapsedTime", self._start, self._stop)) / 1000 / repeat

    def queue(self, number: int, name: str, launch: Launch) -> None:
        self._launcher(number, name, launch).queue()

    def resident_clusters(self, number: int, name: str, block: Dim3, cluster: Dim3, shared: int) -> int:
        launch = Launch((), cluster, block, cluster, shared, repeat=1, timeout=0)
        try:
            return self._launcher(number, name, launch).resident_clusters()
        except DriverError as error:
            raise self._explained(error, name, launch) from None

    def _launcher(self, number: int, name: str, launch: Launch) -> Launcher:
        function = call("cuModuleGetFunction", self._modules[number], name.encode())
        most_shared = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call("cuFuncSetAttribute", function, most_shared, launch.shared)
        shape = launch.grid, launch.block, launch.cluster, launch.shared
        launcher = Launcher(function, launch.arguments, *shape, launch.is_dependent)
        blocks = math.prod(launch.cluster)
        if blocks > PORTABLE_CLUSTER_BLOCKS and not launcher.allow_cluster_of(blocks):
            raise _too_large(f"{name} was not launched with cluster={launch.cluster}")
        return launcher

    def _explained(self, error: DriverError, name: str, launch: Launch) -> Exception:
        line, barrier, parity, thread, *block, _ = self._stuck_wait.wait
        if line:
            sms = [sm for sm, is_stuck in enumerate(self._stuck_wait.is_stuck) if is_stuck]
            return KernelFault(
                "deadlock",
                f"gave up the wait at line {line}: thread {thread} of block {tuple(block)} waited for parity "
                f"{parity} of the mbarrier at shared address {barrier:#x}; stuck on {named(sms)}; {error}",
                sms,
            ).in_copies(filter(None, self._stuck_wait.is_stuck))
        shape = f"block={launch.block}, cluster={launch.cluster}, shared={launch.shared}"
        refusal = f"{name} was not launched with {shape}: {error}"
        if error.name == "CUDA_ERROR_INVALID_CLUSTER_SIZE":  # the parent has already refused an illegal cluster
            return _too_large(refusal)
        if error.name in _REFUSED_LAUNCHES:
            return LaunchError(f"{refusal}; {_REFUSED_LAUNCHES[error.name]}")
        return error


def _too_large(refusal: str) -> ClusterTooLarge:
    return ClusterTooLarge(f"{refusal}; this GPU or MIG instance cannot hold such a cluster")


def _load_module(image: bytes) -> Any:
    """Load `image`, which is a cubin, or PTX for the driver to compile."""
    log = bytearray(8192)
    options = [cu.CUjit_option.CU_JIT_ERROR_LOG_BUFFER, cu.CUjit_option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    try:
        return call("cuModuleLoadDataEx", image, len(options), options, [log, len(log)])
    except DriverError as error:
        if error.name != "CUDA_ERROR_INVALID_PTX":
            raise
        said = log.partition(b"\0")[0].decode(errors="replace")
        raise CompileError(f"the driver's compiler refused PTX that NVRTC's ptxas accepted:\n{said}") from None


def _variable(module: Any, name: str) -> tuple[int, int] | None:
    """The address and size of a module's global variable, or None if it has none of that name."""
    try:
        address, size = call("cuModuleGetGlobal", module, name.encode())
    except DriverError as error:
        if error.name != "CUDA_ERROR_NOT_FOUND":
            raise
        return None
    return int(address), size

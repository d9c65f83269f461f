"""A device as Triton's active driver. Triton binds the arguments and compiles as it does for a GPU, then calls this."""

import importlib
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal, NoReturn
from unittest.mock import patch

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import make_backend
from triton.runtime.cache import get_cache_manager

from blackwell_cts.device import Buffer, Device, Kernel, Module
from blackwell_cts.device.cache import Binary
from blackwell_cts.device.interface import Argument
from blackwell_cts.device.registers import assembled_registers
from blackwell_cts.device.signature import Signature
from blackwell_cts.errors import LaunchError, UnusableEnvironment
from blackwell_cts.triton import binding, descriptors
from blackwell_cts.triton.autotune import without_tuning
from blackwell_cts.triton.memory import BufferPool, on_device
from blackwell_cts.triton.parameters import parameters_of

_WARP = 32
_MOST_THREADS = 1024
_REGISTERS = 64 << 10  # of an SM
_CACHED_NAME_LENGTH = 150  # Triton cuts a kernel's name to this, to name its files


class Driver:
    """Stands in for `triton.runtime.driver.active`, and for its `utils`."""

    def __init__(self, device: Device, timeout: float | None = None) -> None:
        self.device = device
        self.utils = self
        self.launcher_cls = _Launcher
        self.seconds = 0.0  # that the last launch took
        self._timeout = timeout
        self._capability = int(device.target.removeprefix("sm_").removesuffix("a"))
        self._kernels: dict[str, Kernel] = {}  # by Triton's hash
        self._pool = BufferPool(device)
        self._keeps_results = True

    @contextmanager
    def installed(self, autotune: int | Literal["all"]) -> Iterator[None]:
        """Make this Triton's driver for a while. Every patch to Triton is listed here, and is undone afterwards."""
        if triton.knobs.runtime.interpret:
            raise UnusableEnvironment(f"unset TRITON_INTERPRET: with it, no kernel would reach {self.device.info.name}")
        tuner = triton.runtime.Autotuner
        replacements = [
            (triton.runtime.driver, "_active", self),  # `set_active` cannot be undone where there is no GPU
            (importlib.import_module("triton.runtime.jit"), "native_specialize_impl", binding.specialize),
            (tuner, "run", without_tuning(tuner.run, autotune, lambda: patch.object(self, "_keeps_results", False))),
            *descriptors.methods_that_take_arrays(),
        ]
        with ExitStack() as stack:
            for owner, name, replacement in replacements:
                stack.enter_context(patch.object(owner, name, replacement))
            yield

    def option_names(self) -> set[str]:
        return set(vars(make_backend(self.get_current_target()).parse_options({})))

    def launch(self, source: Any, metadata: Any, cubin: bytes, programs: Sequence[int], values: Sequence[Any]) -> None:
        x, y, z = programs
        grid = (x * metadata.num_ctas, y, z)
        if 0 in grid:
            return
        types, maps = source.signature, iter(metadata.tensordesc_meta or ())
        parameters = list(parameters_of(types.keys(), types.values(), values, maps))
        language: Literal["gluon", "triton"] = "gluon" if source.fn.is_gluon() else "triton"
        kernel = self._kernel(source, metadata, cubin).written_in(language, [each.name for each in parameters])
        tensors = {each.name: each.tensor for each in parameters if each.tensor is not None}
        for tensor in tensors.values():
            if isinstance(tensor, Buffer):
                kernel.check_buffer(tensor)

        self._pool.start_launch()
        with on_device(tensors, self._pool, self._keeps_results) as addresses:
            declared = zip(parameters, kernel.signature.parameters, strict=False)  # the two scratch pointers follow
            self.seconds = kernel.launch(
                *(parameter.packed(slot.size, self.device, addresses) for parameter, slot in declared),
                self._scratch(metadata.global_scratch_size * math.prod(grid)),
                self._scratch(metadata.profile_scratch_size * math.prod(grid)),
                grid=grid,
                block=_WARP * metadata.num_warps,
                cluster=metadata.num_ctas,
                shared=metadata.shared,
                timeout=self._timeout,
            )

    def _kernel(self, source: Any, metadata: Any, cubin: bytes) -> Kernel:
        """Load a compiled kernel. Triton gives a driver only the cubin, so the PTX comes from Triton's cache."""
        if metadata.hash not in self._kernels:
            path = get_cache_manager(metadata.hash).get_file(f"{source.name[:_CACHED_NAME_LENGTH]}.ptx")
            if not path:
                raise LaunchError(f"Triton's cache has no PTX for {metadata.name}: is TRITON_STORE_BINARY_ONLY set?")
            module = Module(self.device, Binary(Path(path).read_text(), cubin, ""))
            self._kernels[metadata.hash] = module.kernel(metadata.name)
        return self._kernels[metadata.hash]

    def _scratch(self, size: int) -> Argument:
        """Zeroed scratch memory. The allocator of `triton.set_allocator` would ask PyTorch for GPU memory."""
        if not size:
            return np.uint64(0)
        buffer = self._pool.take(size)
        buffer.write(np.zeros(size, np.uint8))
        return buffer

    # What Triton asks of a driver

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self._capability, _WARP)

    def get_current_device(self) -> int:
        """A number that differs by target, because Triton caches kernels under it. It is no GPU's ordinal."""
        return self._capability

    def get_device_capability(self, _: object = None) -> tuple[int, int]:
        return divmod(self._capability, 10)

    def get_current_stream(self, _: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        return importlib.import_module("torch").device("cpu")

    def get_benchmarker(self) -> NoReturn:
        raise NotImplementedError("Triton's benchmarks cannot run within triton_on")

    get_device_interface = get_benchmarker

    # What Triton asks of a driver's `utils`

    def get_device_properties(self, _: object = None) -> dict[str, int]:
        return {
            "max_shared_mem": self.device.max_shared,
            "max_num_regs": _REGISTERS,
            "multiprocessor_count": self.device.info.sm_count,
            "warpSize": _WARP,
        }

    def load_binary(self, name: str, cubin: bytes, *_: object) -> tuple[None, bytes, int | None, int, int]:
        """The module, the function, its registers, its spills and its most threads.

        With no module, Triton has nothing to unload once this driver has gone. The function comes back in a launch.
        """
        registers = assembled_registers(Binary("", cubin, ""), Signature(name, (), None, None, None))
        return None, cubin, registers, 0, _MOST_THREADS

    fill_tma_descriptor_tiled = staticmethod(descriptors.tiled_fields)
    fill_tma_descriptor_im2col = staticmethod(descriptors.im2col_fields)
    fill_tma_descriptor = fill_tma_descriptor_tiled  # as Triton 3.6 names it


class _Launcher:
    """Passes a launch to the active driver. Triton keeps one with each compiled kernel, so it may outlive a driver."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self._source = source
        self._metadata = metadata

    def __call__(self, x: int, y: int, z: int, _stream: int, cubin: bytes, _packed: object, *rest: Any) -> None:
        for_hooks, enter_hook, exit_hook, *values = rest
        if enter_hook:
            enter_hook(for_hooks)
        triton.runtime.driver.active.launch(self._source, self._metadata, cubin, (x, y, z), values)
        if exit_hook:
            exit_hook(for_hooks)

"""The interface that a GPU and the model share. A backend supplies the abstract methods at the end of `Device`."""

import functools
import math
import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from blackwell_cts import arch, tensor_map_rules
from blackwell_cts.arrays import Array, DType
from blackwell_cts.device import compiler, names
from blackwell_cts.device.cache import Binary
from blackwell_cts.device.signature import Dim3, Extent, Language, Launch, Signature, read_signatures
from blackwell_cts.device.sources import names_in_suite
from blackwell_cts.errors import LaunchError, TensorMapError
from blackwell_cts.paths import KERNELS
from blackwell_cts.tensor_map import Im2col, Im2colWide, MapFields, TensorMap, Tiled, element_type, joined

POISON = 0xCD  # every byte of an output that no kernel has written


@dataclass(frozen=True)
class DeviceInfo:
    name: str  # as `--device` spells it: "gpu:0", "model:sm_100a"
    target: str
    is_hardware: bool
    product: str
    sm_count: int
    uuid: str = ""
    driver: str = ""
    is_exclusive: bool = False  # its compute mode allows one process at a time
    free_memory: int | None = field(default=None, compare=False)  # bytes at the start of the run; not in reports


@dataclass(frozen=True)
class Buffer:
    """A C-contiguous array in global memory. It lives until the device's `release()`."""

    device: "Device"
    address: int
    shape: tuple[int, ...]
    dtype: DType
    generation: int
    is_pinned: bool = False  # the buffer is in page-locked host memory

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def data_ptr(self) -> int:
        """Triton calls this and `stride`, as it does on a PyTorch tensor."""
        return self.address

    def stride(self) -> tuple[int, ...]:
        return tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    def numpy(self) -> Array:
        return self.read(0, self.nbytes).view(self.dtype).reshape(self.shape)

    def read(self, offset: int, size: int) -> Array:
        """A copy of `size` bytes, from `offset` bytes in."""
        self._check_range(offset, size)
        return self.device._read(self.address + offset, size)

    def write(self, host: ArrayLike, offset: int = 0) -> None:
        """Copy an array's bytes to `offset` bytes in."""
        data = np.ascontiguousarray(host).reshape(-1).view(np.uint8)
        self._check_range(offset, data.size)
        self.device._write(self.address + offset, data)

    def _check_range(self, offset: int, size: int) -> None:
        if self.generation != self.device.generation:
            raise ValueError("this buffer has been released: buffers last for one test, or until a kernel faults")
        if not 0 <= offset <= offset + size <= self.nbytes:
            raise ValueError(f"bytes {offset} to {offset + size} are not all within this buffer of {self.nbytes}")


class Module:
    """Code compiled for one device's target."""

    def __init__(
        self,
        device: "Device",
        binary: Binary,
        source: str | None = None,
        instantiate: Callable[[str], Binary] | None = None,
        files: frozenset[str] = frozenset(),
    ) -> None:
        self.device = device
        self.binary = binary
        self.source = source  # the CUDA source, if it was given as text; messages quote it
        self.instantiate = instantiate  # compiles the source again with a template's instance; None for PTX text
        self.files = files  # the suite's files that the module was made from, relative to the suite's root
        self.signatures = read_signatures(binary.ptx)
        self._instances: dict[str, Kernel] = {}

    @property
    def ptx(self) -> str:
        return self.binary.ptx

    def kernel(self, name: str) -> "Kernel":
        """A kernel by its symbol or its C++ name. A template's instance that the source lacks gets its own module."""
        symbols = [name] if name in self.signatures else names.symbols_named(name, self.signatures)
        if not symbols and "<" in name and self.instantiate:
            if name not in self._instances:
                self._instances[name] = self._instance(self.instantiate(name))
            return self._instances[name]
        if not (symbols := symbols or names.instances_of(name, self.signatures)):
            found = ", ".join(map(names.cpp_name, self.signatures)) or "none"
            raise LaunchError(f"no kernel is named {name}; the kernels are: {found}")
        if len(symbols) > 1:
            choices = ", ".join(f"{names.cpp_name(symbol)} ({symbol})" for symbol in symbols)
            raise LaunchError(f"several kernels are named {name}: choose one of {choices}")
        return Kernel(self, self.signatures[symbols[0]])

    def _instance(self, binary: Binary) -> "Kernel":
        symbol = binary.ptx.rpartition(compiler.INSTANCE_NOTE)[2].strip()
        if symbol in self.signatures:
            return self.kernel(symbol)
        return Module(self.device, binary, self.source, self.instantiate, self.files).kernel(symbol)

    def set_variable(self, name: str, value: TensorMap | bytes | np.generic | Array) -> None:
        """Write the start of a `__constant__` or `__device__` variable."""
        if not isinstance(value, TensorMap | bytes | bytearray | memoryview | np.generic | np.ndarray):
            raise TypeError(f"set_variable: the value for {name} has no size of its own: {value!r}. Use, say, np.int32")
        data = value.tobytes() if isinstance(value, np.generic | np.ndarray) else bytes(value)
        self.device._set_variable(self, name, data)


@dataclass(frozen=True)
class Kernel:
    module: Module
    signature: Signature
    language: Language = "cuda"
    argument_names: tuple[str, ...] = ()

    def written_in(self, language: Language, argument_names: Iterable[str] = ()) -> "Kernel":
        """The same kernel, for which the model's findings use that language's terms and the author's own names.

        `argument_names` has a name for each PTX parameter, in order. The last ones may be left out.
        """
        if language not in get_args(Language):
            raise ValueError(f"no language is named {language!r}; the names are {', '.join(get_args(Language))}")
        return replace(self, language=language, argument_names=tuple(argument_names))

    def launch(
        self,
        *arguments: "Argument",
        grid: Extent = 1,
        block: Extent = 32,
        shared: int = 0,
        cluster: Extent = 1,
        repeat: int = 1,
        timeout: float | None = None,
        after: "Primary | None" = None,
    ) -> float:
        """Run `repeat` launches back to back, to their end, and return the mean seconds that one took.

        `timeout` is the deadline for them all, in seconds; the default is the device's. With `after`, each repeat
        launches that primary and then this kernel, as a programmatic dependent launch.
        """
        return self.run(self.checked_launch(arguments, grid, block, shared, cluster, repeat, timeout), after)

    def as_primary(
        self, *arguments: "Argument", grid: Extent = 1, block: Extent = 32, shared: int = 0, cluster: Extent = 1
    ) -> "Primary":
        """Describe a launch, to be passed as `after` to its dependent. Nothing runs yet."""
        return Primary(
            self, self.checked_launch(arguments, grid, block, shared, cluster), self.module.device.generation
        )

    def queue(self, *arguments: "Argument", grid: Extent, block: Extent) -> None:
        """Launch without waiting. A fault is reported by the next call that does wait."""
        self.module.device.launched_sources |= self.module.files
        self.module.device._queue(self, self.checked_launch(arguments, grid, block))

    def checked_launch(
        self,
        arguments: Sequence["Argument"],
        grid: Extent,
        block: Extent,
        shared: int = 0,
        cluster: Extent = 1,
        repeat: int = 1,
        timeout: float | None = None,
    ) -> Launch:
        device = self.module.device
        packed = self.signature.pack([self._plain(argument) for argument in arguments])
        if not 0 <= shared <= device.max_shared:
            raise LaunchError(f"shared={shared} is not within the {device.max_shared} bytes that {device.target} has")
        if repeat < 1:
            raise LaunchError(f"repeat={repeat} must be at least 1")
        if not (timeout := device.timeout if timeout is None else timeout) > 0:
            raise LaunchError(f"timeout={timeout} must be above 0")
        return Launch(packed, *self.signature.dimensions(grid, block, cluster), int(shared), repeat, timeout)

    def run(self, launch: Launch, after: "Primary | None" = None) -> float:
        device = self.module.device
        if after is not None:
            if not isinstance(after, Primary):
                raise LaunchError(f"after has type {type(after).__name__}: pass what kernel.as_primary() gives")
            if after.kernel.module.device is not device or after.generation != device.generation:
                raise LaunchError("the primary is another device's, or its buffers have been released")
            launch = replace(launch, is_dependent=True)
            after = replace(after, launch=replace(after.launch, timeout=launch.timeout))
        if device.before_launch:
            device.before_launch(self)
        device.launches += 1
        device.launched_sources.update(self.module.files, after.kernel.module.files if after else ())
        return device._launch(self, launch, after)

    def resident_clusters(self, block: Dim3, cluster: Dim3, shared: int) -> int:
        """How many clusters run at once, if `shared` is enough to give each block an SM to itself."""
        return self.module.device._resident_clusters(self, block, cluster, shared)

    def check_buffer(self, buffer: Buffer) -> None:
        if buffer.device is not self.module.device or buffer.generation != buffer.device.generation:
            raise LaunchError(f"a buffer given to {self.signature.name} is another device's, or has been released")

    def _plain(self, argument: object) -> object:
        if isinstance(argument, Buffer):
            self.check_buffer(argument)
            return np.uint64(argument.address)
        return bytes(argument) if isinstance(argument, TensorMap) else argument


@dataclass(frozen=True)
class Primary:
    """The first launch of a programmatic dependent launch."""

    kernel: Kernel
    launch: Launch
    generation: int


Argument: TypeAlias = Buffer | TensorMap | np.generic | bytes


class Device(ABC):
    keeps_time = False  # whether %clock and %globaltimer measure time
    jit = False  # whether the driver compiles the PTX; it then gets no assembler options

    def __init__(self, info: DeviceInfo, timeout: float) -> None:
        self.info = info
        self.timeout = timeout
        self.strict = False  # the model makes every warning a fault
        self.allow: frozenset[str] = frozenset()  # findings that the model lets pass
        self.allowed: Counter[str] = Counter()  # how often each entry of `allow` has let a finding pass
        self.every_sm = info.is_hardware  # whether `launch_on_every_sm` makes copies
        self.before_launch: Callable[[Kernel], None] | None = None
        self.build_module: Callable[[Path, Sequence[str]], Module] | None = None  # replaces `compile` in `module`
        self.turn: AbstractContextManager[None] = nullcontext()  # held during each exchange with a GPU
        self.launches = 0
        self.launched_sources: set[str] = set()  # the `files` of every module that has been launched
        self.encodes = 0
        self.ecc_faults = 0
        self.generation = 0
        self._scratch = (-1, 0, 0)  # the scratch buffer's generation, address and size
        self._suite_modules: dict[tuple[object, ...], Module] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{self.info.name}>"

    @property
    def target(self) -> str:
        return self.info.target

    @property
    def max_shared(self) -> int:
        return arch.max_shared_bytes(self.target)

    @property
    def assembler_version(self) -> str:
        """The CUDA release whose assembler makes this device's machine code, such as "13.0"."""
        return compiler.nvrtc_version()

    def has(self, feature: str) -> bool:
        return arch.has(self.target, feature)

    # Memory

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike, *, unmapped_after: bool = False) -> Buffer:
        """A buffer of unspecified contents, which costs the host nothing until it is touched.

        It is 1,024-byte aligned, with guard bytes round it and 128 KiB of mapped memory after it.
        With `unmapped_after`, its size must be a multiple of 256 and it ends at an unmapped page instead.
        """
        shape = tuple(map(int, shape)) if isinstance(shape, Sequence) else (int(shape),)
        dtype = np.dtype(dtype)
        size = math.prod(shape) * dtype.itemsize
        if min(shape, default=0) < 0 or dtype.hasobject:
            raise ValueError(f"cannot allocate shape {shape} of {dtype}")
        if unmapped_after and size % 256:
            raise ValueError(f"a buffer that ends at an unmapped page needs a multiple of 256 bytes, not {size}")
        return Buffer(self, self._allocate(size, unmapped_after), shape, dtype, self.generation)

    def array(self, host: ArrayLike) -> Buffer:
        """A buffer that holds a C-contiguous copy of `host`."""
        host = np.asarray(host)
        buffer = self.empty(host.shape, host.dtype)
        buffer.write(host)
        return buffer

    def output(self, shape: int | Sequence[int], dtype: DTypeLike) -> Buffer:
        """A buffer of `POISON` bytes, so that an element which is never written shows."""
        buffer = self.empty(shape, dtype)
        buffer.write(np.full(buffer.nbytes, POISON, np.uint8))
        return buffer

    def pinned(self, host: ArrayLike) -> Buffer:
        """As `array`, but in the host's own memory, which is page-locked and mapped for the device."""
        host = np.asarray(host)
        if host.dtype.hasobject:
            raise ValueError(f"cannot allocate shape {host.shape} of {host.dtype}")
        buffer = Buffer(self, self._allocate_pinned(host.nbytes), host.shape, host.dtype, self.generation, True)
        buffer.write(host)
        return buffer

    def scratch(self, size: int) -> Buffer:
        """A buffer for one launch. The next call may return the same memory."""
        generation, address, capacity = self._scratch
        if generation != self.generation or size > capacity:
            address = self._allocate(size, False)
            self._scratch = self.generation, address, size
        return Buffer(self, address, (size,), np.dtype(np.uint8), self.generation)

    def free_memory(self) -> tuple[int, bool]:
        """How many bytes could be allocated now, and whether the device shares that memory with the host."""
        return os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), True

    def release(self) -> None:
        """Free every buffer."""
        self.generation += 1
        self._release()

    # Tensor maps

    def tensor_map(self, tensor: Buffer, box: Sequence[int], **fields: Any) -> TensorMap:
        """A tiled map of a whole buffer. `box` and `element_strides` are in numpy's axis order."""
        dims = tensor.shape[::-1]
        described = {
            "address": tensor.address,
            "dtype": element_type(tensor.dtype),
            "dims": dims,
            "strides": [math.prod(dims[:axis]) * tensor.dtype.itemsize for axis in range(1, len(dims))],
            "box": box[::-1],
            "element_strides": fields.pop("element_strides", [1] * len(dims))[::-1],
        }
        return replace(self.encode_tiled(**described | fields), dtype=tensor.dtype)

    def encode_tiled(self, **fields: Any) -> TensorMap:
        return self.encode(Tiled(**fields))

    def encode_im2col(self, **fields: Any) -> TensorMap:
        return self.encode(Im2col(**fields))

    def encode_im2col_wide(self, **fields: Any) -> TensorMap:
        return self.encode(Im2colWide(**fields))

    def encode(self, fields: MapFields) -> TensorMap:
        tensor_map_rules.check_expressible(fields)
        return self._accepted(fields, self._encode(fields))

    def replace_address(self, tensor_map: TensorMap, address: int) -> TensorMap:
        """A copy of a map after cuTensorMapReplaceAddress."""
        fields = replace(tensor_map.fields, address=address)
        tensor_map_rules.check_expressible(fields)
        return self._accepted(fields, self._replace_address(tensor_map, address))

    def encode_at(self, tensor_map: TensorMap, addresses: range) -> bytes:
        """Encode the same map at each of these addresses, and join the results."""
        return bytes(
            self._accepted(
                replace(tensor_map.fields, address=addresses[0]), self._encode_at(tensor_map.fields, addresses)
            )
        )

    def _accepted(self, fields: MapFields, encoded: bytes | None) -> TensorMap:
        self.encodes += 1
        if encoded is None:
            broken = tensor_map_rules.violations(fields, self.target) or [f"it breaks no known rule: {fields}"]
            raise TensorMapError("\n  ".join([f"{self.info.name} refused the tensor map:", *broken]))
        return TensorMap(fields, encoded)

    # Code

    def compile(self, source: str | Path, options: Sequence[str] = ()) -> Module:
        """Compile CUDA source, given as text or as a file, with NVRTC's `options`."""
        build = functools.partial(compiler.compile_cuda, source, self.target, _option_list(options))
        binary = build()
        return Module(self, binary, source if isinstance(source, str) else None, build, names_in_suite(binary.sources))

    def load_ptx(self, text: str, options: Sequence[str] = (), *, made_from: Iterable[Path] = ()) -> Module:
        """Assemble PTX text. `made_from` names the files that the text came from."""
        binary = compiler.assemble_ptx(text, self.target, _option_list(options))
        return Module(self, binary, files=names_in_suite(made_from))

    def module(self, path: str, **defines: object) -> Module:
        """One of the suite's own files under `kernels/`, compiled once for each set of macros."""
        options = [f"-D{name}={int(value) if isinstance(value, bool) else value}" for name, value in defines.items()]
        key = (self.build_module, path, *sorted(options))
        if key not in self._suite_modules:
            self._suite_modules[key] = (self.build_module or self.compile)(KERNELS / path, sorted(options))
        return self._suite_modules[key]

    # The backend

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _allocate(self, size: int, unmapped_after: bool) -> int: ...

    @abstractmethod
    def _release(self) -> None: ...

    @abstractmethod
    def _read(self, address: int, size: int) -> Array:
        """Return a writable uint8 copy of these bytes."""

    @abstractmethod
    def _write(self, address: int, data: Array) -> None:
        """Take a copy of uint8 `data`; the caller may change it afterwards."""

    @abstractmethod
    def _encode(self, fields: MapFields) -> bytes | None:
        """The map's 128 bytes, or None for CUDA_ERROR_INVALID_VALUE."""

    @abstractmethod
    def _replace_address(self, tensor_map: TensorMap, address: int) -> bytes | None: ...

    @abstractmethod
    def _set_variable(self, module: Module, name: str, data: bytes) -> None: ...

    @abstractmethod
    def _launch(self, kernel: Kernel, launch: Launch, primary: Primary | None = None) -> float: ...

    # Defaults that a backend may override

    def _allocate_pinned(self, size: int) -> int:
        return self._allocate(size, False)

    def _queue(self, kernel: Kernel, launch: Launch) -> None:
        self._launch(kernel, launch)

    def _encode_at(self, fields: MapFields, addresses: range) -> bytes | None:
        return joined([self._encode(replace(fields, address=address)) for address in addresses])

    def _resident_clusters(self, kernel: Kernel, block: Dim3, cluster: Dim3, shared: int) -> int:
        return self.info.sm_count // math.prod(cluster)


def _option_list(options: Sequence[str]) -> list[str]:
    if isinstance(options, str):
        raise TypeError(f"options must be a list of strings, such as [{options!r}], not one string")
    return list(options)

"""A launch's tensors in device memory.

The whole storage behind each host tensor is copied in before the launch, and back after it. Storages that overlap
share one buffer, so views and aliases are as far apart on the device as they are on the host.
"""

import ctypes
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from blackwell_cts.arrays import Array
from blackwell_cts.device import Buffer, Device
from blackwell_cts.errors import LaunchError

_ALIGNMENT = 16  # Triton compiles for whether this divides a pointer, so a copy must keep the remainder


class ArrayTensor(np.ndarray[Any, Any]):
    """A numpy array with the two methods that Triton wants of a tensor."""

    def data_ptr(self) -> int:
        return self.ctypes.data

    def stride(self) -> tuple[int, ...]:
        return tuple(stride // self.itemsize for stride in self.strides)


def as_tensor(value: Any) -> Any:
    return value.view(ArrayTensor) if isinstance(value, np.ndarray) else value


class BufferPool:
    """Buffers for each launch to reuse, since a device can free its buffers only all at once."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._generation = device.generation
        self._buffers: defaultdict[int, list[Buffer]] = defaultdict(list)  # by size
        self._taken: Counter[int] = Counter()

    def start_launch(self) -> None:
        self._taken.clear()
        if self._generation != self._device.generation:
            self._generation = self._device.generation
            self._buffers.clear()

    def take(self, size: int) -> Buffer:
        """A buffer of exactly this size, so that an access past its end is found."""
        buffers = self._buffers[size]
        if self._taken[size] == len(buffers):
            buffers.append(self._device.empty(size, np.uint8))
        self._taken[size] += 1
        return buffers[self._taken[size] - 1]


@dataclass
class _Storage:
    """A range of host memory, and the arguments that point into it."""

    start: int
    stop: int
    names: list[str]
    is_writable: bool = True

    @property
    def data(self) -> Array:
        return np.ctypeslib.as_array((ctypes.c_uint8 * (self.stop - self.start)).from_address(self.start))

    @property
    def offset(self) -> int:
        """Where the copy starts in its buffer."""
        return self.start % _ALIGNMENT


@contextmanager
def on_device(tensors: Mapping[str, Any], pool: BufferPool, keep_results: bool) -> Iterator[dict[str, int]]:
    """Gives each tensor's device address. The host's tensors change only if the launch ends without an error."""
    buffers = {name: tensor for name, tensor in tensors.items() if isinstance(tensor, Buffer)}
    hosts = {name: as_tensor(tensor) for name, tensor in tensors.items() if name not in buffers}
    storages = _merged([_storage(name, tensor) for name, tensor in hosts.items()])
    addresses = dict.fromkeys(hosts, 0) | {name: buffer.address for name, buffer in buffers.items()}

    copies = [(storage, pool.take(storage.offset + storage.data.size)) for storage in storages]
    for storage, copy in copies:
        copy.write(storage.data, storage.offset)
        for name in storage.names:
            addresses[name] = copy.address + storage.offset + hosts[name].data_ptr() - storage.start
    saved = [] if keep_results else [(buffer, buffer.numpy()) for buffer in buffers.values()]

    yield addresses

    for buffer, contents in saved:
        buffer.write(contents)
    for storage, copy in copies if keep_results else ():
        _copy_back(storage, copy)


def _storage(name: str, tensor: Any) -> _Storage:
    if isinstance(tensor, np.ndarray):
        owner = tensor
        link: Any = tensor
        while (link := getattr(link, "base", None)) is not None:  # as_strided puts an object of its own in the chain
            owner = link if isinstance(link, np.ndarray) else owner
        return _Storage(*byte_bounds(owner), [name], owner.flags.writeable)
    if hasattr(tensor, "base"):  # from triton.reinterpret
        return _storage(name, tensor.base)
    if not getattr(tensor, "is_cpu", False):
        raise LaunchError(f"{name} must be a CPU tensor of PyTorch, a numpy array or a buffer")
    start = tensor.untyped_storage().data_ptr()
    size = tensor.untyped_storage().nbytes() if tensor.data_ptr() else 0  # an empty view has a null pointer
    return _Storage(start, start + size, [name])


def _merged(storages: list[_Storage]) -> list[_Storage]:
    """Join the storages that overlap, and drop the empty ones."""
    merged: list[_Storage] = []
    for storage in sorted(storages, key=lambda storage: storage.start):
        if storage.start == storage.stop:
            continue
        if merged and storage.start < (last := merged[-1]).stop:
            last.stop = max(last.stop, storage.stop)
            last.names += storage.names
            last.is_writable &= storage.is_writable
        else:
            merged.append(storage)
    return merged


def _copy_back(storage: _Storage, copy: Buffer) -> None:
    result = copy.read(storage.offset, storage.data.size)
    if np.array_equal(result, storage.data):
        return
    if not storage.is_writable:
        raise ValueError(f"the kernel wrote to {' or '.join(storage.names)}, which is read-only")
    storage.data[:] = result

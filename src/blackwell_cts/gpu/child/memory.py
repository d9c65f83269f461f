"""The child's device memory, and the guard bytes in it."""

import contextlib
import ctypes
import struct
from collections.abc import Iterable
from typing import Any

from cuda.bindings import driver as cu

from blackwell_cts.gpu.child.driver import call
from blackwell_cts.gpu.child.launcher import Launcher

_PATTERN = 0xA7
_RUN = struct.Struct("QQ")
_TABLE_BYTES = 128 * _RUN.size  # `Guards` in guards.cu


def read(address: int, size: int) -> bytearray:
    data = bytearray(size)
    call("cuMemcpyDtoH", data, address, size)
    return data


def host_memory(size: int) -> int:
    """Zeroed memory that kernels can write, and that the host can still read after they fault."""
    address = int(call("cuMemHostAlloc", size, cu.CU_MEMHOSTALLOC_DEVICEMAP))
    ctypes.memset(address, 0, size)
    return address


class Allocations:
    def __init__(self, ordinal: int) -> None:
        self._ordinal = ordinal
        self._undo = contextlib.ExitStack()
        self._pinned: list[range] = []

    def allocate(self, size: int) -> int:
        address = call("cuMemAlloc", size)
        self._undo.callback(call, "cuMemFree", address)
        return int(address)

    def allocate_pinned(self, size: int) -> int:
        """Allocate pinned host memory, which has the same address on the device."""
        address = host_memory(size)
        self._undo.callback(call, "cuMemFreeHost", address)
        self._undo.callback(call, "cuCtxSynchronize")
        self._pinned.append(range(address, address + size))
        return address

    def is_pinned(self, address: int) -> bool:
        return any(address in addresses for addresses in self._pinned)

    def allocate_before_hole(self, size: int) -> int:
        """Map at least `size` bytes, followed by addresses that nothing else can map. Returns where those begin."""
        properties, access = cu.CUmemAllocationProp(), cu.CUmemAccessDesc()
        properties.type = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        access.flags = cu.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        for location in properties.location, access.location:
            location.type, location.id = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE, self._ordinal
        smallest = cu.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
        page = int(call("cuMemGetAllocationGranularity", properties, smallest))
        size = -(-size // page) * page

        handle = call("cuMemCreate", size, properties, 0)
        self._undo.callback(call, "cuMemRelease", handle)
        address = call("cuMemAddressReserve", size + page, 0, 0, 0)
        self._undo.callback(call, "cuMemAddressFree", address, size + page)
        call("cuMemMap", address, size, 0, handle, 0)
        self._undo.callback(call, "cuMemUnmap", address, size)
        call("cuMemSetAccess", address, size, [access], 1)
        self._undo.callback(call, "cuCtxSynchronize")  # unmapping does not wait for queued copies
        return int(address) + size

    def free(self) -> None:
        self._pinned.clear()
        self._undo.close()


class Guards:
    """The guard bytes round all buffers. A kernel checks them, so a launch costs one wait however many there are."""

    def __init__(self, check_guards: Any) -> None:
        self._kernel = check_guards
        self._runs = bytearray()
        self._damaged = ctypes.c_uint64.from_address(host_memory(8))

    def add(self, runs: Iterable[tuple[int, int]]) -> None:
        for start, end in runs:
            if start < end:
                call("cuMemsetD8Async", start, _PATTERN, end - start, 0)
                self._runs += _RUN.pack(start, end)

    def clear(self) -> None:
        self._runs.clear()
        self._damaged.value = 0

    def queue_check(self) -> None:
        rest = struct.pack("I", _PATTERN), struct.pack("Q", ctypes.addressof(self._damaged))
        for first in range(0, len(self._runs), _TABLE_BYTES):
            table = bytes(self._runs[first : first + _TABLE_BYTES])
            arguments = table.ljust(_TABLE_BYTES, b"\0"), *rest
            Launcher(self._kernel, arguments, (len(table) // _RUN.size, 1, 1), (1024, 1, 1)).queue()

    def first_damaged(self) -> int | None:
        """The address of a changed byte, once the check has run."""
        if not (start := int(self._damaged.value)):
            return None
        end = dict(_RUN.iter_unpack(self._runs))[start]
        from_first_change = read(start, end - start).lstrip(bytes([_PATTERN]))
        return int(end - len(from_first_change)) if from_first_change else start

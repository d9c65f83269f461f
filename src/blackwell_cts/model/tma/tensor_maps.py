"""Reading and changing a tensor map that lies in the device's memory."""

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.checks.access import Access, Unit
from blackwell_cts.model.checks.map_fences import Acquire
from blackwell_cts.model.checks.ordering import Scope
from blackwell_cts.model.machine.memory import MAP_ALIGNMENT, MAP_SIZE
from blackwell_cts.model.machine.span import Span, find
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.tma import descriptor
from blackwell_cts.model.tma.transfer import READS
from blackwell_cts.tensor_map import MapFields


def begin_use(warp: Warp, lanes: int, address: int) -> list[Access]:
    """Record a copy's read of its tensor map, if that is in global memory. It ends with the read of the source.

    The lanes' bulk group covers it even for a load, which is how CUTLASS waits before it edits a map.
    """
    memory, origin = find(warp, "", address, MAP_SIZE)
    if memory.space != "global":
        return []
    contents = memory.data[address - origin :][:MAP_SIZE].tobytes()
    earlier = warp.grid.global_shadow.accesses(address, MAP_SIZE)
    access = _span(warp, "", address).begin_read(Unit.TENSOR_MAP)
    warp.grid.global_memory.map_fences.check_use(warp, address, contents, earlier, warp.block.map_acquires[address])
    warp.groups.add(READS, lanes, None, access)
    return [access]


def release(warp: Warp, scope: Scope) -> None:
    warp.grid.global_memory.map_fences.release(warp, scope)


def acquire(warp: Warp, addresses: set[int], scope: Scope) -> None:
    fence = Acquire(warp.timeline.now, warp.timeline.clock.copy(), scope)
    for address in addresses:
        warp.block.map_acquires[address].append(fence)
    warp.timeline.tick()


def read_tensor_map(warp: Warp, address: int) -> MapFields:
    memory, origin = find(warp, "", address, MAP_SIZE)
    if memory.space not in ("param", "const", "global"):
        warp.fault(
            "illegal-address", "a tensor map must be a __grid_constant__ parameter, or in constant or global memory"
        )
    if address % MAP_ALIGNMENT:
        warp.fault("misaligned-address", f"the tensor map's address {address:#x} is not a multiple of {MAP_ALIGNMENT}")
    try:
        return descriptor.decode(memory.data[address - origin :][:MAP_SIZE].tobytes())
    except LookupError:
        warp.fault("illegal-instruction", f"the bytes at {address:#x} are not a tensor map")


def replace_field(warp: Warp, space: str, address: int, field: str, axis: int, value: int) -> None:
    span = _span(warp, space, address)
    replaced = descriptor.replace(span.read().tobytes(), field, axis, value)
    _edit(span, np.frombuffer(replaced, np.uint8).reshape(span.count, -1))


def copy_to_global(warp: Warp, to: int, origin: int, scope: Scope) -> None:
    """Execute tensormap.cp_fenceproxy."""
    _edit(_span(warp, "global", to), _span(warp, "shared::cta", origin).load())
    release(warp, scope)


def _edit(span: Span, rows: Array) -> None:
    span.begin_write(Unit.THREAD)
    span.write(rows)


def _span(warp: Warp, space: str, address: int) -> Span:
    return Span.contiguous(warp, space, address, MAP_SIZE, MAP_ALIGNMENT)

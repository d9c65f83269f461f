"""The 256-bit vectors of ld and st, which may have sinks and work only on global memory."""

from blackwell_cts.arrays import Array
from blackwell_cts.model.decode.op import Op
from blackwell_cts.model.decode.registers import Reader
from blackwell_cts.model.machine.span import check_global
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.types import TYPES
from blackwell_cts.model.ptx.syntax import SINK, Operand

_WIDE_BYTES = 32


def accessed_parts(op: Op, position: int, type: str) -> list[tuple[int, Operand]]:
    """The offset and the registers of each access: the whole vector, or if it has sinks each other element."""
    items = op.items(position)
    if SINK not in items:
        return [(0, op.operand(position))]
    return [(index * TYPES[type].itemsize, item) for index, item in enumerate(items) if item != SINK]


def vector_address(op: Op, position: int, size: int) -> Reader:
    """Reads the address of a vector of `size` bytes."""
    address = op.address(position)

    def checked(warp: Warp) -> Array:
        check_global(warp, warp.pick(address(warp)), _WIDE_BYTES)
        return address(warp)

    return checked if size == _WIDE_BYTES else address

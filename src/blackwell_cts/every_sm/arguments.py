"""The arguments of a kernel that uses `every_sm.cuh`: an `EverySm` first, and a `PerSm` for each output."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from blackwell_cts.arrays import Array
from blackwell_cts.device import Buffer, Kernel
from blackwell_cts.device.interface import Argument
from blackwell_cts.errors import LaunchError
from blackwell_cts.tensor_map import TensorMap

_EVERY_SM = struct.Struct("QI4x")
_PER_SM = struct.Struct("QQ")
_MAP_BYTES = 128

UNUSED = bytes(_PER_SM.size)  # for a `PerSm<T>` parameter that this launch does not touch


@dataclass(frozen=True, eq=False)
class PerSm:
    """A buffer of which each copy of the kernel has its own. `per_sm` makes one."""

    buffer: Buffer
    offset: int
    tensor_map: TensorMap | None
    mask: Array | None  # the bits to compare, as bytes
    made_by: Callable[[], ArrayLike] | None


FramedArgument: TypeAlias = Argument | PerSm
Placement: TypeAlias = Callable[[PerSm], range]  # the address of each copy of a buffer


def per_sm(
    buffer: Buffer,
    tensor_map: TensorMap | None = None,
    *,
    offset: int = 0,
    where: ArrayLike | None = None,
    made_by: Callable[[], ArrayLike] | None = None,
) -> PerSm:
    """An argument for a `PerSm<T>` parameter, or with a map of the buffer, for a `PerSmMap`.

    The pointer is `offset` bytes into the buffer. `where` picks the elements on which the copies must agree, or
    with integers their bits. If a copy has several blocks, `made_by()` gives the block that writes each element.
    """
    if not isinstance(buffer, Buffer):
        raise TypeError(f"per_sm takes a buffer from device.array() or device.output(), not {type(buffer).__name__}")
    start = tensor_map.fields.address - buffer.address if tensor_map else offset
    if not 0 <= start <= buffer.nbytes:
        raise ValueError(
            f"the {'tensor map' if tensor_map else 'offset'} is outside its buffer of {buffer.nbytes} bytes"
        )
    return PerSm(buffer, start, tensor_map, None if where is None else _mask(buffer, np.asarray(where)), made_by)


def for_one_launch(kernel: Kernel, arguments: Sequence[FramedArgument]) -> list[Argument]:
    """The arguments with which a plain `kernel.launch` runs one copy of such a kernel."""
    return framed(kernel, arguments, in_place, smid_of_block=0, first_wave=0)


def in_place(output: PerSm) -> range:
    return range(output.buffer.address, output.buffer.address + 1)


def framed(
    kernel: Kernel, arguments: Sequence[FramedArgument], placement: Placement, smid_of_block: int, first_wave: int
) -> list[Argument]:
    name, parameters = kernel.signature.name, kernel.signature.parameters
    if len(parameters) != 1 + len(arguments) or parameters[0].size != _EVERY_SM.size:
        raise LaunchError(
            f"{name} must take an EverySm and then the {len(arguments)} arguments given, "
            f"but its parameters have {[parameter.size for parameter in parameters]} bytes"
        )
    packed: list[Argument] = [_EVERY_SM.pack(smid_of_block, first_wave)]
    for argument, parameter in zip(arguments, parameters[1:], strict=True):
        if isinstance(argument, PerSm):
            kernel.check_buffer(argument.buffer)
            packed.append(_pack(argument, placement(argument), parameter.size))
        else:
            packed.append(argument)
    return packed


def _pack(output: PerSm, copies: range, parameter_size: int) -> bytes:
    addresses = range(copies.start + output.offset, copies.stop + output.offset, copies.step)
    if output.tensor_map is None:
        return _PER_SM.pack(addresses.start, addresses.step if len(addresses) > 1 else 0)
    if parameter_size < len(addresses) * _MAP_BYTES:
        raise LaunchError(f"{len(addresses)} copies need a PerSmMap parameter, with MOST_COPIES at least that")
    is_in_place = addresses.start == output.tensor_map.fields.address
    maps = bytes(output.tensor_map) if is_in_place else output.buffer.device.encode_at(output.tensor_map, addresses)
    return maps.ljust(parameter_size, b"\0")


def _mask(buffer: Buffer, where: Array) -> Array:
    word = np.dtype(f"u{buffer.dtype.itemsize}")
    mask = np.where(where, np.iinfo(word).max, word.type(0)) if where.dtype == bool else where.astype(word)
    return np.ascontiguousarray(np.broadcast_to(mask, buffer.shape)).reshape(-1).view(np.uint8)

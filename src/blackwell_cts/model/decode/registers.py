"""Readers and writers of a warp's registers, and constants. Instructions that need the same one share it."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from blackwell_cts.arrays import Array, DType
from blackwell_cts.model.machine.lanes import WARP_SIZE
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.types import TYPES
from blackwell_cts.model.ptx.syntax import Immediate

Reader: TypeAlias = Callable[[Warp], Array]
Writer: TypeAlias = Callable[[Warp, Array], None]

_MOST_SHARED = 1 << 15


@functools.lru_cache(maxsize=_MOST_SHARED)
def register_reader(index: int, declared: str, type: str) -> Reader:
    """Reads a register of the `declared` type as another. A wider register gives its low bits."""
    size, dtype = TYPES[declared].itemsize, TYPES[type]
    if size != dtype.itemsize:
        held, wanted = TYPES[f"u{8 * size}"], TYPES[f"u{8 * dtype.itemsize}"]
        return lambda warp: warp.registers[index].view(held).astype(wanted).view(dtype)

    def read(warp: Warp) -> Array:
        value = warp.registers[index]
        return value if value.dtype is dtype else value.view(dtype)

    return read


@functools.lru_cache(maxsize=_MOST_SHARED)
def register_writer(index: int, declared: str, type: str) -> Writer:
    """Writes a `type` to the active lanes of a register of the `declared` type, extended if that is wider."""
    dtype = TYPES[type]
    size, held = dtype.itemsize, TYPES[declared].itemsize

    def write(warp: Warp, value: Array) -> None:
        if value.itemsize != size:
            value = value.astype(dtype)
        warp.registers[index] = value if warp.mask is None else warp.merged(index, value)

    if held == size:
        return write
    sign = "s" if type[0] == "s" else "u"
    narrow, wide = TYPES[f"{sign}{8 * size}"], register_writer(index, declared, f"{sign}{8 * held}")
    return lambda warp, value: wide(warp, (value if value.itemsize == size else value.astype(dtype)).view(narrow))


def end_to_end(warp: Warp, indices: Sequence[int], dtype: DType) -> Array:
    """Reads whole registers, one after another. Joining bytes is several times as fast as joining arrays."""
    registers = warp.registers
    return np.frombuffer(b"".join([registers[index].tobytes() for index in indices]), dtype)


@functools.lru_cache(maxsize=_MOST_SHARED)
def constant(immediate: Immediate, type: str) -> Array:
    """An array with an immediate in every lane."""
    dtype = TYPES[type]
    if dtype.kind == "b":
        return np.full(WARP_SIZE, bool(immediate.value))
    width = immediate.float_width
    if width and width != 8 * dtype.itemsize:
        return np.full(WARP_SIZE, immediate.value, f"u{width // 8}").view(f"f{width // 8}").astype(dtype)
    return np.full(WARP_SIZE, immediate.value % (1 << 8 * dtype.itemsize), f"u{dtype.itemsize}").view(dtype)


def in_every_lane(value: int | Array, type: str) -> Array:
    """A special register's value, which is one number or 32, as an array of 32 lanes."""
    return value.astype(TYPES[type]) if isinstance(value, np.ndarray) else _filled(value, type)


@functools.lru_cache(maxsize=1024)
def _filled(value: int, type: str) -> Array:
    return np.full(WARP_SIZE, value).astype(TYPES[type])

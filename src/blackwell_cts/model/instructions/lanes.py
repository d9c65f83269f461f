"""Instructions that exchange registers between the lanes of a warp. The active lanes are those of one member mask."""

import functools
from typing import Any

import numpy as np

from blackwell_cts.formats import Array, int32, uint16, uint32
from blackwell_cts.model.instructions.bitwise import LOGIC
from blackwell_cts.model.instructions.elements import Function
from blackwell_cts.model.instructions.floating import F32, extreme_of_two
from blackwell_cts.model.lanes import LANE_IDS, WARP_SIZE, lane_bits, lane_flags, lane_list
from blackwell_cts.model.op import Op, Step, Writer, instruction
from blackwell_cts.model.warp import Warp

_UNDEFINED = np.uint32(0xCDCD_CDCD)  # what a shuffle reads from a lane that takes no part
_LANES = LANE_IDS.astype(int32)


@functools.lru_cache(maxsize=1024)
def _in_every_lane(word: int) -> Array:
    return np.full(WARP_SIZE, word, uint32)


def _value_and_flag(op: Op) -> tuple[Writer, Writer]:
    """The destinations of `d|p`, where the predicate is optional."""
    value, *flag = op.items(0)
    return op.target(value, "b32"), op.target(flag[0], "pred") if flag else lambda warp, flags: None


@instruction("shfl.sync")
def shfl(op: Op) -> Step:
    op.sync(4)
    mode, (write, write_flag) = op.need("up", "down", "bfly", "idx"), _value_and_flag(op)
    read, lane, bounds = op.source(1, op.need("b32")), op.source(2, "s32"), op.source(3, "s32")

    def step(warp: Warp) -> None:
        sources, in_range = _shuffle_sources(mode, lane(warp).tobytes(), bounds(warp).tobytes())
        values = read(warp) if warp.mask is None else np.where(warp.mask, read(warp), _UNDEFINED)
        write(warp, values[sources])
        write_flag(warp, in_range)

    return step


@functools.lru_cache(maxsize=1024)
def _shuffle_sources(mode: str, lane: bytes, bounds: bytes) -> tuple[Array, Array]:
    b, c = np.frombuffer(lane, int32) & 31, np.frombuffer(bounds, int32)
    segment = c >> 8 & 31
    first = _LANES & segment
    limit = first | c & 31 & ~segment
    sources = {"up": _LANES - b, "down": _LANES + b, "bfly": _LANES ^ b, "idx": first | b & ~segment}[mode]
    in_range = sources >= limit if mode == "up" else sources <= limit
    return np.where(in_range, sources, _LANES).astype(np.intp), in_range


@instruction("vote.sync")
def vote(op: Op) -> Step:
    op.sync(2)
    mode, read = op.need("all", "any", "uni", "ballot"), op.source(1, "pred")
    write = op.target(0, op.need("pred", "b32"))

    def step(warp: Warp) -> None:
        ayes = lane_bits(read(warp)) & warp.active
        result = {"ballot": ayes, "all": ayes == warp.active, "any": ayes != 0, "uni": ayes in (0, warp.active)}[mode]
        write(warp, _in_every_lane(result))

    return step


@instruction("match")
def match(op: Op) -> Step:
    op.need("sync")
    op.sync(2)
    mode, read = op.need("any", "all"), op.source(1, op.need("b32", "b64"))
    write, write_flag = _value_and_flag(op)

    def step(warp: Warp) -> None:
        values = read(warp)
        alike = np.packbits(values[:, None] == values, bitorder="little").view(uint32) & warp.active
        unanimous = alike == warp.active
        write(warp, alike if mode == "any" else alike * unanimous)
        write_flag(warp, unanimous)

    return step


@instruction("redux.sync")
def redux(op: Op) -> Step:
    op.sync(2)
    type = op.need("u32", "s32", "b32", "f32")
    reduce = _float_reduction(op) if type == "f32" else _integer_reduction(op)
    write, read = op.target(0, type), op.source(1, type)
    return lambda warp: write(warp, reduce(read(warp)[lane_flags(warp.active)]).repeat(WARP_SIZE))


def _integer_reduction(op: Op) -> Function:
    functions: dict[str, np.ufunc] = {"add": np.add, "min": np.minimum, "max": np.maximum, **LOGIC}
    return functools.partial(functions[op.need(*functions)].reduce, keepdims=True)


def _float_reduction(op: Op) -> Function:
    of_two, magnitudes = extreme_of_two(op.need("min", "max"), bool(op.take("NaN"))), op.take("abs")

    def reduce(values: Array) -> Array:
        values = np.resize(np.abs(values) if magnitudes else values, WARP_SIZE)
        while len(values) > 1:
            values = of_two(values[::2], values[1::2])
        return F32.canonical(values)

    return reduce


@instruction("elect.sync")
def elect(op: Op) -> Step:
    op.sync(1)
    write, write_flag = _value_and_flag(op)

    def step(warp: Warp) -> None:
        leader = lane_list(warp.active)[0]
        write(warp, _in_every_lane(leader))
        write_flag(warp, lane_flags(1 << leader))

    return step


@instruction("activemask")
def activemask(op: Op) -> Step:
    write = op.target(0, op.need("b32"))
    return lambda warp: write(warp, _in_every_lane(warp.active))


@instruction("movmatrix")
def movmatrix(op: Op) -> Step:
    def transpose(rows: Array) -> Any:
        return np.ascontiguousarray(rows).view(uint16).reshape(8, 8).T.ravel().view(uint32)

    op.aligned()
    for modifier in ("m8n8", "trans", "b16"):
        op.need(modifier)
    return op.compute(transpose, "b32", "b32")

"""Instructions that exchange registers between lanes. Lanes with different member masks may run together."""

import functools
from typing import Any

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.formats import int32, uint16, uint32
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.decode.registers import Reader, Writer
from blackwell_cts.model.machine.lanes import ALL_LANES, LANE_IDS, WARP_SIZE, lane_bits, lane_flags
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.float_arithmetic import extreme_of_two
from blackwell_cts.model.numerics.floats import F32
from blackwell_cts.model.numerics.functions import Function
from blackwell_cts.model.numerics.reductions import INTEGER_UFUNCS

_UNDEFINED = np.uint32(0xCDCD_CDCD)  # what a shuffle reads from a lane that takes no part
_LANE_MASK = WARP_SIZE - 1
_SEGMENT_SHIFT = 8  # in a shuffle's operand c
_LANES = LANE_IDS.astype(int32)
_WHOLE_WARP = np.full(WARP_SIZE, ALL_LANES, uint32).tobytes()


def _members(op: Op, position: int) -> Reader:
    """Reads each lane's member mask, less the lanes that have exited."""
    masks = op.sync(position)
    return lambda warp: masks(warp) if warp.mask is None else masks(warp) & warp.active


def _value_and_flag(op: Op) -> tuple[Writer, Writer]:
    """The destinations of `d|p`, where the predicate is optional."""
    value, *flag = op.items(0)
    return op.destination(value, "b32"), op.destination(flag[0], "pred") if flag else lambda warp, flags: None


@instruction("shfl.sync")
def shfl(op: Op) -> Step:
    members = _members(op, 4)
    mode, (write, write_flag) = op.need("up", "down", "bfly", "idx"), _value_and_flag(op)
    read, lane, bounds = op.source(1, op.need("b32")), op.source(2, "s32"), op.source(3, "s32")

    def step(warp: Warp) -> None:
        sources, in_range = _shuffle_sources(mode, lane(warp).tobytes(), bounds(warp).tobytes())
        values, reachable = read(warp)[sources], members(warp)
        if reachable.tobytes() != _WHOLE_WARP:
            values = np.where(reachable >> sources & 1, values, _UNDEFINED)
        write(warp, values)
        write_flag(warp, in_range)

    return step


@functools.lru_cache(maxsize=1024)
def _shuffle_sources(mode: str, lane: bytes, bounds: bytes) -> tuple[Array, Array]:
    """The lane that each lane reads, and whether that is in range. `b` and `c` are the ISA's operands."""
    b, c = np.frombuffer(lane, int32) & _LANE_MASK, np.frombuffer(bounds, int32)
    clamp, segment = c & _LANE_MASK, c >> _SEGMENT_SHIFT & _LANE_MASK
    first = _LANES & segment
    limit = first | clamp & ~segment
    sources = {"up": _LANES - b, "down": _LANES + b, "bfly": _LANES ^ b, "idx": first | b & ~segment}[mode]
    in_range = sources >= limit if mode == "up" else sources <= limit
    return np.where(in_range, sources, _LANES).astype(np.intp), in_range


_VOTES: dict[str, Function] = {
    "ballot": lambda true_lanes, members: true_lanes,
    "all": lambda true_lanes, members: true_lanes == members,
    "any": lambda true_lanes, members: true_lanes != 0,
    "uni": lambda true_lanes, members: (true_lanes == 0) | (true_lanes == members),
}


@instruction("vote.sync")
def vote(op: Op) -> Step:
    members, outcome = _members(op, 2), _VOTES[op.need(*_VOTES)]
    write, read = op.destination(0, op.need("pred", "b32")), op.source(1, "pred")
    return lambda warp: write(warp, outcome(members(warp) & lane_bits(read(warp)), members(warp)))


@instruction("match")
def match(op: Op) -> Step:
    op.need("sync")
    members, mode, read = _members(op, 2), op.need("any", "all"), op.source(1, op.need("b32", "b64"))
    write, write_flag = _value_and_flag(op)

    def step(warp: Warp) -> None:
        values = read(warp)
        alike = np.packbits(values[:, None] == values, bitorder="little").view(uint32) & members(warp)
        unanimous = alike == members(warp)
        write(warp, alike if mode == "any" else np.where(unanimous, alike, 0))
        write_flag(warp, unanimous)

    return step


@instruction("redux.sync")
def redux(op: Op) -> Step:
    members, type = _members(op, 2), op.need("u32", "s32", "b32", "f32")
    reduce = _float_reduction(op) if type == "f32" else _integer_reduction(op)
    write, read = op.destination(0, type), op.source(1, type)

    def step(warp: Warp) -> None:
        values, result = read(warp), read(warp).copy()
        for group in map(lane_flags, set(warp.pick(members(warp)).tolist())):
            result[group] = reduce(values[group])
        write(warp, result)

    return step


def _integer_reduction(op: Op) -> Function:
    return functools.partial(INTEGER_UFUNCS[op.need(*INTEGER_UFUNCS)].reduce, keepdims=True)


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
    members, (write, write_flag) = _members(op, 1), _value_and_flag(op)

    def step(warp: Warp) -> None:
        leaders, is_leader = _lowest_members(members(warp).tobytes())
        write(warp, leaders)
        write_flag(warp, is_leader)

    return step


@functools.lru_cache(maxsize=1024)
def _lowest_members(members: bytes) -> tuple[Array, Array]:
    masks = np.frombuffer(members, uint32)
    lowest = np.bitwise_count(~masks & masks - 1).astype(uint32)
    return lowest, lowest == LANE_IDS


@instruction("activemask")
def activemask(op: Op) -> Step:
    write = op.destination(0, op.need("b32"))
    return lambda warp: write(warp, np.full(WARP_SIZE, warp.active, uint32))


@instruction("movmatrix")
def movmatrix(op: Op) -> Step:
    def transpose(rows: Array) -> Any:
        return np.ascontiguousarray(rows).view(uint16).reshape(8, 8).T.ravel().view(uint32)

    op.aligned()
    for modifier in ("m8n8", "trans", "b16"):
        op.need(modifier)
    return op.compute(transpose, "b32", "b32")

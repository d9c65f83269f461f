"""Bulk copies and reductions, with and without a tensor map."""

from collections.abc import Callable

import numpy as np

from blackwell_cts.formats import Array
from blackwell_cts.model import hazards
from blackwell_cts.model.block import Block
from blackwell_cts.model.hazards import Access, Unit
from blackwell_cts.model.instructions.tensormap import read_tensor_map
from blackwell_cts.model.mbarrier import MBarrier
from blackwell_cts.model.memory import Span, find_shared
from blackwell_cts.model.op import Op, Step, instruction
from blackwell_cts.model.ptx.syntax import Address
from blackwell_cts.model.reduce import OPERATIONS, reduce_into
from blackwell_cts.model.tma import walk
from blackwell_cts.model.tma.descriptor import Descriptor
from blackwell_cts.model.tma.walk import CHUNK, Chunks
from blackwell_cts.model.warp import Warp
from blackwell_cts.tensor_map import ELEMENT_BITS

_SHARED = ("shared::cta", "shared::cluster")
_BOX_ALIGNMENT = 128
_REDUCED_AS = {
    "UINT32": "u32",
    "INT32": "s32",
    "UINT64": "u64",
    "INT64": "s64",
    "FLOAT16": "f16",
    "BFLOAT16": "bf16",
    "FLOAT32": "f32",
}


def _each_lane(start: Callable[[Warp, int], None]) -> Step:
    def step(warp: Warp) -> None:
        for lane in warp.lanes:
            start(warp, lane)

    return step


def _destinations(
    op: Op, space: str, barrier_at: int, mask_at: int
) -> Callable[[Warp, int, Block], dict[Block, MBarrier]]:
    """Reads which blocks a copy to `block` really goes to, and the barrier that each signals."""
    op.need("mbarrier::complete_tx::bytes")
    for_pair = op.take("cta_group::1", "cta_group::2") == "cta_group::2"
    address = op.scalar(barrier_at, "address")
    mask = op.scalar(mask_at, "u16") if op.take("multicast::cluster") else None

    def read(warp: Warp, lane: int, block: Block) -> dict[Block, MBarrier]:
        owner, offset = find_shared(warp, "shared::cluster" if for_pair else space, address(warp, lane), 8, 8)
        blocks = warp.cluster.blocks_in(warp, mask(warp, lane)) if mask else [block]
        if not mask and owner.rank | for_pair != block.rank | for_pair:
            warp.fault("illegal-instruction", f"copies to {block}, but signals a barrier of {owner}")
        signalled = [to.peer(warp) if for_pair and (to.rank ^ owner.rank) & 1 else to for to in blocks]
        return {to: MBarrier.at(warp, at, offset, asynchronous=True) for to, at in zip(blocks, signalled, strict=True)}

    return read


def _start_load(
    warp: Warp, source: Span, offsets: Array, destinations: dict[Block, MBarrier], deliver: Callable[[Span], None]
) -> None:
    read = source.record(hazards.begin(warp, Unit.BULK, writes=False))
    for block, barrier in destinations.items():
        _start_delivery(warp, block.span(warp, offsets, CHUNK), barrier, deliver, read)


def _start_delivery(warp: Warp, span: Span, barrier: MBarrier, deliver: Callable[[Span], None], read: Access) -> None:
    reduces = warp.instruction.opcode.startswith("cp.reduce")
    write = span.record(hazards.begin(warp, Unit.BULK, writes=True, atomic=reduces))
    handed = warp.timeline.release()

    def complete() -> None:
        deliver(span)
        barrier.complete_bytes(warp, span.count * CHUNK, handed, read, write)

    warp.cluster.later(warp, complete)


def _start_store(warp: Warp, lane: int, source: Span, to: Span, deliver: Callable[[Span], None]) -> None:
    reduces = warp.instruction.opcode.startswith("cp.reduce")
    read = source.record(hazards.begin(warp, Unit.BULK, writes=False))
    write = to.record(hazards.begin(warp, Unit.BULK, writes=True, atomic=reduces))
    complete = warp.cluster.later(warp, lambda: deliver(to))
    warp.groups.add("bulk reads", 1 << lane, complete, read)
    warp.groups.add("bulk writes", 1 << lane, complete, write)


def _deliver(source: Callable[[], Array], operation: str, type: str) -> Callable[[Span], None]:
    def deliver(to: Span) -> None:
        if operation:
            reduce_into(to, operation, type, source())
        else:
            to.write(source())

    return deliver


@instruction("cp.async.bulk", "cp.reduce.async.bulk")
def bulk(op: Op) -> Step:
    op.skip("L2::cache_hint", "noftz", "bulk_group")
    to_space, from_space = op.need("global", *_SHARED), op.need("global", *_SHARED)
    operation = op.take(*OPERATIONS)
    type = op.type() if operation else ""
    to, origin, length = op.scalar(0, "address"), op.scalar(1, "address"), op.scalar(2, "u32")
    destinations = None if to_space == "global" else _destinations(op, to_space, 3, 4)

    def start(warp: Warp, lane: int) -> None:
        size = length(warp, lane)
        if size % CHUNK:
            warp.fault("illegal-instruction", f"the size {size} is not a multiple of {CHUNK}")
        source = Span.contiguous(warp, from_space, origin(warp, lane), size, CHUNK)
        deliver = _deliver(source.read, operation, type)
        if destinations:
            block, offset = find_shared(warp, to_space, to(warp, lane), size, CHUNK)
            _start_load(warp, source, np.arange(offset, offset + size, CHUNK), destinations(warp, lane, block), deliver)
        else:
            _start_store(warp, lane, source, Span.contiguous(warp, "global", to(warp, lane), size, CHUNK), deliver)

    return _each_lane(start)


def _box(op: Op, position: int, stores: bool) -> Callable[[Warp, int, int], tuple[Descriptor, Chunks]]:
    """Reads `[map, {coordinates}]`, and gives the chunks of the box when it lies at a shared offset."""
    rank = int(op.need("1d", "2d", "3d", "4d", "5d")[0])
    four_rows = op.take("tile", "tile::gather4", "tile::scatter4").endswith("4")
    operand = op.operands[position]
    assert isinstance(operand, Address)
    address, readers = op.scalar(operand, "address"), [op.scalar(item, "s32") for item in operand.coordinates]

    def read(warp: Warp, lane: int, shared: int) -> tuple[Descriptor, Chunks]:
        descriptor, at = read_tensor_map(warp, address(warp, lane)), [reader(warp, lane) for reader in readers]
        if len(descriptor.dims) != rank:
            warp.fault(
                "illegal-instruction", f"the instruction has rank {rank}, but its map has {len(descriptor.dims)}"
            )
        if at[0] * ELEMENT_BITS[descriptor.dtype] % (8 * CHUNK):
            warp.fault("illegal-instruction", f"the innermost coordinate {at[0]} is not on a 16-byte boundary")
        if stores and min(at) < 0:
            warp.fault("illegal-instruction", f"a store starts at the negative coordinates {at}")
        rows = [np.array(at[1:])] if four_rows else walk.tile_rows(descriptor, at)
        return descriptor, walk.chunks(descriptor, at[0], rows, shared)

    return read


@instruction("cp.async.bulk.tensor", "cp.reduce.async.bulk.tensor")
def bulk_tensor(op: Op) -> Step:
    op.skip("L2::cache_hint")
    to_space = op.need("global", *_SHARED)
    op.need("global", *_SHARED)
    return _each_lane(_tensor_store(op) if to_space == "global" else _tensor_load(op, to_space))


def _tensor_load(op: Op, space: str) -> Callable[[Warp, int], None]:
    to, box, destinations = op.scalar(0, "address"), _box(op, 1, stores=False), _destinations(op, space, 2, 3)

    def start(warp: Warp, lane: int) -> None:
        block, offset = find_shared(warp, space, to(warp, lane), CHUNK, _BOX_ALIGNMENT)
        descriptor, chunks = box(warp, lane, offset)
        fetched = chunks.inside > 0
        source = Span(warp, "global", chunks.addresses[fetched], CHUNK, chunks.inside[fetched])

        def deliver(span: Span) -> None:
            rows = np.zeros((span.count, CHUNK), np.uint8)
            rows[fetched] = source.read()
            span.write(walk.loaded(descriptor, rows, chunks.inside))

        _start_load(warp, source, chunks.shared, destinations(warp, lane, block), deliver)

    return start


def _tensor_store(op: Op) -> Callable[[Warp, int], None]:
    op.need("bulk_group")
    box, origin, operation = _box(op, 0, stores=True), op.scalar(1, "address"), op.take(*OPERATIONS)

    def start(warp: Warp, lane: int) -> None:
        block, offset = find_shared(warp, "shared::cta", origin(warp, lane), CHUNK, _BOX_ALIGNMENT)
        descriptor, chunks = box(warp, lane, offset)
        if operation and descriptor.dtype not in _REDUCED_AS:
            warp.fault("illegal-instruction", f"there is no {operation} of {descriptor.dtype}")
        stored = chunks.inside > 0  # a chunk that is partly inside the tensor is written whole
        source = block.span(warp, chunks.shared, CHUNK)
        deliver = _deliver(lambda: source.read()[stored], operation, _REDUCED_AS.get(descriptor.dtype, ""))
        _start_store(warp, lane, source, Span(warp, "global", chunks.addresses[stored], CHUNK), deliver)

    return start


@instruction("cp.async.bulk.prefetch")
def prefetch(op: Op) -> Step:
    op.skip("tensor", "1d", "2d", "3d", "4d", "5d", "L2", "global", "tile", "tile::gather4", "L2::cache_hint")
    return lambda warp: None


@instruction("cp.async.bulk.commit_group")
def commit_group(op: Op) -> Step:
    def step(warp: Warp) -> None:
        for kind in ("bulk reads", "bulk writes"):
            warp.groups.commit(kind, warp.active)

    return step


@instruction("cp.async.bulk.wait_group")
def wait_group(op: Op) -> Step:
    kinds, pending = ("bulk reads",) if op.take("read") else ("bulk reads", "bulk writes"), op.immediate(0)

    def step(warp: Warp) -> None:
        for kind in kinds:
            warp.groups.wait(kind, warp.active, pending)

    return step

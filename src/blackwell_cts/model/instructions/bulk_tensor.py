"""Copies, reductions and prefetches through a tensor map."""

from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.decode.per_lane import each_lane, each_store
from blackwell_cts.model.instructions.bulk import SHARED, destinations_operand
from blackwell_cts.model.machine.atomics import reduce_into
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.span import Span, find_shared
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.reductions import OPERATIONS
from blackwell_cts.model.ptx.syntax import Address
from blackwell_cts.model.tma import chunks, legality, transfer, walk
from blackwell_cts.model.tma.chunks import CHUNK, Chunks
from blackwell_cts.model.tma.tensor_maps import begin_use, read_tensor_map
from blackwell_cts.tensor_map import ELEMENT_BITS, Im2col, Im2colWide, Tiled

_TILE_ALIGNMENT = 128
_TYPE_PREFIXES = {"U": "u", "I": "s", "F": "f", "T": "f", "B": "bf"}  # by the first letter of a map's element type


class _Box:
    """The operand `[map, {coordinates}]`, with the im2col operand at `info_at` if the mode has one."""

    def __init__(self, op: Op, position: int, info_at: int | None, to_cluster: bool = False) -> None:
        self.rank, self.mode = int(op.need("1d", "2d", "3d", "4d", "5d")[0]), op.take(*legality.MODES) or "tile"
        self.stores, self.reduction, self.target = info_at is None, op.take(*OPERATIONS), op.symbols.target
        self.to_cluster, operand = to_cluster, op.operands[position]
        assert isinstance(operand, Address)
        self.address, self.at = op.scalar(operand, "address"), [op.scalar(at, "s32") for at in operand.coordinates]
        info = op.items(info_at) if info_at and self.mode.startswith("im2col") else ()
        self.info = [op.scalar(item, "u16") for item in info]

    def chunks(self, warp: Warp, lane: int, shared: int) -> Chunks:
        """The box's chunks when its tile lies at a shared offset."""
        fields = read_tensor_map(warp, self.address(warp, lane))
        at, info = ([read(warp, lane) for read in readers] for readers in (self.at, self.info))
        request = walk.Request(self.mode, at, info, self.stores, self.reduction, self.to_cluster)
        warp.notify("tensor copy", fields=fields, request=request)
        for problem in legality.problems(fields, request, self.rank, self.target):
            warp.fault("illegal-instruction", problem)
        assert isinstance(fields, Tiled | Im2col | Im2colWide)
        elements = fields.box[0] if isinstance(fields, Tiled) else fields.channels
        return chunks.cut(fields, walk.rows(fields, request), elements, shared)


@instruction("cp.async.bulk.tensor", "cp.reduce.async.bulk.tensor")
def bulk_tensor(op: Op) -> Step:
    op.skip("L2::cache_hint")
    to_space = op.need("global", *SHARED)
    op.need("global", *SHARED)
    return _store(op) if to_space == "global" else _load(op, to_space)


def _load(op: Op, space: str) -> Step:
    to, operand = op.scalar(0, "address"), _Box(op, 1, info_at=3, to_cluster=space == "shared::cluster")
    destinations = destinations_operand(op, space, 2, 4 if operand.info else 3)

    def start(warp: Warp, lane: int) -> None:
        block, offset = find_shared(warp, space, to(warp, lane), CHUNK, _TILE_ALIGNMENT)
        box = operand.chunks(warp, lane, offset)
        source, receivers = transfer.global_span(warp, box, reads=True), destinations(warp, lane, block)

        def deliver(span: Span) -> None:
            span.write(box.loaded(source.read()))

        map_reads = begin_use(warp, 1 << lane, operand.address(warp, lane))
        transfer.start_load(warp, source, box.shared, receivers, deliver, box.size * len(box.shared), *map_reads)

    return each_lane(start)


def _store(op: Op) -> Step:
    op.need("bulk_group")
    operand, origin = _Box(op, 0, info_at=None), op.scalar(1, "address")

    def start(warp: Warp, lane: int, lanes: int) -> None:
        block, offset = find_shared(warp, "shared::cta", origin(warp, lane), CHUNK, _TILE_ALIGNMENT)
        box = operand.chunks(warp, lane, offset)
        source, dtype = block.span(warp, box.shared, CHUNK), box.fields.dtype

        def deliver(span: Span) -> None:
            rows = box.stored(source.read()).reshape(-1, span.width)
            if operand.reduction:
                type = f"{_TYPE_PREFIXES[dtype[0]]}{ELEMENT_BITS[dtype]}"
                reduce_into(span, operand.reduction, type, rows, flushes=dtype.endswith("FTZ"))
            else:
                span.write(rows)

        begin_use(warp, lanes, operand.address(warp, lane))
        transfer.start_store(warp, lanes, source, transfer.global_span(warp, box, reads=False), deliver)

    return each_store(start, [operand.address, *operand.at, origin], bool(operand.reduction))


@instruction("cp.async.bulk.prefetch.tensor")
def prefetch(op: Op) -> Step:
    op.skip("L2", "global", "L2::cache_hint")
    operand = _Box(op, 0, info_at=1)

    def check(warp: Warp, lane: int) -> None:
        operand.chunks(warp, lane, 0)

    return each_lane(check)

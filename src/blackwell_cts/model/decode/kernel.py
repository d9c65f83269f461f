"""Decoding a kernel, once: each statement becomes an instruction with a step."""

import functools

from blackwell_cts.errors import UnsupportedInstruction
from blackwell_cts.model.decode.batches import mark_runs_of_copies, mark_stretches
from blackwell_cts.model.decode.data_flow import DataFlow, flow_of
from blackwell_cts.model.decode.inlining import FlatKernel
from blackwell_cts.model.decode.observer import Observer, observed
from blackwell_cts.model.decode.op import DECODERS, Op
from blackwell_cts.model.decode.source import Origin, Sources
from blackwell_cts.model.machine import wgmma_registers
from blackwell_cts.model.machine.program import Instruction, Program, Step
from blackwell_cts.model.machine.warp import Warp


def decode_kernel(
    kernel: FlatKernel, sources: Sources, registers_at_entry: int | None, observer: Observer | None
) -> Program:
    ops: list[Op] = []
    flow = DataFlow(ops)
    ops += [Op(it.opcode, _family(it.opcode), it.operands, frame, flow) for it, frame in kernel.statements]
    code = [_decode(index, ops[index], Origin(sources, it)) for index, (it, _) in enumerate(kernel.statements)]
    watched = flow.reaching_wgmma()
    for op, instruction in zip(ops, code, strict=True):
        if observer:
            instruction.step = observed(instruction.step, op, observer)
        if written := watched and sorted(watched.intersection(op.written)):
            instruction.step = wgmma_registers.watched(instruction.step, written, op.copied)
    mark_runs_of_copies(ops, code)
    # A wgmma's findings name the instruction that uses its register.
    stretches = [] if watched else mark_stretches(ops, code)
    if any(op.name == "tcgen05.ld" for op in ops):
        stretch_at = {indices.start: ops[indices.start : indices.stop] for indices in stretches}
        for op, instruction in zip(ops, code, strict=True):
            instruction.flow = flow_of(op, stretch_at.get(instruction.index, ()))
    return Program(
        target=kernel.target,
        code=code,
        initial_registers=kernel.initial_registers,
        parameter_offsets=kernel.parameter_offsets,
        parameter_size=kernel.parameter_size,
        local_size=kernel.local_size,
        dynamic_shared_start=kernel.dynamic_shared_start,
        registers_at_entry=registers_at_entry,
        parameter_names=functools.partial(sources.parameter_names, kernel.entry, len(kernel.parameter_offsets)),
    )


def _step(op: Op) -> Step:
    if not op.name:
        raise UnsupportedInstruction(f"the model lacks {op.opcode}")
    try:
        step = DECODERS[op.name](op)
    except (UnsupportedInstruction, LookupError, ValueError):
        if not op.missing:  # otherwise the decoder tripped over the modifier that stood in for the missing one
            raise
    if op.modifiers:
        raise op.unsupported("." + ", .".join(dict.fromkeys(op.modifiers)))
    if op.missing:
        raise op.unsupported(f"forms without .{op.missing[0]}" if len(op.missing) == 1 else "this mix of modifiers")
    return step


def _decode(index: int, op: Op, origin: Origin) -> Instruction:
    statement = origin.statement
    try:
        step = _step(op)
    except UnsupportedInstruction as error:
        step = functools.partial(_refuse, str(error))
        op.is_lanewise = False
    guard = op.source(statement.guard, "pred") if statement.guard else None
    op.guard = op.read[-1] if guard else None
    return Instruction(
        index,
        statement.opcode,
        step,
        guard,
        op.member_mask,
        op.is_aligned,
        op.needs_every_lane,
        is_plain=not (guard or op.member_mask or op.is_aligned),
        successors=op.successors,
        origin=origin,
    )


@functools.cache
def _family(opcode: str) -> str:
    name = opcode
    while name and name not in DECODERS:
        name = name.rpartition(".")[0]
    return name


def _refuse(reason: str, warp: Warp) -> None:
    """An instruction that the model lacks stops a kernel only if it is reached."""
    raise UnsupportedInstruction(f"{reason}, at {warp.instruction.place}")

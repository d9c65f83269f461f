"""Running an unrolled loop's arithmetic side by side, since numpy takes as long for 32 lanes as for hundreds.

In a stretch of instructions that only compute registers from registers, nothing shows the order of those that do not
depend on each other. So one step runs for all that are alike, on their lanes laid end to end.
"""

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterator
from types import SimpleNamespace
from typing import cast

from blackwell_cts.formats import uint8
from blackwell_cts.model.decode.op import Op
from blackwell_cts.model.decode.registers import end_to_end
from blackwell_cts.model.machine.lanes import WARP_SIZE
from blackwell_cts.model.machine.program import Instruction, Step
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.ptx.syntax import Immediate, Register

_SHORTEST_STRETCH = 8
_SMALLEST_BATCH = 3


def mark_stretches(ops: list[Op], code: list[Instruction]) -> list[range]:
    """Give the first instruction of each stretch a way to run it all. Returns the stretches."""
    for indices in (stretches := list(_stretches(ops))):
        code[indices.start].stretch = _Stretch({ops[index]: code[index].step for index in indices}, indices.stop)
        code[indices.start].is_plain = False
    return stretches


def mark_runs_of_copies(ops: list[Op], code: list[Instruction]) -> None:
    """Find the cp.async that only arithmetic parts from the next. No finding could tell the two apart."""
    targets, latest = _branch_targets(ops), None
    for index, op in enumerate(ops):
        is_copy = op.name in ("cp.async.ca", "cp.async.cg") and op.guard is None
        if index in targets or not (is_copy or (op.is_lanewise and op.guard is None)):
            latest = None
        if is_copy:
            if latest is not None and (ops[latest].opcode, ops[latest].operands[2]) == (op.opcode, op.operands[2]):
                ops[latest].is_continued = code[latest].lines == code[index].lines
            latest = index


def _branch_targets(ops: list[Op]) -> set[int]:
    return {target for op in ops if op.successors for target in op.successors}


def _stretches(ops: list[Op]) -> Iterator[range]:
    targets, start = _branch_targets(ops), 0
    for index, op in enumerate(ops):  # the last is an exit
        fits = op.is_lanewise and op.guard is None and all(type(it) in (Register, Immediate) for it in op.operands)
        if not fits or index in targets:
            if index - start >= _SHORTEST_STRETCH:
                yield range(start, index)
            start = index if fits else index + 1


class _Stretch:
    def __init__(self, steps: dict[Op, Step], end: int) -> None:
        self._step_of, self._end = steps, end

    def __call__(self, warp: Warp) -> int:
        for step in self._steps:
            step(warp)
        return self._end

    @functools.cached_property
    def _steps(self) -> list[Step]:
        steps: list[Step] = []
        for alike in _in_dependence_order(list(self._step_of)):
            if len(alike) >= _SMALLEST_BATCH:
                steps.append(_side_by_side(alike, self._step_of[alike[0]]))
            else:
                steps += [self._step_of[op] for op in alike]
        return steps


def _in_dependence_order(ops: list[Op]) -> list[list[Op]]:
    """Groups of instructions of one form. Each follows those that write what it uses, or read what it writes."""
    levels: dict[int, dict[Hashable, list[Op]]] = defaultdict(lambda: defaultdict(list))
    written_at: dict[int, int] = defaultdict(int)  # the level of each register's latest write
    used_at: dict[int, int] = defaultdict(int)  # and of its latest read or write
    for op in ops:
        (result,) = op.written
        level = 1 + max([used_at[result], *(written_at[register] for register in op.read)])
        levels[level][_form(op)].append(op)
        written_at[result] = level
        for register in (result, *op.read):
            used_at[register] = max(used_at[register], level)
    return [alike for level in sorted(levels) for alike in levels[level].values()]


def _form(op: Op) -> Hashable:
    """What two instructions have in common if either one's step can do the other's work."""
    types = (operand.type if isinstance(operand, Register) else None for operand in op.operands)
    return op.opcode, *types, *map(op.read.index, op.read)


def _side_by_side(ops: list[Op], first_step: Step) -> Step:
    results = [op.written[0] for op in ops]
    # For each source of the first instruction, that source of them all.
    sources = {indices[0]: indices for indices in zip(*(op.read for op in ops), strict=True)}

    def step(warp: Warp) -> None:
        wide = {first: end_to_end(warp, indices, uint8) for first, indices in sources.items()}
        first_step(cast(Warp, SimpleNamespace(registers=wide, mask=None)))
        registers, values = warp.registers, wide[results[0]].reshape(-1, WARP_SIZE)
        for row, index in enumerate(results):
            registers[index] = values[row]

    return step

"""Running an unrolled loop's arithmetic side by side, since numpy takes as long for 32 lanes as for hundreds.

In a stretch of instructions that only compute registers from registers, nothing shows the order of those that do not
depend on each other. So one step runs for all that are alike, on their lanes laid end to end.

A short stretch with few inputs tends to be a loop's bookkeeping, which every warp repeats. Its results are remembered.
"""

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterator
from types import SimpleNamespace
from typing import cast

from blackwell_cts.formats import uint8
from blackwell_cts.model.decode.op import Op
from blackwell_cts.model.decode.registers import end_to_end
from blackwell_cts.model.machine.program import Instruction, Step
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.ptx.syntax import Immediate, Operand, Register

_SHORTEST_STRETCH = 3
_SHORTEST_REORDERED = 8
_SMALLEST_BATCH = 3
_MOST_REMEMBERED_INPUTS = 8
_MOST_REMEMBERED_OUTPUTS = 32
_MOST_REMEMBERED_RESULTS = 256  # of one stretch
_MOST_MISSES = 40  # in a row, after which a stretch is taken never to repeat; more than a block has warps


def mark_stretches(ops: list[Op], code: list[Instruction]) -> list[range]:
    """Give the first instruction of each stretch a way to run it all. Returns the stretches."""
    variables = {register for op in ops for register in op.written}
    for indices in (stretches := list(_stretches(ops))):
        steps = {ops[index]: code[index].step for index in indices}
        code[indices.start].stretch = _Stretch(steps, indices.stop, variables)
        code[indices.start].is_plain = False
    return stretches


def mark_runs_of_copies(ops: list[Op], code: list[Instruction]) -> None:
    """Mark each cp.async that only arithmetic separates from the next, since no finding could tell the two apart."""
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
        fits = op.is_lanewise and op.guard is None and all(type(it) in (Register, Immediate) for it in _items(op))
        if not fits or index in targets:
            if index - start >= _SHORTEST_STRETCH:
                yield range(start, index)
            start = index if fits else index + 1


def _items(op: Op) -> Iterator[Operand]:
    return (item for operand in op.operands for item in op.items(operand))


class _Stretch:
    def __init__(self, steps: dict[Op, Step], end: int, variables: set[int]) -> None:
        """`variables` are the kernel's registers that do not hold constants."""
        self._step_of, self._end, self._variables = steps, end, variables

    def __call__(self, warp: Warp) -> int:
        (inputs, outputs), registers = self._inputs_and_outputs, warp.registers
        is_small = len(inputs) <= _MOST_REMEMBERED_INPUTS and len(outputs) <= _MOST_REMEMBERED_OUTPUTS
        if not is_small or (memo := warp.grid.memos[self]).misses_in_a_row == _MOST_MISSES:
            self._run(warp)
        elif results := memo.results.get(key := b"".join([registers[index].tobytes() for index in inputs])):
            memo.misses_in_a_row = 0
            for index, value in results:
                registers[index] = value
        else:
            self._run(warp)
            memo.misses_in_a_row += 1
            if len(memo.results) == _MOST_REMEMBERED_RESULTS:
                memo.results.clear()
            memo.results[key] = [(index, registers[index]) for index in outputs]
        return self._end

    def _run(self, warp: Warp) -> None:
        for step in self._steps:
            step(warp)

    @functools.cached_property
    def _inputs_and_outputs(self) -> tuple[list[int], list[int]]:
        inputs: set[int] = set()
        outputs: set[int] = set()
        for op in self._step_of:
            inputs.update(index for index in op.read if index not in outputs)
            outputs.update(op.written)
        return list(inputs & self._variables), list(outputs)

    @functools.cached_property
    def _steps(self) -> list[Step]:
        if len(self._step_of) < _SHORTEST_REORDERED:
            return list(self._step_of.values())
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
        level = 1 + max([*map(used_at.__getitem__, op.written), *map(written_at.__getitem__, op.read)])
        levels[level][_form(op)].append(op)
        for register in op.written:
            written_at[register] = level
        for register in op.written + op.read:
            used_at[register] = max(used_at[register], level)
    return [alike for level in sorted(levels) for alike in levels[level].values()]


def _form(op: Op) -> Hashable:
    """A key that two instructions share if the step of either can do the work of the other."""
    types = (operand.type if isinstance(operand, Register) else None for operand in _items(op))
    return op.opcode, len(op.written), *types, *map(op.read.index, op.read)


def _side_by_side(ops: list[Op], first_step: Step) -> Step:
    # For each result and each source of the first instruction, that register in every instruction.
    results = list(zip(*(op.written for op in ops), strict=True))
    sources = {indices[0]: indices for indices in zip(*(op.read for op in ops), strict=True)}

    def step(warp: Warp) -> None:
        wide = {first: end_to_end(warp, indices, uint8) for first, indices in sources.items()}
        first_step(cast(Warp, SimpleNamespace(registers=wide, mask=None)))
        registers = warp.registers
        for indices in results:
            values = wide[indices[0]].reshape(len(indices), -1)
            for row, index in enumerate(indices):
                registers[index] = values[row]

    return step

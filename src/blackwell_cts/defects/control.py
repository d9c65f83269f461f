"""Finds the registers that control a kernel, which a rare defect leaves alone so that no kernel faults or hangs.

This is a backward slice from each address, guard predicate, mask, descriptor and so on: a value "steers" if it can
reach one. The slice passes through SMEM, local memory and TMEM, and stops at floating-point results. Every operand of
an unknown instruction is taken to steer.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from blackwell_cts.defects.statements import Register, Statement

Holder: TypeAlias = Register | str  # a register, or all of one kind of memory

_OF_NUMBERS = "add|sub|mul|mad|fma|div|min|max|abs|neg|copysign|rcp|sqrt|rsqrt|sin|cos|lg2|ex2|tanh"
_OF_BITS = (
    "addc|subc|madc|mul24|mad24|sad|rem|dp4a|dp2a|and|or|xor|not|cnot|lop3|shl|shr|shf|prmt|popc|clz|brev|bfind|bfe|bfi"
    "|bmsk|szext|mov|movmatrix|cvt|selp|slct|set|setp|testp"
)
_PLAIN = re.compile(rf"(?:{_OF_NUMBERS}|{_OF_BITS})\.")
_ACROSS_LANES = re.compile(r"(?:shfl|vote|match|redux)\.")
_LOAD = re.compile(r"(?:ld|ldu|ldmatrix|atom|tcgen05\.ld)\.")
_STORE = re.compile(r"(?:st|stmatrix|red|tcgen05\.st)\.(?!bulk|param)")
_FLAG = re.compile(r"\.(?:release|relaxed|volatile)\b")  # what another kernel may be waiting for
_FLOAT_RESULT = re.compile(
    rf"(?:{_OF_NUMBERS}|mma|wgmma)\..*f(?:16|32|64)|cvt\.(?:\w+\.)*(?:[bt]?f\d\d|u?e\dm\d)\w*\.\w+$"
    r"|tcgen05\.ld"  # accumulators, which often leave through the SMEM that also holds TMEM's address
)
# Tensor maps, sparsity metadata and block scales have rules to keep, and their instructions read them from memory.
_MAP_IN_MEMORY = re.compile(r"(?:fence\.proxy\.)?tensormap")
_RULES_IN_TMEM = re.compile(r"tcgen05\.mma\S*\.(?:sp|block_scale)\b")
_TRACKED = ("shared", "local", "tmem")  # whatever else steers from global memory is the host's


class Flow(NamedTuple):
    """One statement's operands, by their use."""

    results: Sequence[Holder] = ()
    data: Sequence[Holder] = ()
    control: Sequence[Register] = ()


def flow_of(statement: Statement) -> Flow:
    opcode, operands, registers = statement.opcode, statement.operands, statement.registers_in
    if _PLAIN.match(opcode):
        return Flow(registers(operands[0]), registers(*operands[1:]))
    if _ACROSS_LANES.match(opcode):
        return Flow(registers(operands[0]), registers(*operands[1:-1]), registers(operands[-1]))
    if opcode.startswith("mma."):
        return Flow(registers(operands[0]), registers(*operands[1:4]), registers(*operands[4:]))
    if opcode.startswith("wgmma.mma_async"):
        vectors = 2 if operands[1].startswith("{") else 1
        return Flow(registers(operands[0]), registers(*operands[:vectors]), registers(*operands[vectors:]))
    is_load, is_store = _LOAD.match(opcode), _STORE.match(opcode) and not _FLAG.search(opcode)
    if is_load or is_store:
        addresses = registers(*(operand for operand in operands if operand.startswith("[")))
        values = registers(*(operand for operand in operands[1:] if not operand.startswith("[")))
        memories = _memories_of(opcode)
        if is_store:
            return Flow(memories, values, addresses)
        written = memories if opcode.startswith("atom.") else []
        read = [memory for memory in memories if memory in _TRACKED]
        return Flow([*registers(operands[0]), *written], [*values, *read], addresses)
    return Flow(control=registers(*operands))


def steering_results(statements: Sequence[Statement], flows: Sequence[Flow]) -> list[set[Holder]]:
    """For each statement of a function, the results that can reach an address, a branch or another control operand."""
    opcodes = {statement.opcode for statement in statements}
    memories: set[Holder] = set()  # other threads write them too, so their order in the text means nothing
    if any(map(_MAP_IN_MEMORY.match, opcodes)):
        memories |= {"global", "shared"}
    if any(map(_RULES_IN_TMEM.match, opcodes)):
        memories |= {"tmem", "shared"}
    at_label: dict[str, set[Holder]] = defaultdict(set)
    known = -1
    while True:
        found = list(_backward_pass(statements, flows, at_label, memories))
        if known == (known := len(memories) + sum(map(len, at_label.values()))):
            return found[::-1]


def _backward_pass(
    statements: Sequence[Statement], flows: Sequence[Flow], at_label: dict[str, set[Holder]], memories: set[Holder]
) -> Iterator[set[Holder]]:
    """Yield each statement's steering results, the last first, and add what is learnt to `at_label` and `memories`."""
    live: set[Holder] = set()  # the registers whose present values steer
    for statement, flow in zip(reversed(statements), reversed(flows), strict=True):
        if (name := statement.opcode.partition(".")[0]) in ("bra", "brx"):
            targets = [at_label[statement.operands[0]]] if name == "bra" else at_label.values()
            live = live.union(*targets) if statement.guard else set().union(*targets)
        yield (steering := {result for result in flow.results if result in live or result in memories})
        if not statement.guard:
            live -= steering
        if steering and not has_float_result(statement):
            for source in flow.data:
                (memories if isinstance(source, str) else live).add(source)
        live.update(flow.control, statement.registers_in(statement.guard))
        for label in statement.labels:
            at_label[label] |= live


def has_float_result(statement: Statement) -> bool:
    return bool(_FLOAT_RESULT.match(statement.opcode))


def _memories_of(opcode: str) -> list[str]:
    if opcode.startswith("tcgen05."):
        return ["tmem"]
    if space := re.search(r"\.(global|shared|local|param|const)\b", opcode):
        return [space[1]]
    return ["shared"] if "matrix" in opcode else ["global", "shared", "local"]

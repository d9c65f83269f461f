"""Where the values in a kernel's registers go, for the checks that depend on what a value is used for."""

import functools
from collections import defaultdict
from collections.abc import Iterable

from blackwell_cts.model.decode.op import Op, Stores
from blackwell_cts.model.machine.program import Flow
from blackwell_cts.model.ptx.syntax import Register

_WITH_EFFECTS = ("atom", "bar", "mbarrier")  # how the opcodes start that do more than write their registers
_STORES = ("st", "stmatrix", "st.async", "atom", "red", "red.async", "tcgen05.st")


def flow_of(op: Op, stretch: Iterable[Op]) -> Flow:
    """How values pass through `op`. If it starts a stretch of arithmetic, `stretch` has that stretch's instructions."""
    guard = () if op.guard is None else (op.guard,)
    operands = op.read[:-1] if guard else op.read
    stores = op.name in _STORES
    computes = bool(op.written) and not (op.addressing or op.name.startswith(_WITH_EFFECTS) or ".cc" in op.opcode)
    return Flow(
        registers=frozenset(register for it in (op, *stretch) for register in (*it.read, *it.written)),
        written=op.written,
        guard=guard,
        data=operands if computes or stores else (),
        others=op.addressing if computes or stores else operands,
        computes=computes,
        selects=op.name == "selp" and [type(it) for it in op.operands[3:]] == [Register] and len(operands) == 3,
        stores=stores,
    )


class DataFlow:
    """The data flow of a decoded kernel. A register counts as one value, wherever it is written."""

    def __init__(self, ops: list[Op]) -> None:
        self._ops = ops
        self._stores: dict[Op, Stores | None] = {}

    def is_used(self, op: Op) -> bool:
        return any(register in self._readers for register in op.written)

    def feeds_a_cas(self, op: Op) -> bool:
        """Whether an atom.cas compares the unchanged result of `op` with memory."""
        return not self._compared.isdisjoint(op.written)

    def feeds_a_branch(self, op: Op) -> bool:
        return not self._steering.isdisjoint(op.written)

    def only_stores(self, op: Op) -> Stores | None:
        """The predicated stores that the results of `op` lead to, or None if they lead to anything else."""
        if op not in self._stores:
            self._stores[op] = self._follow(op)
        return self._stores[op]

    def reaching_wgmma(self) -> set[int]:
        """The registers that a wgmma takes, and those that are copied into them."""
        return self._copied_into({register for op in self._ops for register in op.wgmma_registers})

    def _follow(self, origin: Op) -> Stores | None:
        stores, crosses_lanes = set(), False
        seen, pending = set(origin.written), list(origin.written)
        while pending:
            register = pending.pop()
            for index in self._readers.get(register, ()):
                op = self._ops[index]
                if op.name == "st" and op.guard not in (None, register):
                    stores.add(index)
                elif not op.written or op.name.startswith(_WITH_EFFECTS):
                    return None
                crosses_lanes |= op.is_aligned or bool(op.member_mask)
                pending += set(op.written) - seen
                seen.update(op.written)
        return Stores(stores, crosses_lanes) if stores else None

    @functools.cached_property
    def _readers(self) -> dict[int, list[int]]:
        """The index of each instruction that reads each register."""
        readers = defaultdict(list)
        for index, op in enumerate(self._ops):
            for register in (*op.read, *op.wgmma_registers):
                readers[register].append(index)
        return dict(readers)

    @functools.cached_property
    def _compared(self) -> set[int]:
        return self._copied_into({register for op in self._ops for register in op.cas_expects})

    @functools.cached_property
    def _steering(self) -> set[int]:
        return _sources_of({register for op in self._ops if op.successors for register in op.read}, self._ops)

    def _copied_into(self, registers: set[int]) -> set[int]:
        return _sources_of(registers, (op for op in self._ops if op.copied))


def _sources_of(registers: set[int], through: Iterable[Op]) -> set[int]:
    """These registers, and every register whose value reaches them through these instructions."""
    inputs: dict[int, list[int]] = defaultdict(list)
    for op in through if registers else ():
        for register in op.written:
            inputs[register] += op.copied or op.read
    found, latest = set(registers), registers
    while latest := {source for register in latest for source in inputs[register]} - found:
        found |= latest
    return found

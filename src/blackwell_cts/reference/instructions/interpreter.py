"""Runs statements on named registers, and tracks which results the ISA leaves undefined."""

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.reference.instructions import atomic, comparison, conversion, floating, integer, logic, warp
from blackwell_cts.reference.instructions.opcode import Opcode
from blackwell_cts.reference.instructions.results import Approximate, Exact, Result

_FAMILIES = (integer, logic, floating, comparison, conversion, warp, atomic)
_CARRY = "CC.CF"

# The ISA lets 16-bit integer arithmetic leave extra bits in a 32-bit register, which only cvt is sure to remove.
_LEAVES_EXTRA_BITS = re.compile(r"(add|sub|neg|abs|sad|not|shl|mul\.lo|mad\.lo|mad\.hi)\.[bsu]16")
_PASSES_EXTRA_BITS_ON = re.compile(r"(add|sub|neg|not|shl|mul\.lo|mad\.lo|and|or|xor|selp)\.[bsu]16")
_REMOVES_EXTRA_BITS = re.compile(r"cvt\.[su]\d+\.[su](8|16)")


class Threads:
    """Whole warps, in which element i of each array is lane i % 32.

    `[name]` is memory of the thread's own, which starts as zeros and is always accessed at one size.
    """

    def __init__(self, operands: Mapping[str, Array]) -> None:
        self._values: dict[str, Result] = {name: Exact(bits) for name, bits in operands.items()}
        self._with_extra_bits: set[str] = set()
        self._zeros = np.zeros_like(next(iter(operands.values())))

    def __getitem__(self, operand: str) -> Result:
        """A register, a constant or a cell of memory."""
        if operand.startswith(("0f", "0d")):  # a float's bits
            operand = f"0x{operand[2:]}"
        if operand.lstrip("-")[0].isdigit():
            return Exact(self._zeros + int(operand, 0) % 2**64)
        return self._values.get(operand, Exact(self._zeros)) if operand.startswith("[") else self._values[operand]

    def run(self, statements: str) -> None:
        for statement in filter(str.strip, statements.split(";")):
            opcode, *operands = re.findall(r"[^\s,{}]+", statement)
            if opcode.startswith("@"):
                self._execute_where(opcode[1:], Opcode(operands[0]), operands[1:])
            elif opcode.startswith("mov.") and re.match(r"\s*\S+\s+\{", statement):
                self._split(Opcode(opcode), *operands)
            else:
                self._execute(Opcode(opcode), operands)

    def _execute_where(self, guard: str, op: Opcode, operands: list[str]) -> None:
        """The destination must hold an integer already."""
        before, holds = self._exact(operands[0]), self._exact(guard.lstrip("!"))
        self._execute(op, operands)
        after, runs = self._exact(operands[0]), (holds.bits != 0) != guard.startswith("!")
        is_specified = holds.is_specified & np.where(runs, after.is_known_as("b64"), before.is_known_as("b64"))
        self._values[operands[0]] = Exact(np.where(runs, after.bits, before.bits), is_specified=is_specified)

    def _split(self, op: Opcode, low: str, high: str, source: str) -> None:
        whole, half = self._exact(source), op.width // 2
        for name, bits in (low, whole.bits & (1 << half) - 1), (high, whole.bits >> half):
            self._values[name] = Exact(bits, is_specified=whole.is_known_as(op.type))

    def _execute(self, op: Opcode, operands: list[str]) -> None:
        if op.text == "bar.warp.sync":  # the lanes are never apart
            return
        if re.fullmatch(atomic.ATOM + r"exch\.b(32|64)", op.text):
            destination, cell, source = operands
            self._values |= {destination: self[cell], cell: self[source]}
            return
        destinations, sources = _destinations_and_sources(op, operands)
        written = dict(zip(destinations, self._results(op, sources), strict=True))
        if op.name == "atom":
            written[operands[0]] = self[operands[1]]
        self._values |= written
        passes_on = _PASSES_EXTRA_BITS_ON.fullmatch(op.text) and self._with_extra_bits.intersection(sources)
        self._with_extra_bits -= written.keys()
        if passes_on or _LEAVES_EXTRA_BITS.fullmatch(op.text):
            self._with_extra_bits |= written.keys()

    def _results(self, op: Opcode, sources: list[str]) -> list[Result]:
        instruction, values = _find(op.text), [self._exact(source) for source in sources]
        is_known = np.ones(len(self._zeros), bool)
        for value in values:
            is_known &= value.is_known_as(op.type)
        if self._with_extra_bits.intersection(sources):
            is_known &= bool(_PASSES_EXTRA_BITS_ON.fullmatch(op.text) or _REMOVES_EXTRA_BITS.fullmatch(op.text))
        if instruction in warp.INSTRUCTIONS.values():
            is_known = np.repeat(is_known.reshape(-1, warp.LANES).all(axis=1), warp.LANES)
        results = instruction(op, *(value.bits for value in values))
        return [_only_where(is_known, result) for result in (results if isinstance(results, list) else [results])]

    def _exact(self, source: str) -> Exact:
        """Nothing is known of the bits of an approximation."""
        value = self[source]
        return Exact(self._zeros, is_specified=np.False_) if isinstance(value, Approximate) else value


@functools.cache
def _find(opcode: str) -> Callable[..., Result | list[Exact]]:
    for family in _FAMILIES:
        for pattern, instruction in family.INSTRUCTIONS.items():
            if re.fullmatch(pattern, opcode):
                return instruction  # type: ignore[no-any-return]
    raise NotImplementedError(f"no reference for {opcode}")


def _destinations_and_sources(op: Opcode, operands: list[str]) -> tuple[list[str], list[str]]:
    if any("|" in operand or "!" in operand for operand in operands):
        raise NotImplementedError(f"no reference for {op.text} with a second destination or a negated source")
    match op.name:
        case "atom":
            return operands[1:2], operands[1:]
        case "stmatrix":
            return _words_of_row(operands[0]), operands[1:]
        case "ldmatrix":
            return operands[:-1], _words_of_row(operands[-1])
    return [operands[0], *[_CARRY] * ("cc" in op)], [*operands[1:], *[_CARRY] * (op.name == "addc")]


def _words_of_row(address: str) -> list[str]:
    return [f"{address}.{word}" for word in "xyzw"]


def _only_where(is_known: Array, result: Result) -> Result:
    if isinstance(result, Exact):
        return replace(result, is_specified=result.is_specified & is_known)
    allowed = result.allowed
    return replace(result, allowed=allowed._replace(is_specified=allowed.is_specified & is_known[:, None]))

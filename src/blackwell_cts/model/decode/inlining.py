"""A kernel as one flat list of statements: its calls inlined, its variables placed, its registers numbered."""

import functools
from dataclasses import dataclass, field, replace

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.model.decode.layout import Layout, Places
from blackwell_cts.model.decode.registers import constant
from blackwell_cts.model.machine.addresses import SHARED_START, align_up
from blackwell_cts.model.machine.lanes import WARP_SIZE
from blackwell_cts.model.numerics.types import TYPES
from blackwell_cts.model.ptx.call_chains import Location
from blackwell_cts.model.ptx.syntax import (
    Function,
    Immediate,
    Label,
    Name,
    Not,
    Ptx,
    Register,
    Statement,
    Variable,
    Vector,
)

_EXIT = Statement("exit", (), None, 0, None)
_UNWRITTEN = 0xBD  # in each byte of a register that nothing has written
_DYNAMIC_ALIGNMENT = 16  # of dynamic shared memory, at least


@dataclass
class Frame:
    """One inlined copy of a function, with registers, labels and local variables of its own."""

    kernel: "FlatKernel"
    target: str
    places: Places
    called_from: tuple[Location | None, ...] = ()
    labels: dict[Label, int] = field(default_factory=dict)
    registers: dict[Register, int] = field(default_factory=dict)
    constants: dict[tuple[Immediate, str], int] = field(default_factory=dict)

    def register(self, register: Register) -> int:
        if (index := self.registers.get(register)) is None:
            index = self.registers[register] = len(self.kernel.initial_registers)
            self.kernel.initial_registers.append(_unwritten(register.type))
        return index

    def constant(self, immediate: Immediate, type: str) -> int:
        """The index of a register that starts with this value, and that nothing writes."""
        if (index := self.constants.get((immediate, type))) is None:
            index = self.constants[immediate, type] = len(self.kernel.initial_registers)
            self.kernel.initial_registers.append(constant(immediate, type))
        return index

    def variable(self, variable: Variable) -> tuple[str, int]:
        return self.places.get(variable) or self.kernel.places[variable]

    def label(self, label: Label) -> int:
        return self.labels[label]


class FlatKernel:
    def __init__(self, ptx: Ptx, entry: str, target: str, module_places: Places) -> None:
        self.entry, self.target = entry, target
        self.places = dict(module_places)
        self.initial_registers: list[Array] = []  # grows as the statements are decoded
        self.statements: list[tuple[Statement, Frame]] = []
        self._ptx = ptx
        self._local, self._shared = Layout(), Layout(SHARED_START)
        self._dynamic: list[Variable] = []

        parameters = Layout()
        declared = [parameter for parameter in ptx.functions[entry].parameters if isinstance(parameter, Variable)]
        self.parameter_offsets = [parameters.place(parameter) for parameter in declared]
        self.parameter_size = parameters.end
        places = {
            variable: ("param", offset) for variable, offset in zip(declared, self.parameter_offsets, strict=True)
        }
        frame = Frame(self, target, places)
        self._inline(ptx.functions[entry], frame, ())
        self.statements.append((_EXIT, frame))

        self.local_size = self._local.end
        alignment = max([_DYNAMIC_ALIGNMENT, *(array.alignment for array in self._dynamic)])
        self.dynamic_shared_start = align_up(self._shared.end, alignment)
        self.places |= dict.fromkeys(self._dynamic, ("shared", self.dynamic_shared_start))

    def _inline(self, function: Function, frame: Frame, callers: tuple[str, ...]) -> None:
        for variable in function.variables:
            if variable in frame.places or variable in self.places:
                continue
            if variable.space != "shared":
                frame.places[variable] = "local", self._local.place(variable)
            elif variable.size:
                self.places[variable] = "shared", self._shared.place(variable)
            else:
                self._dynamic.append(variable)
        end = Label("return")
        for item in function.body:
            if isinstance(item, Label):
                frame.labels[item] = len(self.statements)
                continue
            if callers:
                item = replace(item, called_from=frame.called_from)
            if (name := item.opcode.partition(".")[0]) == "call":
                self._inline_call(item, frame, (*callers, function.name))
            elif name == "ret" and callers:
                self.statements.append((replace(item, opcode="bra", operands=(end,)), frame))
            else:
                self.statements.append((item, frame))
        frame.labels[end] = len(self.statements)

    def _inline_call(self, call: Statement, frame: Frame, callers: tuple[str, ...]) -> None:
        name = next((operand.text for operand in call.operands if isinstance(operand, Name)), "a pointer")
        callee = self._ptx.functions.get(name)
        actuals = [item for operand in call.operands if isinstance(operand, Vector) for item in operand.items]
        if callee is None or name in callers or not all(isinstance(actual, Variable) for actual in actuals):
            self.statements.append((replace(call, opcode="call", operands=(Name(name), *actuals)), frame))
            return
        after = Label("after")
        if call.guard:
            self.statements.append((replace(call, opcode="bra", operands=(after,), guard=Not(call.guard)), frame))
        places = {
            formal: frame.variable(actual)
            for formal, actual in zip(callee.results + callee.parameters, actuals, strict=True)
            if isinstance(formal, Variable) and isinstance(actual, Variable)
        }
        self._inline(callee, Frame(self, self.target, places, (call.source, *frame.called_from)), callers)
        frame.labels[after] = len(self.statements)


@functools.cache
def _unwritten(type: str) -> Array:
    dtype = TYPES[type]
    return np.full(WARP_SIZE * dtype.itemsize, 0 if type == "pred" else _UNWRITTEN, np.uint8).view(dtype)

"""A PTX module loaded on the model: its variables in memory, its kernels decoded on first use."""

import numpy as np

from blackwell_cts.device import Module, registers
from blackwell_cts.errors import UnsupportedInstruction
from blackwell_cts.model.decode.inlining import FlatKernel
from blackwell_cts.model.decode.kernel import decode_kernel
from blackwell_cts.model.decode.layout import Layout, Places
from blackwell_cts.model.decode.observer import Observer
from blackwell_cts.model.decode.registers import constant
from blackwell_cts.model.decode.source import Sources
from blackwell_cts.model.machine.addresses import WINDOWS
from blackwell_cts.model.machine.memory import GlobalMemory, Memory
from blackwell_cts.model.machine.program import Program
from blackwell_cts.model.ptx.parser import parse
from blackwell_cts.model.ptx.syntax import Immediate, Name, Operand, Statement, Sum, Variable

_FUNCTION_ADDRESS = 8


class LoadedModule:
    def __init__(self, module: Module, global_memory: GlobalMemory) -> None:
        self._ptx, self._source, self._target = parse(module.ptx), module.source, module.device.target
        self._binary, self._signatures, self._is_cuda = module.binary, module.signatures, bool(module.instantiate)
        self._programs: dict[tuple[str, Observer | None], Program] = {}
        self._places: Places = {}
        self._bytes: dict[str, np.ndarray] = {}
        self.globals: list[Memory] = []

        layout = Layout()
        offsets = {variable: layout.place(variable) for variable in self._ptx.variables if variable.space == "const"}
        self.constants = Memory.new("const", WINDOWS["const"], layout.end)
        for variable in self._ptx.variables:
            if variable.space == "global":
                self.globals.append(global_memory.allocate(variable.size))
            memory, offset = (self.constants, offsets[variable]) if variable in offsets else (self.globals[-1], 0)
            self._places[variable] = variable.space, memory.start - WINDOWS[variable.space] + offset
            self._bytes[variable.name] = memory.data[offset : offset + variable.size]
            self.set_variable(variable.name, b"".join(self._initial(item, variable) for item in variable.initial))

    def set_variable(self, name: str, data: bytes) -> None:
        if name not in self._bytes or len(data) > len(self._bytes[name]):
            raise ValueError(f"the module has no variable named {name} that holds {len(data)} bytes")
        self._bytes[name][: len(data)] = np.frombuffer(data, np.uint8)

    def program(self, entry: str, observer: Observer | None) -> Program:
        if (entry, observer) not in self._programs:
            kernel = FlatKernel(self._ptx, entry, self._target, self._places)
            statements = [statement for statement, _ in kernel.statements]
            sources = Sources(self._ptx.files, self._source, statements)
            at_entry = self._registers_at_entry(entry, statements)
            self._programs[entry, observer] = decode_kernel(kernel, sources, at_entry, observer)
        return self._programs[entry, observer]

    def _registers_at_entry(self, entry: str, statements: list[Statement]) -> int | None:
        operands = [statement.operands[0] for statement in statements if statement.opcode.startswith("setmaxnreg")]
        if not (requests := [operand.value for operand in operands if isinstance(operand, Immediate)]):
            return None
        if self._is_cuda:
            return registers.assembled_registers(self._binary, self._signatures[entry])
        return registers.bounded_registers(self._signatures[entry], max(requests))

    def _initial(self, item: Operand, variable: Variable, offset: int = 0) -> bytes:
        match item:
            case Immediate():
                return constant(item, variable.type)[:1].tobytes()
            case Sum(base, more):
                return self._initial(base, variable, offset + more)
            case Variable() if item in self._places:
                space, address = self._places[item]
                return self._initial(Immediate(WINDOWS[space] + address + offset), variable)
            case Name():  # a function, which the model refuses only when it is called through its address
                return self._initial(Immediate(_FUNCTION_ADDRESS), variable)
        raise UnsupportedInstruction(f"the model lacks the initialiser of {variable.name}")

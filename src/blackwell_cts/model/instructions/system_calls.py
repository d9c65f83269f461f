"""Calls to the functions that the driver supplies: printf and assert."""

import re
import struct
import sys

from blackwell_cts.errors import UnsupportedInstruction
from blackwell_cts.model.decode.op import Op, instruction
from blackwell_cts.model.machine.addresses import WINDOWS, align_up
from blackwell_cts.model.machine.lanes import WARP_SIZE
from blackwell_cts.model.machine.program import Step
from blackwell_cts.model.machine.span import find
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.ptx.syntax import Name, Variable

_CONVERSION = re.compile(r"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t)?([diuoxXcspfFeEgGaA%])")
_INTEGER_CODES = {"hh": "b", "h": "h", None: "i"}  # by length modifier; any other has 64 bits


class _Thread:
    """One lane's view of memory. What it reads for the host is not checked for races."""

    def __init__(self, warp: Warp, lane: int) -> None:
        self._warp, self._lane = warp, lane

    def view(self, address: int, size: int) -> memoryview:
        memory, origin = find(self._warp, "", address, size)
        own = self._lane * (len(memory.data) // WARP_SIZE) if memory.space == "local" else 0
        return memory.data[own + address - origin :][:size].data

    def number(self, address: int, code: str) -> int:
        """Read one number, whose format `code` is as in the struct module."""
        return struct.unpack(code, self.view(address, struct.calcsize(code)))[0]  # type: ignore[no-any-return]

    def string(self, address: int) -> str:
        text = bytearray()
        while address and (byte := self.number(address + len(text), "B")):
            text.append(byte)
        return text.decode(errors="replace") if address else "(null)"


@instruction("call")
def call(op: Op) -> Step:
    """A call that could not be inlined. Its operands are the callee, its results and its arguments."""
    callee, *actuals = op.operands
    assert isinstance(callee, Name)
    slots = [WINDOWS["local"] + op.symbols.variable(it)[1] for it in actuals if isinstance(it, Variable)]
    if callee.text == "vprintf" and len(slots) == 3:
        return lambda warp: _printf(warp, *slots)
    if callee.text == "__assertfail" and len(slots) == 5:
        op.successors = []
        return lambda warp: _fail_assertion(warp, *slots[:3])
    raise UnsupportedInstruction(f"the model lacks external, indirect and recursive calls, such as to {callee.text}")


def _fail_assertion(warp: Warp, message_at: int, file_at: int, line_at: int) -> None:
    thread = _Thread(warp, warp.lanes[0])
    message, file = (thread.string(thread.number(at, "Q")) for at in (message_at, file_at))
    warp.fault("trap", f"lane {warp.lanes[0]} fails the assertion `{message}` of {file}:{thread.number(line_at, 'I')}")


def _printf(warp: Warp, result_at: int, format_at: int, arguments_at: int) -> None:
    for lane in warp.lanes:
        thread = _Thread(warp, lane)
        arguments = _Arguments(thread, thread.number(arguments_at, "Q"))
        sys.stdout.write(_CONVERSION.sub(arguments.convert, thread.string(thread.number(format_at, "Q"))))
        thread.view(result_at, 4)[:] = struct.pack("i", arguments.count)


class _Arguments:
    """The arguments of one printf, each aligned to its size, which is at least an int's."""

    def __init__(self, thread: _Thread, address: int) -> None:
        self._thread, self._next, self.count = thread, address, 0

    def take(self, code: str) -> int:
        size = max(struct.calcsize(code), 4)
        self._next, self.count = align_up(self._next, size) + size, self.count + 1
        return self._thread.number(self._next - size, code)

    def convert(self, found: re.Match[str]) -> str:
        flags, width, precision, length, kind = found.groups()
        if kind == "%":
            return "%"
        width, precision = (self.take("i") if part == "*" else part for part in (width, precision))
        field, digits = f"%{flags}{width}", "" if precision is None else f".{precision}"
        if kind in "aA":
            text = re.sub(r"\.?0*p", "p", float(self.take("d")).hex())
            return f"{field}s" % (text.upper() if kind == "A" else text)
        if kind in "fFeEgG":
            return f"{field}{digits}{kind}" % self.take("d")
        if kind == "s":
            return f"{field}{digits}s" % self._thread.string(self.take("Q"))
        if kind == "p":
            return f"{field}s" % hex(self.take("Q"))
        code = "b" if kind == "c" else _INTEGER_CODES.get(length, "q")
        value = self.take(code if kind in "di" else code.upper())
        if "#" in flags and (kind == "o" or not value):  # where Python's prefixes are not C's
            return f"{field}s" % (f"0{value:o}" if value else "0")
        return f"{field}{digits}{kind}" % value

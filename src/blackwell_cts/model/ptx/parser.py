"""Reads PTX that the assembler has already accepted, so it need not diagnose syntax."""

import functools
import math
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from blackwell_cts.errors import UnsupportedInstruction
from blackwell_cts.model.ptx.call_chains import CallChains, Location
from blackwell_cts.model.ptx.syntax import (
    Address,
    Function,
    Immediate,
    Label,
    Name,
    Not,
    Operand,
    Ptx,
    Register,
    Statement,
    Sum,
    Variable,
    Vector,
)
from blackwell_cts.model.ptx.tokens import tokenise

_SPACES = (".global", ".const", ".shared", ".local", ".param", ".reg")
_TYPE = re.compile(r"\.(pred|(?:b|s|u|f|bf)(\d+)(?:x(\d))?)")
_NESTING = {"{": 1, "}": -1}
_PRECEDENCE = {"*": 5, "/": 5, "+": 4, "-": 4, "<<": 3, ">>": 3, "&": 2, "^": 1, "|": 0}
_ARITHMETIC = {
    "*": int.__mul__,
    "/": int.__floordiv__,
    "+": int.__add__,
    "-": int.__sub__,
    "<<": int.__lshift__,
    ">>": int.__rshift__,
    "&": int.__and__,
    "^": int.__xor__,
    "|": int.__or__,
}


def parse(text: str) -> Ptx:
    return _Parser(text).module()


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens, self.lines = tokenise(text)
        self.tokens.append("")
        self.at = 0
        self.ptx = Ptx()
        self.names: dict[str, Operand | None] = {}  # what each means here
        self.hidden: dict[str, Operand | None] = {}  # what those of the innermost scope mean outside it
        self.source: Location | None = None
        self.named: list[Variable] = []
        self.chains = CallChains()

    def module(self) -> Ptx:
        while token := self._peek():
            if token in (".entry", ".func"):
                self._function()
            elif token in _SPACES:
                self._declarations()
            elif self._accept(".file"):
                index = int(self._next())
                self.ptx.files[index] = self._next().strip('"')
            else:
                self._next()  # the version, the target and linkage change nothing here
        return self.ptx

    def _peek(self) -> str:
        return self.tokens[self.at]

    def _next(self) -> str:
        self.at += 1
        return self.tokens[self.at - 1]

    def _accept(self, token: str) -> bool:
        found = self.tokens[self.at] == token
        self.at += found
        return found

    @contextmanager
    def _scope(self) -> Iterator[None]:
        outer, self.hidden = self.hidden, {}
        yield
        self.names |= self.hidden
        self.hidden = outer

    def _define(self, named: Register | Variable | Label) -> None:
        self.hidden.setdefault(named.name, self.names.get(named.name))
        self.names[named.name] = named

    # Declarations

    def _function(self) -> None:
        self._next()
        with self._scope():
            results = self._parameters()
            function = Function(self._next(), results, self._parameters())
            while self._peek() not in ("{", ";"):
                self.at += 3 if self._peek() == ".pragma" else 1
            if self._next() == "{":
                self.source, self.named, self.chains = None, function.variables, CallChains()
                self._block(function.body)
                self.ptx.functions[function.name] = function

    def _parameters(self) -> list[Register | Variable]:
        found: list[Register | Variable] = []
        if self._accept("("):
            while not self._accept(")"):
                found.append(self._declare(self._attributes(), self._next()))
                self._accept(",")
        return found

    def _declarations(self) -> None:
        attributes = self._attributes()
        while True:
            name = self._next()
            if self._accept("<"):
                count, _ = int(self._next()), self._next()
                for index in range(count):
                    self._define(Register(f"{name}{index}", attributes[1]))
            else:
                self._declare(attributes, name)
            if self._next() == ";":
                return

    def _attributes(self) -> tuple[str, str, int, int]:
        """The space, type, element size and alignment of a declaration."""
        space, type, size, alignment = self._next()[1:], "", 1, 0
        while self._peek().startswith("."):
            token = self._next()
            if token == ".align":
                stated = int(self._next())
                alignment = alignment if type else stated  # after the type, it describes what a pointer points at
            elif found := _TYPE.fullmatch(token):
                type, size = found[1], size * int(found[2] or 8) // 8 * int(found[3] or 1)
            elif token in (".v2", ".v4") and space != "reg":
                size *= int(token[2])
            elif token not in (".ptr", *_SPACES):
                raise UnsupportedInstruction(
                    f"the model lacks {token} in declarations (PTX line {self.lines[self.at]})"
                )
        return space, type, size, alignment or size

    def _declare(self, attributes: tuple[str, str, int, int], name: str) -> Register | Variable:
        space, type, size, alignment = attributes
        extents = []
        while self._accept("["):
            extents.append(0 if self._peek() == "]" else int(self._next()))
            self._next()
        declared: Register | Variable = Register(name, type)
        if space != "reg":
            initial = list(_flattened(self._operand())) if self._accept("=") else []
            declared = Variable(name, space, type, size * (math.prod(extents) or len(initial)), alignment, initial)
            if space in ("global", "const"):
                self.ptx.variables.append(declared)
        self._define(declared)
        return declared

    # Code

    def _block(self, body: list[Statement | Label]) -> None:
        with self._scope():
            self._declare_labels()
            while (token := self._peek()) != "}":
                if token == "{":
                    self._next()
                    self._block(body)
                elif token in _SPACES:
                    self._declarations()
                elif token.startswith(".loc"):
                    self._location()
                elif token in (".pragma", ";"):
                    self.at = self.tokens.index(";", self.at) + 1
                elif self.tokens[self.at + 1] == ":":
                    body.append(self._label())
                else:
                    body.append(self._statement())
            self._next()

    def _declare_labels(self) -> None:
        """A label is visible throughout its block, before its definition too."""
        depth, at = 0, self.at
        while depth >= 0:
            if (token := self.tokens[at]) in _NESTING:
                depth += _NESTING[token]
            elif token == ":" and depth == 0:
                self._define(Label(self.tokens[at - 1]))
            at += 1

    def _label(self) -> Label:
        label, _ = self.names[self._next()], self._next()
        assert isinstance(label, Label)
        if self._accept(".branchtargets"):
            label.targets += [target for target in self._operands(";") if isinstance(target, Label)]
        elif self._peek() in (".callprototype", ".calltargets"):
            self.at = self.tokens.index(";", self.at) + 1
        return label

    def _location(self) -> None:
        self.source = Location(self.chains, len(self.chains.directives))
        self.chains.directives.append(self._next())

    def _statement(self) -> Statement:
        guard = self._primary() if self._accept("@") else None
        line, opcode = self.lines[self.at], self._next()
        while self._peek().startswith("."):
            opcode += self._next()
        return Statement(opcode, self._operands(";"), guard, line, self.source)

    def _operands(self, end: str) -> tuple[Operand, ...]:
        operands = []
        while (token := self.tokens[self.at]) != end:
            if token == ",":
                self.at += 1
            else:
                operands.append(self._operand())
        self.at += 1
        return tuple(operands)

    def _operand(self, precedence: int = 0) -> Operand:
        left = self._primary()
        while (binding := _PRECEDENCE.get(self.tokens[self.at], -1)) >= precedence:
            operator, right = self._next(), self._operand(binding + 1)
            if isinstance(left, Immediate) and isinstance(right, Immediate):
                left = Immediate(_ARITHMETIC[operator](left.value, right.value))
            elif operator in "+-" and isinstance(right, Immediate):
                left = Sum(left, right.value if operator == "+" else -right.value)
            else:
                left = Vector((left, right))
        return left

    def _primary(self) -> Operand:
        token = self._next()
        if named := self.names.get(token):
            if isinstance(named, Variable):
                self.named.append(named)
            return named
        if token[0].isdigit():
            return _number(token)
        if token == "[":
            base, *rest = self._operands("]")
            return Address(base, tuple(item for operand in rest for item in _flattened(operand)))
        if token == "{":
            return Vector(self._operands("}"))
        if token == "(":
            items = self._operands(")")
            return items[0] if len(items) == 1 and isinstance(items[0], Immediate) else Vector(items)
        if token == "!":
            return Not(self._primary())
        if token in "+-~" and isinstance(number := self._primary(), Immediate):
            if number.float_width:
                return Immediate(number.value ^ (token == "-") << number.float_width - 1, number.float_width)
            return Immediate({"+": number.value, "-": -number.value, "~": ~number.value}[token])
        if token == "generic" and self._accept("("):
            return self._operands(")")[0]
        return Name(token)


@functools.lru_cache(maxsize=4096)
def _number(text: str) -> Immediate:
    prefix = text[:2].lower()
    if prefix in ("0f", "0d"):
        return Immediate(int(text[2:], 16), 32 if prefix == "0f" else 64)
    if "." in text or (prefix != "0x" and "e" in text.lower()):
        return Immediate(int.from_bytes(struct.pack("<d", float(text)), "little"), 64)
    return Immediate(int(text.rstrip("U"), 8 if prefix.isdigit() and text[0] == "0" else 0))


def _flattened(operand: Operand) -> Iterator[Operand]:
    if isinstance(operand, Vector):
        for item in operand.items:
            yield from _flattened(item)
    else:
        yield operand

"""The parts of a PTX module. Names are resolved: two objects are the same thing only if they are identical."""

from dataclasses import dataclass, field
from typing import TypeAlias

from blackwell_cts.model.ptx.call_chains import Location


@dataclass(eq=False, slots=True)
class Register:
    name: str
    type: str


@dataclass(eq=False)
class Variable:
    name: str
    space: str  # "global", "const", "shared", "local" or "param"
    type: str
    size: int  # in bytes; 0 for an array of unknown size
    alignment: int
    initial: "list[Operand]" = field(default_factory=list)


@dataclass(eq=False)
class Label:
    name: str
    targets: "list[Label]" = field(default_factory=list)  # of a .branchtargets list


@dataclass(frozen=True)
class Immediate:
    """An integer, or a float with the bits and width that it was written in."""

    value: int
    float_width: int = 0


@dataclass(frozen=True)
class Name:
    """A special register, a function, or the sink `_`."""

    text: str


@dataclass(frozen=True)
class Not:
    predicate: "Operand"


@dataclass(frozen=True)
class Vector:
    """`{a, b}`, `(a, b)` or `a|b`."""

    items: "tuple[Operand, ...]"


@dataclass(frozen=True)
class Sum:
    """`base+offset`."""

    base: "Operand"
    offset: int


@dataclass(frozen=True)
class Address:
    """`[base]`, or `[base, {coordinates}]`."""

    base: "Operand"
    coordinates: "tuple[Operand, ...]" = ()


Operand: TypeAlias = Register | Variable | Label | Immediate | Name | Not | Vector | Sum | Address
SINK = Name("_")


@dataclass(eq=False, slots=True)
class Statement:
    opcode: str
    operands: tuple[Operand, ...]
    guard: Operand | None
    ptx_line: int
    source: Location | None
    called_from: tuple[Location | None, ...] = ()  # once its function is inlined: each call, innermost first


@dataclass
class Function:
    name: str
    results: list[Register | Variable]
    parameters: list[Register | Variable]
    body: list[Statement | Label] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)  # those that the body names


@dataclass
class Ptx:
    functions: dict[str, Function] = field(default_factory=dict)
    variables: list[Variable] = field(default_factory=list)  # global and constant ones
    files: dict[int, str] = field(default_factory=dict)

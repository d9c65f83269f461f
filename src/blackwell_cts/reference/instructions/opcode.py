"""An opcode, and what a family of instructions provides."""

from collections.abc import Callable

from blackwell_cts.arrays import Array
from blackwell_cts.reference.instructions import packing
from blackwell_cts.reference.instructions.results import Exact, Result

# By a regular expression for the whole opcode, so that no modifier is ever ignored.
Instructions = dict[str, Callable[..., Result | list[Exact]]]

SIGNED_OR_NOT = "[su](16|32|64)"
FLOAT = "(b?f16(x2)?|f32(x2)?|f64)"


class Opcode:
    def __init__(self, text: str) -> None:
        self.text = text
        self.name, *self.modifiers = text.split(".")
        self.type = text.rpartition(".")[2]

    def __contains__(self, modifier: str) -> bool:
        return modifier in self.modifiers

    @property
    def width(self) -> int:
        return packing.element_bits(self.type)

    def integers(self, bits: Array) -> Array:
        return packing.integers(bits, self.type)

    def floats(self, bits: Array) -> Array:
        return packing.floats(bits, self.type)

    def wrapped(self, integers: Array) -> Exact:
        """The integers as a result of the opcode's type, wrapped round if they do not fit."""
        return Exact(packing.pack(integers, self.type))

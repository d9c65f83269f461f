"""Named fields of a descriptor or an address."""

from typing import NamedTuple


class BitField(NamedTuple):
    offset: int
    width: int

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.offset

    def of(self, word: int) -> int:
        return (word >> self.offset) & ((1 << self.width) - 1)

    def replaced(self, word: int, value: int) -> int:
        """Returns `word` with `value` in this field. A value that is too wide loses its high bits."""
        return (word & ~self.mask) | ((value << self.offset) & self.mask)

    def nth(self, index: int) -> "BitField":
        """The field at `index` in an array of such fields, of which this one is the first."""
        return BitField(self.offset + index * self.width, self.width)

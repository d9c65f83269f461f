"""When a rare defect strikes."""

from dataclasses import dataclass

RAREST = 30  # one in 2**30, which is the period of a thread's generator


@dataclass(frozen=True)
class Trigger:
    """The conditions that must all hold for a result to be wrong. With the defaults, every result is wrong.

    `first`, `second` and `result` are masks, with no bit in common, of three 32-bit words: the top of the first
    operand, the bottom of the second, and the top of the result. The masked bits must be those of `value`.
    A 16-bit value is both halves of its word. An instruction's only operand stands for both, and its result does if it
    has none in registers.
    """

    rarity: int = 0  # one in 2**rarity, at random
    first: int = 0
    second: int = 0
    result: int = 0
    value: int = 0
    after: str = ""  # matches the start of the opcode before, in the PTX

    def __post_init__(self) -> None:
        if not 0 <= self.rarity <= RAREST:
            raise ValueError(f"rarity={self.rarity} must be from 0 to {RAREST}")
        if self.first + self.second + self.result != self.mask or self.value & ~self.mask or self.mask >> 32:
            raise ValueError("the masks must have 32 bits and none in common, and must cover the value")

    @property
    def mask(self) -> int:
        return self.first | self.second | self.result


def exponent_band(exponent_bits: int, exponent: int, width: int, of_result: bool = False, rarity: int = 0) -> Trigger:
    """A trigger on the exponent of the first operand or the result: the aligned band of `width` that has `exponent`."""
    bias = 2 ** (exponent_bits - 1) - 1
    if width.bit_count() != 1 or not (width < 2**exponent_bits and -bias <= exponent <= bias):
        raise ValueError(f"{exponent_bits} bits have no band of {width} exponents at {exponent}")
    mask = (2**exponent_bits - width) << 31 - exponent_bits
    value = (exponent + bias) << 31 - exponent_bits & mask
    return Trigger(rarity, result=mask, value=value) if of_result else Trigger(rarity, first=mask, value=value)

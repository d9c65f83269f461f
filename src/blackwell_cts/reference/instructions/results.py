"""What the ISA says of a register after an instruction has written it."""

from dataclasses import dataclass

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.reference.accumulation import TF32_DROPPED_BITS
from blackwell_cts.reference.approximate import Allowed
from blackwell_cts.reference.convert import FORMATS, WIDE, one_nan
from blackwell_cts.reference.instructions.packing import element, floats, pack, unpack


@dataclass(frozen=True)
class Exact:
    """The bits in each thread. If `type` is a float, a NaN stands for any NaN, and the low bits of a tf32 for any."""

    bits: Array
    type: str = "b64"
    is_specified: Array | np.bool = np.True_  # for each thread

    def canonical(self, bits: Array) -> Array:
        """The given bits, with one fixed choice wherever `type` allows several, as for a NaN."""
        if self.type == "tf32":
            return one_nan(bits >> TF32_DROPPED_BITS, "tf32") << TF32_DROPPED_BITS
        return pack(one_nan(unpack(bits, self.type), element(self.type)), self.type)

    def is_known_as(self, type: str) -> Array | np.bool:
        """The threads in which an instruction that reads the register as `type` can see only one value."""
        if self.type == "tf32":
            return np.False_
        if self.type == type or element(self.type) not in FORMATS | WIDE:
            return self.is_specified
        return self.is_specified & ~np.isnan(floats(self.bits, self.type)).any(axis=1)


@dataclass(frozen=True)
class Approximate:
    """A centre and a bound for each element of `type`. The bits of the mask `clear` are 0 in every thread."""

    allowed: Allowed
    type: str
    clear: int = 0


Result = Exact | Approximate

"""A few dependent instructions, the inputs of each thread, and what numpy makes of them."""

import functools
import re
from dataclasses import dataclass

import numpy as np

from blackwell_cts.reference.instructions import Threads

from ..screen.notation import REGISTER, width

THREADS = 128

# A constant is spelt with as many digits as its register has, so its text gives its type. lop3's table is too short.
CONSTANT = re.compile(r"\b0[xfd](?:[0-9a-f]{16}|[0-9a-f]{8}|[0-9a-f]{4})\b")


@dataclass(frozen=True, eq=False)
class Chain:
    """Registers are named as in the screen's forms, and numbered: `s32_a1` is an input, and `s32_w2` a step's result.

    A register that no step writes is an input too. Only the last step's result is kept, which leaves the assembler
    free to merge the steps.
    """

    steps: tuple[str, ...]
    values: dict  # the bits of each input in each thread, and perhaps of registers that these steps do not read

    @functools.cached_property
    def inputs(self):
        written = set(map(result_of, self.steps))
        return list(dict.fromkeys(name for step in self.steps for name in sources_of(step) if name not in written))

    @property
    def result(self):
        return result_of(self.steps[-1])

    @functools.cached_property
    def reference(self):
        """What the ISA says of each register."""
        threads = Threads({"unused": np.zeros(THREADS, np.uint64)} | {name: self.values[name] for name in self.inputs})
        threads.run(";".join(self.steps))
        return threads

    def bits_of(self, register):
        return self.reference[register].bits & mask_of(register)

    @property
    def is_defined(self):
        """For each thread, whether the ISA defines the result."""
        return self.reference[self.result].is_specified

    @functools.cached_property
    def right(self):
        return self.canonical(self.bits_of(self.result))

    def canonical(self, bits):
        """A result without the choices that the ISA leaves open: any NaN is one NaN, and an undefined result is 0."""
        return np.where(self.is_defined, self.reference[self.result].canonical(bits & mask_of(self.result)), 0)


@functools.lru_cache(4096)
def result_of(step):
    """A step's own result has the highest number of those in it."""
    return max((name for name in _registers(step) if "_w" in name), key=number_of)


def sources_of(step):
    return [name for name in _registers(step) if name != result_of(step) and not name.endswith("_t")]


def _registers(step):
    return [match[0] for match in REGISTER.finditer(step)]


def number_of(register):
    return int(register.partition("_")[2][1:])


def type_of(register):
    return register.partition("_")[0]


def mask_of(register):
    return 1 if type_of(register) == "pred" else (1 << width(type_of(register))) - 1


def spelt(bits, type):
    """As a constant of an instruction that takes this type."""
    prefix = {"f32": "0f", "f64": "0d"}.get(type, "0x")
    return str(bits) if type == "pred" else f"{prefix}{bits:0{width(type) // 4}x}"


def setting(register, bits):
    """A step that gives a register a constant."""
    type = type_of(register)
    if type == "pred":
        return f"mov.pred {register}, {bits}"
    if width(type) == 8:  # mov has no 8-bit form
        return f"cvt.u8.u16 {register}, {spelt(bits, 'b16')}"
    return f"mov.b{width(type)} {register}, {spelt(bits, f'b{width(type)}')}"


def same_storage(a, b):
    """Whether a register of one type can stand for one of the other."""
    return width(a) == width(b) and (a == "pred") == (b == "pred")

"""Random chains. The generator knows which registers fit which operands, and nothing of any miscompile."""

import functools
import itertools
import math
import random
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..screen.notation import OPERANDS, REGISTER, registers, width
from ..screen.values import EDGES, operand
from . import forms
from .chain import THREADS, Chain, result_of, same_storage, setting, spelt, type_of

_LENGTHS = (2, 3, 3, 4, 4, 5, 6)
_CONSTANT, _REUSED = 0.3, 0.2  # the chances for an operand that does not take the last result
_EDGE_SHARE = 0.7
_COUNTS = (*range(34), 0, 1, 8, 8, 16, 16, 24, 31, 32, 48, 63, 64, 65, 255)
_NARROW_MASKS = {"e2m3x2": 0x3F3F, "e3m2x2": 0x3F3F, "e4m3x2": 0xFFFF, "e5m2x2": 0xFFFF, "ue8m0x2": 0xFFFF}
_HAS_IMMEDIATES = re.compile(r"[bsu](16|32|64)|count32|f32|f64")
_IS_INTEGER = re.compile(r"[bsu]\d.*|count32")


@dataclass(frozen=True, eq=False)
class Kind:
    lists: list[list[str]]  # They hold forms. A step is as likely to come from one as from another.
    fixed_seeds: int
    needs: tuple[str, ...] = ()


# The first three make the same chains for every target.
KINDS = {
    "integer": Kind([forms.INTEGER], 16),
    "float": Kind([forms.FLOAT], 8),
    "mixed": Kind([forms.INTEGER, forms.FLOAT], 8),
    "blackwell": Kind([forms.FLOAT, list(itertools.chain(*forms.BLACKWELL.values()))], 8, tuple(forms.BLACKWELL)),
}


def chains_of(kind, seed, count=500):
    """The ISA defines the result of each in at least one thread."""
    rng = random.Random(f"{kind} {seed}")
    chains = (_chain(KINDS[kind], rng) for _ in itertools.count())
    return list(itertools.islice((chain for chain in chains if chain.is_defined.any()), count))


def _chain(kind, rng):
    draft, last = _Draft(rng), None
    for _ in range(rng.choice(_LENGTHS)):
        if not (lists := _forms_taking(kind, last and type_of(last))):
            break
        (form,) = rng.choices(*rng.choice(lists))
        last = draft.add(form, last)
    return Chain(tuple(draft.steps), draft.values)


@functools.cache
def _forms_taking(kind, type):
    """Of each list, the forms that have an operand for a result of this type, and their weights."""
    lists = ([form for form in each if not type or _operands_for(type, form)] for each in kind.lists)
    return [(fitting, _weights(fitting)) for fitting in lists if fitting]


def _weights(some_forms):
    """An instruction with four times as many forms as another comes twice as often."""
    names = [form.partition(".")[0] for form in some_forms]
    counts = Counter(names)
    return [1 / math.sqrt(counts[name]) for name in names]


class _Draft:
    def __init__(self, rng):
        self._rng = rng
        self.steps, self.values = [], {}

    def add(self, form, last):
        """Add a step that takes the register `last`, and return its result."""
        taken = last and self._rng.choice(_operands_for(type_of(last), form))
        names = {taken: last} if last else {}
        for register in registers(form, OPERANDS):
            if register != taken:
                names[register] = self._operand(register[0], may_be_constant=bool(names))
        names |= {(type, "w"): self._new_result(type) for type, _ in registers(form, "w")}
        self.steps.append(REGISTER.sub(lambda match: names.get(match.groups(), match[0]), form))
        return result_of(self.steps[-1])

    def _new_result(self, type):
        return f"{type}_w{len(self.steps) + 1}"

    def _operand(self, type, may_be_constant):
        chance = self._rng.random()
        earlier = [name for name in (*self.values, *map(result_of, self.steps)) if _fits(type_of(name), type)]
        if chance < _REUSED and earlier:
            return self._rng.choice(earlier)
        if chance > 1 - _CONSTANT and may_be_constant and type != "pred":
            return self._constant(type)
        name, pool = f"{type}_a{len(self.values) + 1}", _pool(type)
        self.values[name] = pool[np.frombuffer(self._rng.randbytes(2 * THREADS), "<u2") % len(pool)]
        return name

    def _constant(self, type):
        bits = int(self._rng.choice(_pool(type)))
        if _HAS_IMMEDIATES.fullmatch(type):
            return spelt(bits, type)
        self.steps.append(setting(self._new_result(type), bits))
        return result_of(self.steps[-1])


@functools.cache
def _operands_for(type, form):
    return [register for register in registers(form, OPERANDS) if _fits(type, register[0])]


@functools.cache
def _fits(type, operand_type):
    """An integer may be read as any type and any type as an integer, but one float is not read as another."""
    has_integer = _IS_INTEGER.fullmatch(type) or _IS_INTEGER.fullmatch(operand_type)
    return type == operand_type or bool(has_integer and same_storage(type, operand_type))


@functools.cache
def _pool(type):
    """The screen's edge values, and then its shaped random ones."""
    if type == "count32":
        return np.array(_COUNTS, np.uint64)
    if type == "pred":
        return np.arange(2, dtype=np.uint64)
    if type in _NARROW_MASKS:
        return _pool("b16") & _NARROW_MASKS[type]
    if type.endswith("x2"):
        element = _pool(type.removesuffix("x2"))
        return element | np.roll(element, 1) << width(type) // 2
    return operand(type, "d")[: int(EDGES**2 / _EDGE_SHARE)]

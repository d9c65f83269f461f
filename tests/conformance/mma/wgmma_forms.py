"""The forms of wgmma.mma_async, and operands for them."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from blackwell_cts.formats import int32, uint8
from blackwell_cts.reference.mma import DTYPES, sparse_indices

from .form_tables import vector
from .operands import Operands, every_value, multiples
from .wgmma_values import drawn

# D, A and B, as the instruction spells them.
WIDE = ["f32.f16.f16", "f16.f16.f16", "f32.bf16.bf16", "f32.tf32.tf32"]
FP8 = [".".join(types) for types in itertools.product(["f32", "f16"], *[["e4m3", "e5m2"]] * 2)]
INT8 = [".".join(types) for types in itertools.product(["s32"], *[["s8", "u8"]] * 2)]
B1 = "s32.b1.b1"


@dataclass(frozen=True)
class Form:
    types: str
    sparse: bool = False
    a_from: str = "shared"
    n: int = 24
    selector: int = 0
    saturate: bool = False
    negate: str = ""  # names the operands, as does `mn_major`
    mn_major: str = ""

    @property
    def d(self):
        return self.types.split(".")[0]

    @property
    def a(self):
        return self.types.split(".")[1]

    @property
    def b(self):
        return self.types.split(".")[2]

    @property
    def bits(self):
        return 1 if self.a == "b1" else 8 * DTYPES[self.a].itemsize

    @property
    def stored_k(self):
        """The elements that a row of A holds."""
        return 256 // self.bits

    @property
    def k(self):
        return self.stored_k * (1 + self.sparse)

    @property
    def registers(self):
        return self.n * DTYPES[self.d].itemsize // 8

    def with_every_n(self):
        sizes = [8, 16, 24, *range(32, 257, 16)] if self.d == "s32" else range(8, 257, 8)
        return [replace(self, n=n) for n in sizes]

    def ptx(self):
        """The instruction's PTX, with the operands that `wgmma_program.cu` declares."""
        opcode = f"wgmma.mma_async{'.sp' * self.sparse}.sync.aligned.m64n{self.n}k{self.k}"
        opcode += f"{'.satfinite' * self.saturate}.{self.types}{'.and.popc' * (self.a == 'b1')}"
        operands = [vector("d", self.registers), "a" if self.a_from == "shared" else vector("a", 4), "b"]
        operands += ["metadata", self.selector, "accumulate"] if self.sparse else ["accumulate"]
        if self.d != "s32":
            operands += [-1 if name in self.negate else 1 for name in "ab"]
        if self.bits == 16:
            operands += [int(name in self.mn_major) for name in ("ab" if self.a_from == "shared" else "b")]
        return f"{opcode} {', '.join(map(str, operands))}"


def random_metadata(form, slices, seed=0):
    """(slices, 64, chunks of K) ascending indices, or None for a dense form."""
    shape = slices, 64, 16 if form.bits == 8 else 8
    return np.random.default_rng(seed).choice(sparse_indices(form.a), shape) if form.sparse else None


def exact_operands(form, slices=2, limit=3):
    """Operands whose sums are exact if short enough: any integers or bits, or whole floats up to `limit`."""
    rng = np.random.default_rng(0)

    def values(name):
        if name == "b1":
            return np.arange(2, dtype=uint8)
        return every_value(name) if form.d == "s32" else multiples(name, 1, limit)

    a = rng.choice(values(form.a), (slices, 64, form.stored_k))
    b = rng.choice(values(form.b), (slices, form.n, form.k))
    reach = 2**30 if DTYPES[form.d] == int32 else 100
    c = rng.integers(-reach, reach, (64, form.n)).astype(DTYPES[form.d])
    return Operands(a, b, c, random_metadata(form, slices))


def inexact_operands(form, kind, seed=0):
    """One slice, of a kind that `wgmma_values.inexact` knows."""
    shapes = (1, 64, form.stored_k), (1, form.n, form.k), (1, 64, form.n)
    a, b, [c] = drawn(kind, [DTYPES[name] for name in (form.a, form.b, form.d)], shapes, seed)
    x = Operands(a, b, c, random_metadata(form, 1, seed))
    return replace(x, c=(-x.ab).astype(c.dtype)) if kind == "cancelling" else x


def siblings(form):
    """The forms that share a compile with `form`: those with its kind of operand that are nearest the plain form."""
    kind = next(kind for kind in (WIDE, FP8, INT8, [B1]) if form.types in kind)
    sparsity = [True] if kind is WIDE else [False] if form.types == B1 else [False, True]
    table = [Form(*each) for each in itertools.product(kind, sparsity, ["shared", "registers"])]
    for plain in [each for each in table if each.a_from == "shared"]:
        if kind is INT8:
            table.append(replace(plain, saturate=True))
        if kind is WIDE:
            table.append(replace(plain, selector=1))
        if plain.types == kind[0] and plain.d != "s32":
            table += [replace(plain, negate=names) for names in ("a", "b", "ab")]
    return table if form in table else [form]

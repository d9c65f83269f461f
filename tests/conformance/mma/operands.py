"""The matrices that a program multiplies."""

import functools
from dataclasses import dataclass

import numpy as np

from blackwell_cts.arrays import Array
from blackwell_cts.formats import float32, float64
from blackwell_cts.reference import mma
from blackwell_cts.reference.shared_operands import element_bits


@dataclass
class Operands:
    """The matrices, each in its own dtype. All but `c` have a leading axis of slices along K, one for each MMA."""

    a: Array  # (slices, M, K), or K / 2 if sparse
    b: Array  # (slices, N, K)
    c: Array  # (M, N): what D holds at the start
    metadata: Array | None = None
    scale_a: Array | None = None
    scale_b: Array | None = None

    def dense_a(self, i):
        """Slice `i` of A as the product sees it, in float64."""
        a = self.a[i] if self.metadata is None else mma.expand_sparse(self.a[i], self.metadata[i])
        return a.astype(float64) if self.scale_a is None else mma.scaled(a, self.scale_a[i])

    def dense_b(self, j):
        return self.b[j].astype(float64) if self.scale_b is None else mma.scaled(self.b[j], self.scale_b[j])

    def product(self, i, j):
        return self.dense_a(i) @ self.dense_b(j).T

    @property
    def ab(self):
        """The product over the whole of K."""
        return sum(self.product(i, i) for i in range(len(self.a)))


@functools.cache
def every_value(name):
    """What each code of a type stands for, in the codes' order. tf32 has as many as bf16."""
    dtype = mma.DTYPES["bf16" if name == "tf32" else name]
    codes = np.arange(2 ** (7 if name == "ue4m3" else element_bits(dtype)), dtype=f"u{dtype.itemsize}")
    return codes.view(dtype).astype(mma.DTYPES[name])


@functools.cache
def multiples(name, unit, limit):
    """A type's nonzero multiples of `unit`, up to `limit` in magnitude."""
    with np.errstate(invalid="ignore"):
        wide = every_value(name).astype(float64)
        return every_value(name)[(wide != 0) & (np.abs(wide) <= limit) & (wide % unit == 0)]


def random_operands(program, values, c_values, scale_values=None, seed=0):
    """Operands drawn from `values(type name)`, `c_values` and `scale_values`, with random metadata."""
    shape, rng = program.instruction, np.random.default_rng(seed)
    rows, columns = (program.slices, shape.m), (program.slices, shape.n + shape.max_shift)
    x = Operands(
        a=rng.choice(values(shape.a), (*rows, shape.k // 2 if shape.sparse else shape.k)),
        b=rng.choice(values(shape.b), (*columns, shape.k)),
        c=rng.choice(c_values, (shape.m, shape.n)).astype(mma.DTYPES[shape.d]),
    )
    if shape.sparse:
        x.metadata = rng.choice(mma.sparse_indices(shape.kind), (*rows, 8 if shape.kind in ("f16", "tf32") else 16))
    if shape.scale:
        x.scale_a, x.scale_b = (rng.choice(scale_values, (*size, program.scale_count)) for size in (rows, columns))
    return x


def exact_operands(program, seed=0):
    """Operands whose every partial sum D's type holds exactly, so that the order of addition cannot matter."""
    shape = program.instruction
    if shape.d == "s32":
        return random_operands(program, every_value, np.arange(-1000, 1000), seed=seed)
    unit, limit, precision = (1, 3, 11) if shape.d == "f16" else (1 / 2, 6, 24) if shape.scale else (1 / 8, 15, 24)
    scales = multiples(shape.scale, 1 / 4, 4) if shape.scale else None
    x = random_operands(program, lambda name: multiples(name, unit, limit), np.arange(-99, 100), scales, seed)

    smallest = unit**2 / 16 if shape.scale else unit**2
    largest = 99 + sum((np.abs(x.dense_a(step.a)) @ np.abs(x.dense_b(step.b)).T).max() for step in program.steps)
    assert largest <= smallest * 2**precision, "this case has too many terms to be exact"
    return x


def zero_operands(program):
    """Zeros, with scales of one, for a case to fill in."""
    one = np.ones(1, float32).astype(mma.DTYPES[program.instruction.scale or "f32"])
    return random_operands(program, lambda name: np.zeros(1, mma.DTYPES[name]), [0], one)

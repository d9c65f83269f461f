"""Which lane holds each element, sparsity index and block scale of an mma.sync or mma.sp, and how f64 rounds.

Matrices have a leading axis of tiles, one for each product: A is (tiles, M, K), B (tiles, N, K) and C (tiles, M, N).
Registers are (warps, 32, count).
"""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from blackwell_cts import formats
from blackwell_cts.arrays import Array, DType, bits
from blackwell_cts.reference import mma

N = 8
DTYPES = mma.DTYPES | {"f64": formats.float64, "u4": formats.uint8, "s4": formats.int8, "b1": formats.uint8}

Places: TypeAlias = tuple[Array, Array, Array]  # the product, the row and the column of each (lane, element)

_LANE = np.arange(32)[:, None]
_GROUP, _THREAD = _LANE >> 2, _LANE % 4  # the ISA's groupID and threadID_in_group


@dataclass(frozen=True)
class Form:
    """An opcode without "mma." and "sync.aligned.", such as "sp.m16n8k32.row.col.f32.f16.f16.f32"."""

    text: str
    sparse: str  # "", "sp" or "sp::ordered_metadata"
    m: int
    k: int
    layouts: tuple[str, ...]  # of A and B
    kind: str
    d: str
    a: str
    b: str
    c: str
    scale: str  # the scales' type, if any

    @classmethod
    def parse(cls, text: str) -> "Form":
        words = text.split(".")
        sparse = words.pop(0) if words[0].startswith("sp") else ""
        m, _, k = map(int, re.findall(r"\d+", words[0]))
        kind = "".join(re.findall(r"kind::(\w+)", text))
        d, a, b, c, *scale = (word for word in words if word in DTYPES)
        return cls(text, sparse, m, k, tuple(words[1:3]), kind, d, a, b, c, "".join(scale))

    @property
    def opcode(self) -> str:
        return "mma." + re.sub(r"\b(?=m\d+n8)", "sync.aligned.", self.text)

    def has(self, modifier: str) -> bool:
        return modifier in self.text.split(".")

    @property
    def products(self) -> int:
        """How many tiles a warp multiplies at once."""
        return 4 if (self.m, self.a) == (8, "f16") else 1

    @property
    def stored_k(self) -> int:
        return self.k // 2 if self.sparse else self.k

    @property
    def factor_bits(self) -> int:
        """How many bits an element of A or B takes in a register."""
        return 4 if self.kind.startswith("mxf4") else {"u4": 4, "s4": 4, "b1": 1}.get(self.a, _width(self.a))

    @property
    def register(self) -> DType:
        return formats.uint64 if self.a == "f64" else formats.uint32

    @property
    def chunks(self) -> int:
        """How many 4-bit indices a sparse row has. Each is for two elements of tf32, eight of 4 bits, or else four."""
        return self.k // {32: 2, 4: 8}.get(self.factor_bits, 4)

    @property
    def sparsity_selectors(self) -> range:
        return range(16 // self.chunks)

    @property
    def scale_count(self) -> int:
        """How many block scales each row of A and each column of B has."""
        stated = re.search(r"scale_vec::(\d)X", self.text)
        return int(stated[1]) if stated else {"mxf8f6f4": 1, "mxf4": 2}[self.kind]


def a_registers(form: Form, a: Array) -> Array:
    """A's registers. A sparse A's stored elements lie as those of a dense A with half the K."""
    return _factor_registers(form, a, form.a, form.layouts[0] == "row")


def b_registers(form: Form, b: Array) -> Array:
    return _factor_registers(form, b, form.b, form.layouts[1] == "col")


def c_registers(form: Form, c: Array) -> Array:
    return _packed(_by_lane(form, bits(c), _accumulator_places(form, form.c)), _width(form.c), form.register)


def d_matrices(form: Form, registers: Array) -> Array:
    product, row, column = np.broadcast_arrays(*_accumulator_places(form, form.d))
    d = np.empty((len(registers), form.products, form.m, N), DTYPES[form.d])
    d[:, product, row, column] = registers.view(d.dtype)[..., : row.shape[1]]
    return d.reshape(-1, form.m, N)


def metadata_register(form: Form, indices: Array, selector: int, elsewhere: Array) -> Array:
    """`indices` is (tiles, 16, chunks). The lanes that `selector` does not choose hold those of `elsewhere`."""
    threads = form.chunks // 4  # of each four
    thread, nibble = _THREAD % threads, np.arange(8)
    if form.factor_bits >= 16:  # a thread has four chunks of the upper row, and the same four of the lower
        row, chunk = _GROUP + 8 * (nibble // 4), 4 * thread + nibble % 4
    else:  # a thread has eight chunks of one row
        row, chunk = _GROUP + 8 * (thread % 2), 8 * (thread // 2) + nibble
    held = np.where(_THREAD // threads == selector, indices[:, row, chunk], elsewhere[:, row, chunk])
    return _packed(held, 4, formats.uint32)


def scale_register(scales: Array, byte_id: int, thread_id: int, elsewhere: Array) -> Array:
    """`scales` is A's or B's, (tiles, rows, count). `elsewhere` is (tiles, 32, 4), for the bytes not chosen."""
    _, rows, count = scales.shape
    threads, byte = rows // 8, np.arange(4)  # a pair of each four threads for A, and one for B
    is_chosen = (_THREAD // threads == thread_id) & (byte_id <= byte) & (byte < byte_id + count)
    chosen = bits(scales)[:, _GROUP + 8 * (_THREAD % threads), byte % count]
    return _packed(np.where(is_chosen, chosen, bits(elsewhere)), 8, formats.uint32)


def rounded_to_f64(exact: Fraction, mode: str) -> float:
    """`mode` is "rn", "rz", "rm" or "rp". The value lies within float64's range."""
    nearest = float(exact)
    below = nearest if nearest <= exact else math.nextafter(nearest, -math.inf)
    above = nearest if nearest >= exact else math.nextafter(nearest, math.inf)
    return {"rn": nearest, "rz": min(below, above, key=abs), "rm": below, "rp": above}[mode]


def _width(name: str) -> int:
    return 8 * DTYPES[name].itemsize


def _factor_registers(form: Form, matrix: Array, name: str, along_k: bool) -> Array:
    codes = bits(matrix)
    if name == "e2m1" and form.factor_bits == 8:  # in the middle of its byte
        codes = codes << 2
    places = _quad_pair_places(along_k) if form.products == 4 else _factor_places(form, *matrix.shape[1:])
    return _packed(_by_lane(form, codes, places), form.factor_bits, form.register)


def _factor_places(form: Form, rows: int, k: int) -> Places:
    """The ISA gives this shape by shape. Registers take each eight rows in turn, and then move along K."""
    per_register, halves = 8 * form.register.itemsize // form.factor_bits, rows // 8
    register, within = np.divmod(np.arange(rows * k // 32), per_register)
    column = (4 * (register // halves) + _THREAD) * per_register + within
    return 0 * _LANE, _GROUP + 8 * (register % halves), column


def _quad_pair_places(along_k: bool, elements: int = 4) -> Places:
    """m8n8k4 in f16, where four lanes of each half of the warp make one product."""
    i, high = np.arange(elements), 4 * (_LANE >= 16)
    return (_GROUP % 4, _THREAD + high, i) if along_k else (_GROUP % 4, i + high, _THREAD)


def _accumulator_places(form: Form, name: str) -> Places:
    i = np.arange(form.products * form.m * N // 32)
    if form.products == 1:
        return 0 * _LANE, _GROUP + 8 * (i >= 2), 2 * _THREAD + (i & 1)
    if name == "f16":
        return _quad_pair_places(along_k=True, elements=8)
    return _GROUP % 4, (_LANE & 1) + (i & 2) + 4 * (_LANE >= 16), (i & 4) + (_LANE & 2) + (i & 1)


def _by_lane(form: Form, matrices: Array, places: Places) -> Array:
    product, row, column = places
    held: Array = matrices.reshape(-1, form.products, *matrices.shape[1:])[:, product, row, column]
    return held


def _packed(codes: Array, width: int, register: DType) -> Array:
    """Each lane's elements, from the low bits of its first register on."""
    shifts = np.arange(0, 8 * register.itemsize, width, dtype=register)
    fields = (codes.astype(register) & (2**width - 1)).reshape(*codes.shape[:2], -1, len(shifts))
    packed: Array = np.bitwise_or.reduce(fields << shifts, axis=3)
    return packed

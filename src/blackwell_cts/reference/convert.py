"""What `cvt` gives, found by looking each value up in a table of every magnitude that the result can have.

Arrays of codes are uint64, with a row for each instruction and a column for each element, the highest first.
"""

import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from blackwell_cts.arrays import Array, DType
from blackwell_cts.formats import float32, float64


@dataclass(frozen=True)
class Format:
    exponent_bits: int
    fraction_bits: int
    reserved: int  # how many of the highest magnitudes are infinity or NaN
    has_infinity: bool = False

    @property
    def sign(self) -> int:
        return 1 << self.exponent_bits + self.fraction_bits

    @property
    def largest(self) -> int:
        """The code of the largest finite value."""
        return self.sign - self.reserved - 1

    @functools.cached_property
    def magnitudes(self) -> Array:
        """The magnitude of each code, followed by the one that would come after the largest if there were room."""
        exponent, fraction = np.divmod(np.arange(self.largest + 2), 1 << self.fraction_bits)
        significand = np.where(exponent > 0, fraction + (1 << self.fraction_bits), fraction)
        bias = (1 << self.exponent_bits - 1) - 1
        magnitudes: Array = significand * 2.0 ** (np.maximum(exponent, 1) - bias - self.fraction_bits)
        return magnitudes

    @functools.cached_property
    def values(self) -> Array:
        """The value of each code, of both signs."""
        positive = np.full(self.sign, np.nan)
        positive[: self.largest + 1] = self.magnitudes[:-1]
        if self.has_infinity:
            positive[self.largest + 1] = np.inf
        return np.concatenate([positive, -positive])


FORMATS = {
    "e2m1": Format(2, 1, 0),
    "e2m3": Format(2, 3, 0),
    "e3m2": Format(3, 2, 0),
    "e4m3": Format(4, 3, 1),
    "e5m2": Format(5, 2, 4, has_infinity=True),
    "f16": Format(5, 10, 1 << 10, has_infinity=True),
    "bf16": Format(8, 7, 1 << 7, has_infinity=True),
    "tf32": Format(8, 10, 1 << 10, has_infinity=True),  # a code is the top 19 bits of its register
}
WIDE = {"f32": float32, "f64": float64}
INTEGERS = {f"{kind}{8 * size}": np.dtype(f"{code}{size}") for kind, code in ("uu", "si") for size in (1, 2, 4, 8)}
UE8M0_NAN = 0xFF
S2F6_STEPS = 64  # in 1.0: a code is a signed byte that counts them


@dataclass(frozen=True)
class Form:
    """What follows `cvt.`, such as `rn.satfinite.e4m3x2.f32`."""

    modifiers: tuple[str, ...]
    result: str  # of one element
    source: str
    count: int  # of elements
    packed_source: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        *modifiers, result, source = text.split(".")
        name, _, count = result.partition("x")
        return cls(tuple(modifiers), name, source.partition("x")[0], int(count or 1), "x" in source)

    @property
    def rounding(self) -> str:
        return next((modifier for modifier in self.modifiers if modifier[0] == "r" and modifier != "relu"), "rn")


@np.errstate(invalid="ignore")
def decode(codes: Array, name: str) -> Any:
    """The codes' values as float64. An integer too long for float64 keeps enough bits to round the same way."""
    if name in WIDE:
        return codes.astype(f"u{WIDE[name].itemsize}").view(WIDE[name]).astype(np.float64)
    if name in INTEGERS:
        return _shortened(codes.astype(INTEGERS[name]))
    if name == "ue8m0":
        return np.where(codes == UE8M0_NAN, np.nan, 2.0 ** (codes.astype(np.int64) - 127))
    if name == "s2f6":
        return codes.astype(np.int8) / S2F6_STEPS
    format = FORMATS[name]
    return format.values[codes.astype(np.intp) & 2 * format.sign - 1]


def _shortened(integers: Array) -> Array:
    """Fold bits 0 to 11 of a long integer into a sticky bit."""
    values = integers.astype(np.float64)
    if integers.itemsize < 8:
        return values
    high_bits = integers >> 12 << 12
    return np.where((np.abs(values) < 2.0**53) | (integers == high_bits), values, high_bits | 0x800)


@np.errstate(invalid="ignore", over="ignore")
def convert(text: str, codes: Array, random: Array | None = None, scales: Array | None = None) -> Array:
    """The result's codes. `random` is each element's fraction for `.rs`; `scales` are ue8m0 codes."""
    form = Form.parse(text)
    values = decode(codes, form.source)
    if "ftz" in form.modifiers:  # bf16's subnormals are f32's too
        values = np.where(np.abs(values) < 2.0**-126, values * 0, values)
    if scales is not None:
        values = values * decode(scales, "ue8m0") ** (-1 if form.result == "s2f6" else 1)
    if "relu" in form.modifiers:
        values = np.where(values <= 0, 0.0, values)
    if form.rounding.endswith("i"):
        values = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}[form.rounding](values)
    if form.result in INTEGERS:
        return _to_integer(values, INTEGERS[form.result], from_f64=form.source == "f64")
    if form.result in WIDE:
        return one_nan(encode_wide(values, form.result), form.result)
    if form.result == "ue8m0":
        return _to_ue8m0(values, form)
    if form.result == "s2f6":  # a NaN becomes the largest value
        return _to_integer(np.rint(np.where(np.isnan(values), np.inf, values) * S2F6_STEPS), INTEGERS["s8"])
    return _to_format(values, form, random)


def encode_wide(values: Array, name: str) -> Array:
    return values.astype(WIDE[name]).view(f"u{WIDE[name].itemsize}").astype(np.uint64)


def one_nan(codes: Array, name: str) -> Array:
    """The codes with every NaN made all ones but the sign, since the ISA leaves the choice of NaN open."""
    if name not in FORMATS | WIDE:
        return codes
    sign = FORMATS[name].sign if name in FORMATS else 1 << 8 * WIDE[name].itemsize - 1
    return np.where(np.isnan(decode(codes, name)), np.uint64(sign - 1), codes)


def _to_format(values: Array, form: Form, random: Any) -> Array:
    format, negative = FORMATS[form.result], np.signbit(values)
    table, magnitudes = format.magnitudes, np.abs(values)
    below = np.searchsorted(table[1:-1], magnitudes, side="right")
    part = (magnitudes - table[below]) / np.diff(table)[below]  # of the way to the next magnitude
    match form.rounding:
        case "rna":
            away = part >= 0.5
        case "rz":
            away = np.zeros_like(negative)
        case "rm" | "rp":
            away = (part > 0) & (negative == (form.rounding == "rm"))
        case "rs":
            away = part >= 1 - random
        case _:
            away = (part > 0.5) | (part == 0.5) & (below & 1 == 1)
    codes = below + (away | np.isinf(values))
    if "satfinite" in form.modifiers:
        codes = np.minimum(codes, format.largest)
    codes = np.where(negative, codes + format.sign, codes)
    # In a format with no NaN, the same bits are the largest value, which is what the ISA asks for.
    return np.where(np.isnan(values), format.sign - 1, codes).astype(np.uint64)


def _to_ue8m0(values: Array, form: Form) -> Array:
    powers, magnitudes = 2.0 ** np.arange(-127, 129), np.abs(values)
    if form.rounding == "rp":
        codes = np.searchsorted(powers, magnitudes, "left")
    else:
        codes = np.searchsorted(powers, magnitudes, "right") - 1
    codes = np.clip(codes, 0, UE8M0_NAN - 1 if "satfinite" in form.modifiers else UE8M0_NAN)
    return np.where(np.isnan(values), UE8M0_NAN, codes).astype(np.uint64)


def _to_integer(wholes: Array, dtype: DType, from_f64: bool = False) -> Array:
    limits = np.iinfo(dtype)
    is_nan, too_large = np.isnan(wholes), wholes >= float(limits.max + 1)  # float64 may not hold the maximum itself
    integers = np.where(is_nan | too_large, 0, np.maximum(wholes, limits.min)).astype(dtype)
    integers[too_large] = limits.max
    codes = integers.view(f"u{dtype.itemsize}").astype(np.uint64)
    codes[is_nan] = 1 << limits.bits - 1 if from_f64 or limits.bits == 64 else 0
    return codes


def random_fractions(text: str, words: Array) -> Array:
    """Each element's share of `rbits`, in [0, 1).

    The ISA gives each pair of a four-element form 16 bits. That the pair's first element takes them in reverse order
    is from meta-pytorch/ptxv's probes of a GB300.
    """
    form = Form.parse(text)
    high, low = words >> 16, words & 0xFFFF
    if form.count == 2:
        return np.stack([high, low], axis=1) / (2**13 if form.result == "f16" else 2**16)
    if form.result == "e2m1":
        high, low = high & 0xFF00 | low >> 8, (high & 0xFF) << 8 | low & 0xFF

    def in_reverse(half: Array) -> Any:
        return sum((half >> bit & 1) << 15 - bit for bit in range(16))

    return np.stack([in_reverse(high), high, in_reverse(low), low], axis=1) / 2**16

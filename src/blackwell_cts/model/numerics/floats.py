"""The float formats, and rounding into them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blackwell_cts import formats
from blackwell_cts.arrays import Array, DType
from blackwell_cts.formats import float64
from blackwell_cts.model.numerics.flags import any_set

TO_INTEGER: dict[str, Callable[[Array], Array]] = {
    "rn": np.rint,
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
}
ROUNDING_MODES = ("rn", "rz", "rm", "rp")

OUT_OF_BOUNDS_NAN = 0x7FF7  # TMA's NaN fill, in every 16 bits whatever the type; `fma.oob` tests for it
F64_QUIET_BIT = np.uint64(1 << 51)


@dataclass(frozen=True)
class Float:
    dtype: DType
    width: int  # of an element in a packed matrix, in bits
    mask: int  # the bits of `dtype` that count
    fraction_bits: int
    min_exponent: int
    largest: float
    nan_bits: int  # what a NaN result becomes
    has_subnormals: bool = True

    def without_subnormals(self) -> "Float":
        """This format for `.ftz` results, which are rounded to full precision and then flushed if too small."""
        return replace(self, has_subnormals=False)

    @cached_property
    def nan(self) -> Array:
        return np.array(self.nan_bits, f"u{self.dtype.itemsize}").view(self.dtype)

    @cached_property
    def smallest_normal(self) -> Array:
        return np.array(2.0**self.min_exponent).astype(self.dtype)

    def canonical(self, values: Array) -> Array:
        """The values, with the hardware's NaN for each NaN."""
        is_nan = np.isnan(values)
        return np.where(is_nan, self.nan, values) if any_set(is_nan) else values

    def flushed(self, values: Array) -> Array:
        """The values, with a zero of the same sign for each subnormal."""
        tiny = np.abs(values) < self.smallest_normal
        return np.where(tiny, values * values.dtype.type(0), values) if any_set(tiny) else values

    def spacing(self, values: Array) -> Array:
        """The distance between this format's neighbours of each float64."""
        least = self.min_exponent if self.has_subnormals else self.min_exponent - 1
        exponents = np.maximum(np.frexp(values)[1] - 1, least)
        spacing: Array = np.ldexp(1.0, exponents - self.fraction_bits)
        return spacing

    def rounded(self, values: Array, mode: str) -> Array:
        """Round float64s to this format's precision and range. The results are still float64s."""
        spacing = self.spacing(values)
        result = TO_INTEGER[mode](values / spacing) * spacing
        if not self.has_subnormals:
            result = self.flushed(result)
        lowest = -self.largest if mode in ("rz", "rp") else -np.inf
        highest = self.largest if mode in ("rz", "rm") else np.inf
        return np.where(np.isinf(values), values, np.clip(result, lowest, highest))

    def round(self, values: Array, mode: str = "rn") -> Array:
        return self.rounded(values, mode).astype(self.dtype)


FLOATS = {
    # dtype, width, mask, fraction bits, least normal exponent, largest value, NaN
    "f64": Float(float64, 64, 2**64 - 1, 52, -1022, float(np.finfo(float64).max), 0xFFF8_0000_0000_0000),
    "f32": Float(formats.float32, 32, 0xFFFF_FFFF, 23, -126, 2.0**128 - 2.0**104, 0x7FFF_FFFF),
    "tf32": Float(formats.float32, 32, 0xFFFF_E000, 10, -126, 2.0**128 - 2.0**117, 0x7FFF_E000),
    "bf16": Float(formats.bfloat16, 16, 0xFFFF, 7, -126, 2.0**128 - 2.0**120, 0x7FFF),
    "f16": Float(formats.float16, 16, 0xFFFF, 10, -14, 65504.0, 0x7FFF),
    "e5m2": Float(formats.e5m2, 8, 0xFF, 2, -14, 57344.0, 0x7F),
    "e4m3": Float(formats.e4m3, 8, 0xFF, 3, -6, 448.0, 0x7F),
    # These have no NaN, and give their largest value for one.
    "e3m2": Float(formats.e3m2, 6, 0x3F, 2, -2, 28.0, 0x1F),
    "e2m3": Float(formats.e2m3, 6, 0x3F, 3, 0, 7.5, 0x1F),
    "e2m1": Float(formats.e2m1, 4, 0x0F, 1, 0, 6.0, 0x7),
    # Scale factors, which have no sign.
    "ue8m0": Float(formats.ue8m0, 8, 0xFF, 0, -127, 2.0**127, 0xFF),
}
FLOATS["ue4m3"] = replace(FLOATS["e4m3"], mask=0x7F)
F16, F32, F64, TF32 = FLOATS["f16"], FLOATS["f32"], FLOATS["f64"], FLOATS["tf32"]


def widened(values: Array) -> Array:
    return values.astype(float64)


def saturated(values: Array) -> Array:
    """Apply `.sat`: clamp to [0, 1], and give +0 for a NaN."""
    clamped: Array = np.minimum(values, values.dtype.type(1))
    return np.where(values > 0, clamped, np.zeros_like(values))


def rectified(values: Array) -> Array:
    """Apply `.relu`: give +0 for anything negative, and keep a NaN."""
    return np.where(values <= 0, np.zeros_like(values), values)

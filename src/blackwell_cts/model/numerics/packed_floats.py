"""Two or four floats in one register. Arrays have a row for each lane, with the low element first."""

from typing import Any

import numpy as np

from blackwell_cts.arrays import Array, bits
from blackwell_cts.formats import float32, int8, ue8m0, uint8, uint16
from blackwell_cts.model.numerics.bit_operations import reversed_bits
from blackwell_cts.model.numerics.floats import FLOATS, widened

_S2F6_UNIT = 2.0**-6


def unpacked(registers: Array, name: str) -> Any:
    codes = np.ascontiguousarray(registers).view(uint8).reshape(len(registers), -1)
    match name:
        case "s2f6":
            return codes.view(int8) * _S2F6_UNIT
        case "ue8m0":
            return widened(codes.view(ue8m0))
        case "e2m1":
            codes = np.hstack([codes & 15, codes >> 4])
        case "e2m3" | "e3m2":
            codes = codes & FLOATS[name].mask
    return codes.view(FLOATS[name].dtype).astype(float32)


def packed(codes: Array, name: str) -> Array:
    """Pack codes as memory holds them: two e2m1 share a byte."""
    codes = codes.ravel()
    return bits(codes)[::2] | bits(codes)[1::2] << 4 if name == "e2m1" else codes


def rounded_stochastically(values: Array, random: Array, name: str) -> Any:
    """Rounds float64s away from zero where adding the random bits to the discarded ones carries."""
    spacing = FLOATS[name].spacing(values)
    return np.copysign(np.floor(np.abs(values) / spacing + _random_fractions(random, name)) * spacing, values)


def _random_fractions(word: Array, name: str) -> Any:
    """Each element's share of the random word. Two elements of four use their neighbour's bits, in reverse."""
    random_bytes = np.ascontiguousarray(word).view(uint8).reshape(-1, 4)
    halves = np.ascontiguousarray(random_bytes[:, [0, 2, 1, 3]] if name == "e2m1" else random_bytes).view(uint16)
    if name == "f16":
        return halves % 2**13 / 2**13
    if name == "bf16":
        return halves / 2**16
    return np.stack([halves, reversed_bits(halves)], axis=2).reshape(-1, 4) / 2**16


def to_ue8m0(values: Array, mode: str, finite: bool) -> Any:
    """Convert to ue8m0, ignoring the sign."""
    nan = FLOATS["ue8m0"].nan_bits
    fraction, exponent = np.frexp(np.clip(np.abs(widened(values)), 2.0**-127, 2.0**128))
    codes = exponent + 126
    if mode == "rp":
        codes = np.where(fraction > 0.5, codes + 1, codes)
    return np.where(np.isnan(values), nan, np.minimum(codes, nan - 1 if finite else nan)).astype(uint8)


def to_s2f6(values: Array, relu: bool) -> Any:
    units = np.clip(np.rint(widened(values) / _S2F6_UNIT), 0 if relu else -128, 127)
    return np.where(np.isnan(values), 127, units).astype(int8)

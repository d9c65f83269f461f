"""The codes that each form of cvt is given."""

import numpy as np

from blackwell_cts.reference.convert import FORMATS, INTEGERS, WIDE, Form, decode, encode_wide

from .launch import in_each_position


def every_code(form):
    source = Form.parse(form).source
    return in_each_position(np.arange(256 if source == "ue8m0" else 2 * FORMATS[source].sign, dtype=np.uint64), form)


def some_codes(form):
    """A sample of a 16-bit source's codes: both signs of every exponent, with low, middle and high fractions."""
    codes, unit = every_code(form), 1 << FORMATS[Form.parse(form).source].fraction_bits
    return codes[np.isin(codes[:, 0] % unit, [0, 1, unit // 4, unit // 2 - 1, unit // 2, unit // 2 + 1, unit - 1])]


def boundaries(form, every=False):
    """Each value of the result and each tie, with the source's codes on either side; then the special values.

    A result with more than 256 codes gets three in each power of two, unless `every`.
    """
    parsed = Form.parse(form)
    low, high = intervals(parsed.result, every)
    points = np.concatenate([low, (low + high) / 2, high[-1:], 2 * high[-1:]])
    near = _integers_near if parsed.source in INTEGERS else _floats_near
    return in_each_position(near(points, parsed.source), form)


def intervals(name, every=False):
    """The two ends of the gaps between a format's magnitudes."""
    if name == "ue8m0":
        return 2.0 ** np.arange(-128, 128), 2.0 ** np.arange(-127, 129)
    format = FORMATS[name]
    codes, unit = np.arange(format.largest + 1), 1 << format.fraction_bits
    if not every and unit > 8:
        codes = codes[np.isin(codes % unit, [0, 1, unit - 1])]
    return format.magnitudes[codes], format.magnitudes[codes + 1]


def _floats_near(points, name):
    if name in WIDE:
        with np.errstate(over="ignore"):
            centres = encode_wide(np.append(points, np.inf), name)
        sign = 1 << 8 * WIDE[name].itemsize - 1
    else:
        format = FORMATS[name]
        centres = np.append(np.searchsorted(format.magnitudes, points), format.largest + 1).astype(np.uint64)
        sign = format.sign
    quiet_nan = (int(centres[-1]) + sign) // 2
    extremes = np.array([0, 1, quiet_nan, sign - 1], np.uint64)
    magnitudes = np.sort(np.concatenate([np.maximum(centres, 1) - 1, centres, centres + 1, extremes]))
    magnitudes = magnitudes[np.append(True, np.diff(magnitudes) > 0)]  # np.unique hashes, which is many times slower
    return np.concatenate([magnitudes, magnitudes | sign])


def _integers_near(points, name):
    limits = np.iinfo(INTEGERS[name])
    wholes = set(map(int, points[points <= 2.0**limits.bits].tolist()))
    near = {sign * whole + step for whole in wholes for sign in (1, -1) for step in (-1, 0, 1)}
    least, most = limits.min, limits.max
    held = sorted(value for value in near | {least, most} if least <= value <= most)
    return np.array(held, limits.dtype).view(f"u{limits.bits // 8}").astype(np.uint64)


def between_values(form, parts):
    """f32 codes at these parts of the way across each gap of the result, of both signs."""
    low, high = intervals(Form.parse(form).result)
    points = np.concatenate([low + (high - low) * part for part in parts])
    return in_each_position(encode_wide(np.concatenate([points, -points]), "f32"), form)


def values_of(codes, form):
    return decode(codes, Form.parse(form).source)

"""The short fixed input of each group, what numpy makes of it, and the check of a device's results."""

import numpy as np

from blackwell_cts.compare import assert_same_bits, assert_within
from blackwell_cts.reference.instructions import Exact, Threads
from blackwell_cts.reference.instructions.packing import floats

from .notation import OPERANDS, RESULTS, registers
from .values import EDGES, operand

THREADS = 2048

# The bits that each element of a narrow pair may have set.
_NARROW_MASKS = {"e4m3x2": 0xFF, "e5m2x2": 0xFF, "ue8m0x2": 0xFF, "e2m3x2": 0x3F, "e3m2x2": 0x3F}


def operands_of(forms):
    """The bits of each operand register of these forms, by its name."""
    return {f"{type}_{letter}": _operand(type, letter) for type, letter in registers(" ".join(forms), OPERANDS)}


def _operand(type, letter):
    """Every pair of edge values meets in a and b, and again in c and d. Shaped random values follow."""
    thread = np.arange(THREADS, dtype=np.uint64)
    if type == "count32":  # c and d take every pair of counts
        return (thread + thread // 32 * (letter != "c")) % 32
    if type in _NARROW_MASKS:  # each half takes every code
        return (3 * thread + thread // 256 & _NARROW_MASKS[type]) << 8 | thread & _NARROW_MASKS[type]
    if type == "pred" or letter not in ("c", "d"):
        return operand(type, letter)[:THREADS]
    scattered = np.arange(EDGES**2) * 777 % EDGES**2  # each pair once, since the factor is coprime to their number
    edges = operand(type, "a" if letter == "c" else "b")[scattered]
    return np.concatenate([edges, operand(type, letter)[EDGES**2 : THREADS]])


def expected_of(forms, operands):
    """For each form, the reference's result for each register that it writes."""
    threads, expected = Threads(operands), []
    for form in forms:
        threads.run(form)
        expected.append({name: threads[name] for name in map("_".join, registers(form, RESULTS))})
    return expected


def assert_results(forms, actual, expected):
    __tracebackhide__ = True
    for form, got, wanted in zip(forms, actual, expected, strict=True):
        for name, result in wanted.items():
            check = _assert_exact if isinstance(result, Exact) else _assert_approximate
            check(got[name], result, f"{name} of `{form}`")


def _assert_exact(bits, result, what):
    __tracebackhide__ = True
    assert_same_bits(result.canonical(bits), result.canonical(result.bits), what, where=result.is_specified)


def _assert_approximate(bits, result, what):
    __tracebackhide__ = True
    centre, bound, is_specified = result.allowed
    values = np.where(is_specified, floats(bits, result.type), 0)  # in place, so that a failure names the thread
    centre, bound = np.where(is_specified, centre, 0), np.where(is_specified, bound, 0)
    assert is_specified.any(), f"the ISA says nothing of {what}"
    assert_within(values, centre, bound, what)

    is_zero = (centre == 0) & (bound == 0)
    assert_same_bits(np.signbit(values) & is_zero, np.signbit(centre) & is_zero, f"the sign of a zero in {what}")
    if result.clear:
        assert_same_bits(bits & result.clear, np.zeros_like(bits), f"the low word of {what}")

"""Which bits of a case's results have only one right value, so that every conforming GPU must give them.

Without this, a reproducer could expect no bytes from the model, and so would pass a GPU that is wrong on every SM.

Cases ignore padding, accept any NaN, or only bound a sum, and do so on the host after rearranging the bytes. So this
module runs the case on altered results, and watches what reaches `assert_same_bits`.
"""

from collections.abc import Callable

import numpy as np

from blackwell_cts import compare
from blackwell_cts.arrays import Array
from blackwell_cts.repro.results import CASE_ERRORS

_NOISY_RUNS = 8  # a byte's values in these runs make a 64-bit signature
_NEVER_NAN = 0xBF  # clears the top bit of any float's exponent
_WORD_BITS = 32


def fixed_bits(results: Array, run_case: Callable[[Array], None]) -> Array:
    """A mask of the fixed bits in `results`, which must pass the case. A doubtful bit counts as not fixed."""
    try:
        return _traced(results, run_case)
    except CASE_ERRORS:  # the case bounds its results, or judges them in some way of its own
        return np.zeros_like(results)


def _traced(results: Array, run_case: Callable[[Array], None]) -> Array:
    got, wanted = _compared(results, run_case)
    fixed = np.zeros_like(results)
    if not got.size:
        return fixed

    # Find the bytes that are compared with a constant, and where each of them ends up in the comparison.
    noise = np.random.default_rng(0).integers(256, size=(_NOISY_RUNS, results.size), dtype=np.uint8) & _NEVER_NAN
    noisy_got, noisy_wanted = np.stack([_compared(row, run_case) for row in noise], axis=1)
    constant = np.flatnonzero((noisy_wanted == wanted).all(axis=0))
    _, origins, found = np.intersect1d(_signatures(noise), _signatures(noisy_got)[constant], return_indices=True)
    places = constant[found]

    # Of those bytes, keep each bit whose flip reaches the comparison. A flip in a NaN's payload may not.
    for bit in range(_WORD_BITS):
        flips = np.zeros_like(results)
        flips[bit // 8 :: _WORD_BITS // 8] = 1 << bit % 8
        flipped, _ = _compared(results ^ flips, run_case)
        fixed[origins] |= (flipped ^ got)[places] & flips[origins]
    return fixed


def _compared(results: Array, run_case: Callable[[Array], None]) -> Array:
    """Two rows: all the bytes that the case compares exactly, and those that it wants them to be."""
    pairs = [np.zeros((2, 0), np.uint8)]
    with compare.recording() as record:
        record.tracer = lambda got, wanted: pairs.append(np.stack([got, wanted]).view(np.uint8))
        run_case(results)
    return np.concatenate(pairs, axis=1)


def _signatures(runs: Array) -> Array:
    return np.ascontiguousarray(runs.T).view(np.uint64).ravel()

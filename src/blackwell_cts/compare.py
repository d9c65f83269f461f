"""The checks that cases end in. Each failure says how many elements differ, where, and by what."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from blackwell_cts.arrays import Array, bits
from blackwell_cts.errors import KernelFault

_SHOWN = 8


class Mismatch(AssertionError):
    """`wrong` marks the elements that differ, for reports to draw."""

    def __init__(self, message: str, wrong: Array) -> None:
        super().__init__(message)
        self.wrong = wrong


@dataclass
class Record:
    """What was checked during one case."""

    checks: int = 0
    exact: bool = True  # whether every conforming device of one target gives the same digest
    readings: dict[str, list[str]] = field(default_factory=dict)
    tracer: Callable[[Array, Array], None] | None = None  # if set, `assert_same_bits` passes it both arrays instead
    repeat_failed: bool = False  # a launch went wrong that had come out right before
    _hash: "hashlib._Hash" = field(default_factory=hashlib.sha256)

    @property
    def digest(self) -> str | None:
        return self._hash.hexdigest()[:16] if self.checks else None


_records: list[Record] = []


@contextmanager
def recording() -> Iterator[Record]:
    _records.append(Record())
    try:
        yield _records[-1]
    finally:
        _records.pop()


@contextmanager
def recording_apart() -> Iterator[Record]:
    """As `recording`, but the enclosing records do not see these checks."""
    outer, _records[:] = _records[:], []
    try:
        with recording() as record:
            yield record
    finally:
        _records[:] = outer


@contextmanager
def repeating(is_repeat: bool = True) -> Iterator[None]:
    """Wrap work that has already come out right once. A failure in it counts, whatever the grade or the waivers."""
    try:
        yield
    except (AssertionError, KernelFault):
        for record in _records:
            record.repeat_failed |= is_repeat
        raise


def assert_same_bits(actual: Array, expected: Array, what: str = "result", *, where: ArrayLike | None = None) -> None:
    """Shapes, dtypes and bits are equal. `where` leaves out elements that the specification leaves open."""
    __tracebackhide__ = True
    if actual.dtype != expected.dtype:
        raise AssertionError(f"{what} is {actual.dtype}, but {expected.dtype} was expected")
    _check_shapes(actual, expected, what)
    got, want = bits(actual), bits(expected)
    wrong = got != want
    checked = np.broadcast_to(np.asarray(True if where is None else where, bool), actual.shape)
    if _records and _records[-1].tracer:
        return _records[-1].tracer(got[checked], want[checked])
    if where is not None:
        if not checked.any():
            raise AssertionError(f"`where` leaves nothing of {what} to check")
        wrong &= checked
    _record(got if where is None else got[checked], exact=True)
    if wrong.any():
        raise describe_bits(actual, expected, wrong, what)


def describe_bits(actual: Array, expected: Array, wrong: Array, what: str) -> Mismatch:
    got, want, width = bits(actual), bits(expected), 2 + 2 * actual.itemsize
    lines = [
        f"{list(at)}: got {got[at]:#0{width}x} ({actual[at]}), expected {want[at]:#0{width}x} ({expected[at]})"
        for at in _first(wrong)
    ]
    flipped = np.bitwise_or.reduce((got ^ want)[wrong])
    return _mismatch(what, "differ", wrong, [*lines, f"bits that differ anywhere: {flipped:#0{width}x}"])


def assert_within(actual: Array, expected: Array, bound: ArrayLike, what: str = "result") -> None:
    """Each element is within its bound of a float64 reference. NaN must match NaN, and infinities be equal."""
    __tracebackhide__ = True
    _check_shapes(actual, expected, what)
    _record(actual, exact=False)
    with np.errstate(invalid="ignore"):
        got, want = _as_float64(actual, what), _as_float64(expected, f"the reference for {what}")
        bounds = np.broadcast_to(np.asarray(bound, np.float64), want.shape)
        finite = np.isfinite(want)
        if not np.isfinite(bounds[finite]).all():
            raise AssertionError(f"the bound on {what} is not finite, so it would check nothing")
        wrong = ~np.where(finite, np.abs(got - want) <= bounds, (got == want) | (np.isnan(got) & np.isnan(want)))
    if wrong.any():
        lines = [f"{list(at)}: got {got[at]:.9g}, expected {want[at]:.9g} +- {bounds[at]:.3g}" for at in _first(wrong)]
        raise _mismatch(what, "are out of bounds", wrong, lines)


def note_reading(question: str, answers: Iterable[object]) -> None:
    """Record which answers this result fits, for a question that the specification leaves open.

    A device must keep to one answer in all its cases. Another device may take another, and so give other bits.
    """
    fitting = [str(answer) for answer in answers]
    for record in _records:
        record.exact = False
        record.readings[question] = [answer for answer in record.readings.get(question, fitting) if answer in fitting]
        if not record.readings[question]:
            raise AssertionError(f"no one answer to {question!r} fits all the results of this case")


def _check_shapes(actual: Array, expected: Array, what: str) -> None:
    if actual.shape != expected.shape:
        raise AssertionError(f"{what} has shape {actual.shape}, but {expected.shape} was expected")
    if not actual.size:
        raise AssertionError(f"{what} is empty, so nothing would be checked")


def _as_float64(array: Array, what: str) -> Array:
    """Refuses what the conversion would change, such as complex numbers and most integers above 2**53."""
    if array.dtype.kind not in "cOSU":
        converted = array.astype(np.float64)
        is_narrow = array.itemsize < 8 or array.dtype == np.float64
        if is_narrow or np.array_equal(converted.astype(array.dtype), array, equal_nan=True):
            return converted
    raise AssertionError(f"{what} has {array.dtype} values that float64 cannot hold: use assert_same_bits")


def _record(actual: Array, exact: bool) -> None:
    for record in _records:
        record.checks += 1
        record.exact &= exact
        record._hash.update(actual.tobytes())


def _first(wrong: Array) -> list[tuple[int, ...]]:
    return [tuple(map(int, at)) for at in np.argwhere(wrong)[:_SHOWN]]


def _mismatch(what: str, verb: str, wrong: Array, lines: list[str]) -> Mismatch:
    return Mismatch("\n  ".join([f"{what}: {wrong.sum()} of {wrong.size} elements {verb}, first at", *lines]), wrong)

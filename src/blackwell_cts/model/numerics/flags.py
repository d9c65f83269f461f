"""Tests of arrays of bools. For a warp's 32 lanes, numpy's own tests take ten times as long."""

from blackwell_cts.arrays import Array


def any_set(flags: Array) -> bool:
    return 1 in flags.tobytes()


def all_set(flags: Array) -> bool:
    return 0 not in flags.tobytes()

"""The fragments of mma.sync and mma.sp.

A layout is a matrix of positions in the list of every lane's elements, which `unpacked` gives. Those of A, B and C
have a leading axis of products, and B's is of its transpose. Each names the list's axes, and then reorders them.
"""

import numpy as np

from blackwell_cts.arrays import Array


def unpacked(registers: Array, width: int) -> Array:
    """The elements of (count, 32) registers: lane by lane, and from the low bits of each lane's first."""
    words = registers.T.ravel()
    if width >= 8:
        return words.view(f"u{width // 8}")
    return (words.view(np.uint8)[:, None] >> np.arange(0, 8, width, dtype=np.uint8) & (1 << width) - 1).ravel()


def _positions(*sizes: int) -> Array:
    return np.arange(np.prod(sizes)).reshape(sizes)


def _layout(positions: Array, axes: str, *shape: int) -> Array:
    moved: Array = np.einsum(axes, positions)
    return moved.reshape(shape)


# In these, lanes are (g)roups of four (t)hreads, a matrix has (h)alves of eight rows, and a register has (e)lements.


def factor(rows: int, k: int, per_register: int) -> Array:
    """The layout of A or B. Later registers are (s)teps further along K."""
    return _layout(_positions(8, 4, k // (4 * per_register), rows // 8, per_register), "gtshe->hgste", 1, rows, k)


def accumulator(rows: int) -> Array:
    return _layout(_positions(8, 4, rows // 8, 2), "gthe->hgte", 1, rows, 8)


def metadata(count: int, selector: int, of_bytes: bool) -> Array:
    """The layout of `count` nibbles a row. A register has eight of one row if `of_bytes`, or four of each half."""
    chosen = _positions(8, 16 // count, 2 * count)[:, selector]
    return _layout(chosen.reshape(8, -1, 2, 8 if of_bytes else 4), "gshe->hgse", 16, count)


def scales(rows: int, count: int, byte: int, thread: int) -> Array:
    """The layout of block scales. Each chosen thread of a group has the bytes of one row."""
    chosen = _positions(8, 32 // rows, rows // 8, 4)[:, thread, :, byte : byte + count]
    return _layout(chosen, "ghe->hge", rows, count)


# m8n8k4 in f16 makes four (p)roducts. Each has four (t)hreads in each (h)alf of the warp.


def quad_pair(columns: int, transposed: bool = False) -> Array:
    """A thread has a row of A or of an f16 accumulator, or a column of B. If `transposed`, it has one k instead."""
    return _layout(_positions(2, 4, 4, columns), "hpte->phet" if transposed else "hpte->phte", 4, 8, columns)


def quad_pair_accumulator(type: str) -> Array:
    """In f32, the thread's two bits are u and v, and the element's three are x, y and z."""
    if type == "f16":
        return quad_pair(8)
    return _layout(_positions(2, 4, 2, 2, 2, 2, 2), "hpuvxyz->phyvxuz", 4, 8, 8)

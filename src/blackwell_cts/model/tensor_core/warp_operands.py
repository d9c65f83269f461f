"""The sparsity metadata of mma.sp, and the block scales of mma.sync and mma.sp."""

from dataclasses import replace

from blackwell_cts.arrays import Array
from blackwell_cts.model.machine.warp import Warp
from blackwell_cts.model.numerics.accumulate import Factor
from blackwell_cts.model.tensor_core import mma, sparsity, warp_layouts


def expanded(warp: Warp, stored: Factor, width: int, nibbles: Array, selector: int, is_ordered: bool) -> Factor:
    """A sparse A at its full depth, given its stored elements and its metadata."""
    half_k = stored.codes.shape[1]
    per_nibble = {32: 1, 4: 4}.get(width, 2)
    count = half_k // per_nibble
    if not 0 <= selector < 16 // count:
        warp.fault("illegal-instruction", f"the sparsity selector is {selector}, but must be below {16 // count}")
    indices = nibbles[warp_layouts.metadata(count, selector, of_bytes=width <= 8)]
    try:
        columns = sparsity.positions(indices, width, sparsity.ASCENDING if is_ordered else sparsity.IN_ANY_ORDER)
    except ValueError as error:
        warp.fault("illegal-instruction", str(error))
    codes, present = mma.expanded(stored.codes, columns, 2 * half_k)
    return replace(stored, codes=codes, present=present)


def scaled(warp: Warp, factor: Factor, format: str, count: int, data: Array, byte: int, thread: int) -> Factor:
    """A or B with `count` scales to a row, which `byte` and `thread` choose from every lane's `data`."""
    rows = len(factor.codes)
    for name, value, valid in ("byte", byte, range(0, 4, count)), ("thread", thread, range(32 // rows)):
        if value not in valid:
            text = f"{name}-id-{'a' if rows == 16 else 'b'} is {value}, but must be one of {list(valid)}"
            warp.fault("illegal-instruction", text)
    warp.notify("mma.sync scales", rows=rows, byte=byte, thread=thread)
    return replace(factor, scales=data[warp_layouts.scales(rows, count, byte, thread)], scale_format=format)

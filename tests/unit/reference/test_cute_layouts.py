"""The reference's MMA layouts against CuTe's own, which `cute_layouts.cu` printed."""

import json
from pathlib import Path

import numpy as np
import pytest

from blackwell_cts.descriptors import KINDS, SWIZZLES, InstructionDescriptor, SharedDescriptor, ZeroColumnMask
from blackwell_cts.reference import mma, shared_operands, tmem_operands

RECORDS = [json.loads(line) for line in Path(__file__).with_name("cute_layouts.jsonl").read_text().splitlines()]
SHAPES = {"A": (256, 2, False), "B": (128, 2, False), "D": (128, 1, False), "E": (64, 1, True), "F": (64, 1, False)}
SHAPES["G"] = (32, 1, True)


def records(*names):
    chosen = [record for record in RECORDS if record["what"] in names]
    assert chosen
    return pytest.mark.parametrize("record", chosen)


def positions(record):
    def axis(basis):
        bits = np.arange(2 ** len(basis))[:, None] >> np.arange(len(basis)) & 1
        return np.bitwise_xor.reduce(bits * basis, axis=1)

    return axis(record["rows"])[:, None] ^ axis(record["columns"])


def field(word, first, width):
    return word >> first & (2**width - 1)


def instruction(record, **fields):
    kind, (m, cta_group, ws) = KINDS[record["kind"]], SHAPES[record["layout"]]
    element = next(iter(kind.operands))
    types = {"a": element, "b": element, "d": kind.results[0], "scale": kind.scales[0]}
    return InstructionDescriptor(kind=record["kind"], m=m, cta_group=cta_group, ws=ws, **types, **fields)


def assert_same_places(cells, theirs):
    """`theirs` is (copy, row, column) for the first block. Copies may come in any order."""
    ours, block = np.broadcast_arrays(cells.lane << 21 | cells.column << 5 | cells.bit, cells.block)
    ours = ours[block == 0].reshape(theirs.shape)
    np.testing.assert_array_equal(np.sort(ours, axis=0), np.sort(theirs, axis=0))


@records("shared")
def test_shared_operands(record):
    word, size = record["descriptor"], mma.DTYPES[record["type"]].itemsize
    swizzle = next(name for name, code in SWIZZLES.items() if code == word >> 61)
    offsets = {"leading_bytes": field(word, 16, 14) * 16, "stride_bytes": field(word, 32, 14) * 16}
    descriptor = SharedDescriptor(address=0, swizzle=swizzle, **offsets)
    theirs = positions(record) if record["major"] == "K" else positions(record).T

    ours = shared_operands.addresses(descriptor, record["major"], (len(theirs), theirs.shape[1] * size))

    assert descriptor.encode() == word
    np.testing.assert_array_equal(ours[:, ::size], theirs)


@records("accumulator")
def test_accumulators(record):
    shape = instruction(record, n=256)
    assert tmem_operands.layout(shape) == record["layout"]
    assert_same_places(tmem_operands.accumulator(shape), positions(record)[None])


@records("matrix_a")
def test_a_in_tensor_memory(record):
    shape = instruction(record, n=256)
    assert_same_places(tmem_operands.matrix_a(shape), positions(record).reshape(-1, shape.m // shape.cta_group, 32))


@records("metadata")
def test_sparsity_metadata(record):
    shape = instruction(record, n=128, sparse=True)
    per_index = {"tf32": 2, "mxf4": 8}.get(shape.kind, 4)
    theirs = positions(record).reshape(shape.m, -1, shape.k)[..., ::per_index]
    assert_same_places(tmem_operands.metadata(shape), theirs.swapaxes(0, 1))


@records("scales_a", "scales_b")
def test_scales(record):
    shape, count = instruction(record, n=256), {"mxf8f6f4": 1, "mxf4": 2, "mxf4nvf4": 4}[record["kind"]]
    rows = shape.n if record["what"] == "scales_b" else shape.m // shape.cta_group
    theirs = positions(record)[:, :: shape.k // count].reshape(-1, rows, count)
    assert_same_places(getattr(tmem_operands, record["what"])(shape, count), theirs)


@records("mask")
def test_a_convolutions_mask_zeroes_the_pixels_beyond_its_row(record):
    word = record["descriptor"]
    mask = ZeroColumnMask(
        m=record["m"],
        enabled=bool(field(word, 39, 1)),
        zeroed=field(word, 40, 8) + 1,
        used=field(word, 48, 8) + 1,
        starts_zeroed=tuple(field(word, 32 + part, 1) for part in range(4)),
        start_counts=tuple(field(word, 8 * part, 8) for part in range(4)),
        shift=field(word, 56, 6),
    )
    pixel = (128 * record["tile"] + np.arange(128)) % record["width"] + record["tap"] - 1

    assert mask.encode() == word
    np.testing.assert_array_equal(mma.zeroed_columns(mask, 128), (pixel < 0) | (pixel >= record["width"]))

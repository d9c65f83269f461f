"""Lays a program's operands out in images of SMEM and TMEM, one for each CTA of the group."""

from dataclasses import replace

import numpy as np

from blackwell_cts.arrays import bits
from blackwell_cts.descriptors import SharedDescriptor
from blackwell_cts.formats import e2m1, uint8, uint32
from blackwell_cts.reference import shared_operands, tmem_operands
from blackwell_cts.reference.shared_operands import SPANS, element_bits, pack_rows
from blackwell_cts.reference.tmem import LANE_STRIDE

from .program import InTmem

UNUSED = 0xFF  # a NaN in every type that has one
LEGAL_METADATA = 0xE44E4EE4  # for the columns that are not selected


def round_up(size, multiple):
    return -(-size // multiple) * multiple


class Images:
    """`a`, `b`, `metadata`, `scale_a` and `scale_b` have the descriptor or address of each slice."""

    def __init__(self, program, x):
        shape = self.shape = program.instruction
        self.shared = np.zeros((shape.cta_group, 0), uint8)
        self._tmem = np.random.default_rng(0).integers(2**32, size=(shape.cta_group, 128, 512), dtype=uint32)
        self._free_column = program.column

        # D's upper halves start as zeros if it is f16.
        self.d_cells = tmem_operands.accumulator(shape).at(program.lane, program.column)
        self.d = self._place(replace(tmem_operands.accumulator(shape), width=32), bits(x.c), program.lane)
        if isinstance(program.a, InTmem):
            cells = tmem_operands.matrix_a(shape)
            self.a = [self._place(cells, self._tmem_bytes(a), program.lane) for a in x.a]
        else:
            self.a = self._place_shared(x.a, shape.a_major, program.a)
        self.b = self._place_shared(x.b, shape.b_major, program.b)

        self.metadata = self.scale_a = self.scale_b = [0] * program.slices
        if shape.sparse:
            cells = tmem_operands.metadata(shape)
            self.metadata = [self._place(cells, indices, program.lane, LEGAL_METADATA) for indices in x.metadata]
        if shape.scale:
            count = program.scale_count
            self.scale_a = [self._place(tmem_operands.scales_a(shape, count), bits(s)) for s in x.scale_a]
            self.scale_b = [self._place(tmem_operands.scales_b(shape, count), bits(s)) for s in x.scale_b]

        # Some columns after the last operand, to catch a write that runs on.
        self.tmem = self._tmem[..., : round_up(self._free_column + 1, 32)]

    def _place(self, cells, codes, lane=0, background=None):
        """Puts a matrix in the next free columns of TMEM, and returns its address."""
        column = self._free_column
        self._free_column += round_up(cells.columns, 8)
        if background is not None:
            self._tmem[..., column : self._free_column] = background
        cells.at(lane, column).write(self._tmem, codes)
        return lane * LANE_STRIDE + column

    def _tmem_bytes(self, a):
        """A's bytes in TMEM. Only the 4-bit kinds put two elements in a byte."""
        if self.shape.kind in ("mxf4", "mxf4nvf4") or element_bits(a.dtype) >= 8:
            return pack_rows(a, padded=False)
        return bits(a) << (2 if a.dtype == e2m1 else 0)

    def _place_shared(self, slices, major, where):
        """Put each CTA's share of the rows in its SMEM. Slices share a tile while they fit in its swizzle's span."""
        padded = self.shape.kind not in ("mxf4", "mxf4nvf4")
        descriptors, first_tile = [], self.shared.shape[1]
        for index, matrix in enumerate(slices):
            shares = np.split(matrix, self.shape.cta_group)
            data = np.stack([pack_rows(share if major == "K" else share.T, padded) for share in shares])
            rows, row_bytes = data.shape[1:]
            along_span = index * row_bytes % SPANS[where.swizzle] if major == "K" else 0
            if along_span == 0:
                tile = self.shared.shape[1] + where.start
            leading, stride = where.offsets or _dense_offsets(where.swizzle, major, rows, row_bytes)
            descriptor = SharedDescriptor(
                address=tile + along_span,
                leading_bytes=leading,
                stride_bytes=stride,
                swizzle=where.swizzle,
                base_offset=where.base_offset,
            )
            if where.tiles:
                starts = [first_tile + place * rows * 128 for place in where.tiles]
                descriptor = _across_tiles(descriptor, starts, index * row_bytes)
            addresses = shared_operands.addresses(descriptor, major, data.shape[1:])
            self._extend_shared(addresses.max())
            self.shared[:, addresses] = data
            if where.described_offsets:
                leading, stride = where.described_offsets
                descriptor = replace(descriptor, leading_bytes=leading, stride_bytes=stride)
                self._extend_shared(shared_operands.addresses(descriptor, major, data.shape[1:]).max())
            descriptors.append(int(descriptor.encode()))
        return descriptors

    def _extend_shared(self, last_address):
        missing = max(round_up(last_address + 1, 1024) - self.shared.shape[1], 0)
        self.shared = np.pad(self.shared, [(0, 0), (0, missing)], constant_values=UNUSED)


def _across_tiles(descriptor, starts, first_byte):
    """The descriptor of the slice that starts `first_byte` along K. Its LBO is the next tile of a ring."""
    tile, along = divmod(first_byte, 128)
    following = starts[(tile + 1) % len(starts)]
    return replace(descriptor, address=starts[tile] + along, leading_bytes=following, leading_is_address=True)


def _dense_offsets(swizzle, major, rows, row_bytes):
    """The LBO and SBO of a matrix whose atoms follow one another along K."""
    span = SPANS[swizzle]
    if major == "K":
        return (128, 8 * row_bytes) if swizzle == "NONE" else (16, 8 * span)
    if swizzle == "NONE":
        return 128, rows * span
    return rows * span, span * (4 if swizzle == "128B_ATOM_32B" else 8)

"""TMEM as plain storage, through 32x32b."""

import re

import numpy as np
import pytest

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.formats import float32, uint8, uint32
from blackwell_cts.marks import cases, marked, needs, provisional, spec

from ..blocks import split_among
from .cells import position_coded, random_words
from .grades import TMEM

pytestmark = [pytest.mark.tmem, needs("tcgen05"), *TMEM]
smoke = pytest.mark.smoke


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, float32)


@spec("ptx", "tensor-memory-addressing")
@cases(marked({"columns": 32, "column": 8}, smoke), {"columns": 32, "column": 0}, {"columns": 512, "column": 504})
def test_each_warp_addresses_its_own_page(device, columns, column):
    expected, values = position_coded(columns), random_words(128, 8)
    cells, loaded = device.array(expected), device.output((128, 8), uint32)

    kernel = device.module("tmem/pages.cu").kernel("pages")
    arguments = per_sm(cells), *uint32.type([columns, column]), device.array(values), per_sm(loaded)
    launch_on_every_sm(kernel, *arguments, block=128)

    expected[:, column : column + 8] = values
    assert_same_bits(loaded.numpy(), values, "registers")
    assert_same_bits(cells.numpy(), expected, "cells")


@smoke
@spec("ptx", "tcgen05-instructions-tcgen05-st")
def test_floats_pass_through_tensor_memory(device):
    values, copied = normal(12_800), device.output(12_800, float32)

    kernel = device.module("tmem/staging.cu").kernel("copy")
    launch_on_every_sm(kernel, device.array(values), split_among(100, copied), grid=100, block=128)

    assert_same_bits(copied.numpy(), values)


@smoke
@spec("ptx", "tensor-memory-allocation")
@cases(allocations=[marked(2, provisional()), 1])
def test_two_vectors_are_staged_and_added(device, allocations):
    (x, y), total = normal(2, 1280), device.output(1280, float32)
    module = device.module("tmem/vector_sum.cu", ALLOCATIONS=allocations)

    arguments = device.array(x), device.array(y), split_among(10, total)
    launch_on_every_sm(module.kernel("vector_sum"), *arguments, grid=10, block=128)

    found = re.findall(r"tcgen05\.(alloc|dealloc)\.", module.ptx)
    assert found == ["alloc"] * allocations + ["dealloc"] * allocations, f"the PTX has {found}"
    assert_same_bits(total.numpy(), x + y)


@smoke
@spec("ptx", "tcgen05-issue-granularity")
@provisional()
@cases(warp=[0, 1])
def test_one_whole_warp_of_a_2x33_block_makes_the_access(device, warp):
    values, copied = normal(66), device.array(np.zeros(66, float32))

    kernel = device.module("tmem/staging.cu").kernel("copy_in_one_warp")
    launch_on_every_sm(kernel, device.array(values), per_sm(copied), uint32.type(warp), block=(2, 33))

    assert_same_bits(copied.numpy(), np.where(np.arange(66) // 32 == warp, values, 0))


@spec("ptx", "tcgen05-matrix-fragments-shape-3232b")
@cases(element_bytes=[1, 2, 4, 8, 16])
def test_elements_of_any_size_lie_along_a_lane(device, element_bytes):
    elements = random_words(1024).view(uint8).reshape(-1, 128, element_bytes)
    copied, cells = device.output(elements.shape, uint8), device.output((128, 32), uint8)

    kernel = device.module("tmem/staging.cu").kernel(f"copy_elements_{element_bytes}")
    launch_on_every_sm(kernel, device.array(elements), per_sm(copied), per_sm(cells), block=128)

    assert_same_bits(copied.numpy(), elements, "elements")
    assert_same_bits(cells.numpy(), elements.transpose(1, 0, 2).reshape(128, 32), "each lane's bytes")

"""Strides reach the tensor maps as they are, and whatever lies in the gaps stays out of the result."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from blackwell_cts.marks import cases, spec

from .check import ATTENTION, check_forward
from .inputs import random_inputs, stored_as

pytestmark = [*ATTENTION, spec("ptx", "tensor-tiled-mode")]


@cases(
    {"order": "bthd", "v_order": "bthd"},
    {"order": "tbhd", "v_order": "dbht"},
    {"order": "hbtd", "v_order": "bdht"},
    {"order": "thbd", "v_order": "hbdt"},
    padding=[0, 3],
)
def test_axes_in_any_order(device, order, v_order, padding):
    q, k, v = random_inputs(20, 135, batch=2, heads=2)

    check_forward(device, stored_as(q, order, padding), stored_as(k, order, padding), stored_as(v, v_order, padding))


def test_q_k_and_v_interleaved_in_one_array(device):
    packed = np.stack(random_inputs(140, 140, heads=2), axis=3).swapaxes(1, 2).copy()  # (batch, token, head, 3, dim)

    check_forward(device, *packed.transpose(3, 0, 2, 1, 4), causal=True)


@cases(axis=["batch", "head", "token"])
def test_an_axis_may_be_broadcast(device, axis):
    q, k, v = random_inputs(20, 135, batch=2, heads=2)
    first = {"batch": np.s_[:1], "head": np.s_[:, :1], "token": np.s_[:, :, :1]}[axis]

    check_forward(device, q, np.broadcast_to(k[first], k.shape), v, kv_lengths=[135, 70])
    check_forward(device, np.broadcast_to(q[first], q.shape), k, np.broadcast_to(v[first], v.shape))


def test_rows_may_overlap(device):
    q, k, v = random_inputs(20, 135)

    check_forward(device, *(as_strided(x, strides=(0, 0, 16, 2)) for x in (q, k, v)))


def test_the_stride_of_an_axis_of_size_one_is_ignored(device):
    q, k, v = random_inputs(1, 135)

    check_forward(device, as_strided(q, strides=(-6, 2, 10, 2)), k[::-1], v[:, ::-1])


@pytest.mark.heavy
def test_batch_entries_over_4_gib_apart(device):
    q, k, v = random_inputs(20, 135, batch=2)
    apart = 2**32 + 16
    far_k = as_strided(np.empty(apart // 2 + k[0].size, k.dtype), k.shape, (apart, *k.strides[1:]))
    far_k[:] = k

    check_forward(device, q, far_k, v)

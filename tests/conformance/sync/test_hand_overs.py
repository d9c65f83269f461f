"""Handing memory back and forth between threads and TMA."""

import numpy as np
import pytest

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.marks import cases, marked, provisional, spec

from ..tma.races import assert_always_copies

pytestmark = [pytest.mark.sync, provisional()]

ORDERS = [
    "shared_write_then_async_read",
    "global_write_then_async_read",
    "shared_read_then_async_write",
    "async_write_then_global_read",
]


@spec("ptx", "parallel-synchronization-and-communication-instructions-mbarrier-tracking-async-operations")
@cases(
    *({"stages": stages, "tiles": tiles} for stages in (1, 2, 3, 4) for tiles in (0, 1, 2, 2 * stages + 1)),
    marked({"stages": 2, "tiles": 7}, pytest.mark.smoke),
    marked({"stages": 3, "tiles": 1000}, pytest.mark.heavy),
)
def test_a_pipeline_delivers_each_tile_once_and_ends(device, stages, tiles):
    words = np.arange((tiles + 1) * 256, dtype=np.uint32).reshape(-1, 32)
    tensor_map, out = device.tensor_map(device.array(words), box=(8, 32)), device.array(~words)

    pipeline = device.module("sync/pipeline.cu").kernel("pipeline")
    launch_on_every_sm(pipeline, tensor_map, per_sm(out), np.uint32(stages), np.uint32(tiles), block=96)

    assert_same_bits(out.numpy(), np.concatenate([words[:-8], ~words[-8:]]))


@pytest.mark.slow
@spec("ptx", "async-proxy")
@cases(order=ORDERS)
def test_a_proxy_fence_never_lets_the_last_launchs_data_through(device, repeats, order):
    kernel, scratch = device.module("sync/proxy.cu").kernel(order), device.output(2048, np.uint8)

    def launch(tile, out):
        launch_on_every_sm(kernel, tile, out, per_sm(scratch), block=128)

    assert_always_copies(device, launch, 2048, repeats(1000))

"""A CTA's place in its cluster, addresses in another's shared memory, and the ways to order accesses to it."""

import numpy as np
import pytest

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.every_sm import launch_on_every_sm, per_sm
from blackwell_cts.marks import cases, marked, provisional, spec

from ..tma.races import assert_always_copies
from ..tma.test_clusters import BY_THE_DRIVER

pytestmark = [pytest.mark.sync, provisional()]

CLUSTERS_IN_GRID = np.array([3, 2, 1])


@spec("ptx", "special-registers-clusterid")
@cases(cluster=[(2, 1, 1), (1, 2, 1), marked((2, 2, 2), pytest.mark.one_copy)])
def test_special_registers_give_a_blocks_place(device, cluster):
    grid = CLUSTERS_IN_GRID * cluster
    z, y, x = np.indices(grid[::-1]).reshape(3, -1)
    which, within = divmod(np.stack([x, y, z], axis=1), cluster)
    rank = np.ravel_multi_index(within.T, cluster, order="F")
    rows = [[*which[i], *CLUSTERS_IN_GRID, *within[i], *cluster, rank[i], np.prod(cluster), 1] for i in range(len(x))]
    is_fixed = np.ones((len(x), 15), bool)
    is_fixed[:, [2, 5]] = cluster[2] > 1  # otherwise the copies lie along z, and %clusterid.z counts them
    out = device.output(is_fixed.shape, np.uint32)

    places = device.module("sync/cluster_places.cu").kernel("places")
    shape = {"grid": tuple(grid.tolist()), "cluster": cluster, "block": 1, "copies": 1 if cluster[2] > 1 else None}
    launch_on_every_sm(places, per_sm(out, where=is_fixed), np.uint32(grid[2]), **shape)

    assert_same_bits(out.numpy(), np.array(rows, np.uint32), "Place[block]", where=is_fixed)


@spec("ptx", "data-movement-and-conversion-instructions-getctarank")
@cases(cluster=[2, 8])
def test_a_mapped_address_belongs_to_the_block_that_it_was_mapped_to(device, cluster):
    ranks = np.arange(cluster, dtype=np.uint32)
    words, out = ~(ranks * 0x01010101), device.output((cluster, cluster, 3), np.uint32)

    neighbours = device.module("sync/cluster_places.cu").kernel("neighbours")
    launch_on_every_sm(neighbours, device.array(words), per_sm(out), grid=cluster, cluster=cluster, block=1)

    assert_same_bits(out.numpy(), np.broadcast_to(np.stack([ranks, ranks, words], axis=1), out.shape))


@pytest.mark.slow
@spec("ptx", "parallel-synchronization-and-communication-instructions-membar")
@cases(
    order=[
        *("barrier", "relaxed_barrier", "sc_fences", "one_way_fences", "restricted_fences"),
        *(marked(name, provisional(), BY_THE_DRIVER) for name in ("proxy_fence", "restricted_proxy_fences")),
    ]
)
def test_an_ordered_access_never_meets_the_peers_earlier_data(device, repeats, order):
    kernel = device.module("sync/cluster_order.cu").kernel(order)

    def launch(words, out):
        launch_on_every_sm(kernel, words, out, grid=2, cluster=2)

    assert_always_copies(device, launch, 256, repeats(100))

"""y = factor * x in CuTe DSL. Each CTA of one warp loads 8 x 32 elements by TMA."""

import cutlass
from cutlass import cute
from cutlass.cute.nvgpu import cpasync

TILE = (8, 32)


@cute.kernel
def scale_kernel(load: cute.CopyAtom, x: cute.Tensor, y: cute.Tensor, factor: cutlass.Float32):
    thread, block = cute.arch.thread_idx()[0], cute.arch.block_idx()[0]
    smem = cutlass.memory.SmemAllocator()
    tile = smem.allocate_tensor(cutlass.Float32, cute.make_ordered_layout(TILE, order=(1, 0)), 128)
    landed = smem.allocate_array(cutlass.Int64, 1)
    in_smem, in_gmem = cute.group_modes(tile, 0, 2), cute.group_modes(cute.local_tile(x, TILE, (0, block)), 0, 2)
    target, source = cpasync.tma_partition(load, 0, cute.make_layout(1), in_smem, in_gmem)

    with cute.arch.elect_one():
        cute.arch.mbarrier_init(landed, 1)
        cute.arch.fence_proxy("async.shared", space="cta")
        cute.arch.mbarrier_arrive_and_expect_tx(landed, 4 * cute.size(TILE))
    cute.arch.sync_threads()
    cute.copy(load, source, target, tma_bar_ptr=landed)
    cute.arch.mbarrier_wait(landed, 0)

    for row in range(TILE[0]):
        y[row, TILE[1] * block + thread] = factor * tile[row, thread]


@cute.jit
def scale(x: cute.Tensor, y: cute.Tensor, factor: cutlass.Float32):
    in_smem = cute.make_ordered_layout(TILE, order=(1, 0))
    load, coordinates = cpasync.make_tiled_tma_atom(cpasync.CopyBulkTensorTileG2SOp(), x, in_smem, TILE)
    scale_kernel(load, coordinates, y, factor).launch(grid=(x.shape[1] // TILE[1], 1, 1), block=(32, 1, 1))

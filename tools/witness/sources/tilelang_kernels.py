"""TileLang witnesses. With 32 or 64 rows, its GEMM is `tcgen05.mma.ws`."""

import tilelang.language as T


def gemm(m, n, k, mn_major):
    a_shape, b_shape = ((k, m), (k, n)) if mn_major else ((m, k), (n, k))

    @T.prim_func
    def gemm(A: T.Tensor(a_shape, "bfloat16"), B: T.Tensor(b_shape, "bfloat16"), C: T.Tensor((m, n), "float32")):
        with T.Kernel(1, threads=128):
            a, b = T.alloc_shared(a_shape, "bfloat16"), T.alloc_shared(b_shape, "bfloat16")
            accumulator = T.alloc_tmem((m, n), "float32")
            done = T.alloc_barrier(1)
            c = T.alloc_fragment((m, n), "float32")
            T.copy(A, a)
            T.copy(B, b)
            T.tcgen05_gemm(a, b, accumulator, mn_major, not mn_major, clear_accum=True, mbar=done)
            T.mbarrier_wait_parity(done, 0)
            T.copy(accumulator, c)
            T.copy(c, C)
            T.sync_threads()  # or warp 0 frees TMEM while the others load from it

    return gemm

"""Gluon witnesses: explicit TMEM, TMA and tcgen05 operations."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell as bw
from triton.experimental.gluon.language.nvidia.blackwell import clc, mbarrier, tma
from triton.experimental.gluon.language.nvidia.hopper import cluster


@gluon.jit
def offsets(M: gl.constexpr, N: gl.constexpr, L: gl.constexpr):
    return gl.arange(0, M, gl.SliceLayout(1, L))[:, None] * N + gl.arange(0, N, gl.SliceLayout(0, L))[None, :]


@gluon.jit
def new_barrier(two_ctas: gl.constexpr = False):
    bar = mbarrier.allocate_mbarrier(two_ctas=two_ctas)
    mbarrier.init(bar, count=1)
    return bar


@gluon.jit
def tmem_roundtrip(X, Y, M: gl.constexpr, N: gl.constexpr, TL: gl.constexpr, ST: gl.constexpr, LD: gl.constexpr):
    t = bw.allocate_tensor_memory(X.dtype.element_ty, [M, N], TL)
    ls: gl.constexpr = t.get_reg_layout(instr_variant=ST)
    ll: gl.constexpr = t.get_reg_layout(instr_variant=LD)
    t.store(gl.load(X + offsets(M, N, ls)))
    gl.store(Y + offsets(M, N, ll), t.load(ll))


@gluon.jit
def tmem_both_ways(X, Y, M: gl.constexpr, N: gl.constexpr, TL: gl.constexpr, SHAPE: gl.constexpr):
    # SHAPE stores what the default shape loads, and then loads what that stores.
    t = bw.allocate_tensor_memory(X.dtype.element_ty, [M, N], TL)
    plain: gl.constexpr = t.get_reg_layout()
    shaped: gl.constexpr = t.get_reg_layout(instr_variant=SHAPE)
    t.store(gl.load(X + offsets(M, N, shaped)))
    t.store(t.load(plain) + gl.arange(0, N, gl.SliceLayout(0, plain))[None, :].to(X.dtype.element_ty))
    gl.store(Y + offsets(M, N, shaped), t.load(shaped))


@gluon.jit
def tmem_of_each_block(X, Y, TL: gl.constexpr):
    # Each block takes few columns, so several share an SM.
    t = bw.allocate_tensor_memory(gl.float32, [128, 2], TL)
    own = gl.program_id(0) * 256 + offsets(128, 2, t.get_reg_layout())
    t.store(gl.load(X + own))
    gl.store(Y + own, t.load())


@gluon.jit
def tmem_copy(X, Y, M: gl.constexpr, N: gl.constexpr):
    s = gl.allocate_shared_memory(X.dtype, [M, N], X.layout)
    landed, copied = new_barrier(), new_barrier()
    mbarrier.expect(landed, X.block_type.nbytes)
    tma.async_load(X, [0, 0], landed, s)
    mbarrier.wait(landed, 0)
    t = bw.allocate_tensor_memory(X.dtype, [M, N], bw.TensorMemoryLayout((M, N), 1))
    bw.tcgen05_copy(s, t)
    bw.tcgen05_commit(copied)
    mbarrier.wait(copied, 0)
    ll: gl.constexpr = t.get_reg_layout()
    gl.store(Y + offsets(M, N, ll), t.load(ll))


@gluon.jit
def tma_to_regs(X, Y, r0, c0, M: gl.constexpr, N: gl.constexpr):
    # TMA swizzles, the compiler's own address arithmetic unswizzles; the box may hang over the edge.
    s = gl.allocate_shared_memory(X.dtype, [M, N], X.layout)
    landed = new_barrier()
    mbarrier.expect(landed, X.block_type.nbytes)
    tma.async_load(X, [r0, c0], landed, s)
    mbarrier.wait(landed, 0)
    L: gl.constexpr = gl.BlockedLayout([1, 8], [8, 4], [4, 1], [1, 0])
    gl.store(Y + offsets(M, N, L), s.load(L))


@gluon.jit
def mma(
    A,
    B,
    C,
    M: gl.constexpr,
    N: gl.constexpr,
    K: gl.constexpr,
    TL: gl.constexpr,
    A_TMEM: gl.constexpr,
    MULTICAST: gl.constexpr,
):
    sa = gl.allocate_shared_memory(A.dtype, [M, K], A.layout)
    sb = gl.allocate_shared_memory(B.dtype, [K, N], B.layout)
    landed, done = new_barrier(TL.two_ctas), new_barrier()
    mbarrier.expect(landed, A.nbytes_per_cta + B.nbytes_per_cta)
    tma.async_load(A, [0, 0], landed, sa)
    tma.async_load(B, [0, 0], landed, sb, multicast=MULTICAST)
    mbarrier.wait(landed, 0, deps=[sa, sb])
    acc = bw.allocate_tensor_memory(gl.float32, [M, N], TL)
    if A_TMEM:
        ta = bw.allocate_tensor_memory(A.dtype, [M, K], bw.TensorMemoryLayout((M, K), 1))
        ta.store(sa.load(ta.get_reg_layout()))
        bw.tcgen05_mma(ta, sb, acc, use_acc=False, mbarriers=[done])
    else:
        bw.tcgen05_mma(sa, sb, acc, use_acc=False, mbarriers=[done])
    mbarrier.wait(done, 0)
    ll: gl.constexpr = acc.get_reg_layout()
    gl.store(C + offsets(M, N, ll), acc.load(ll))


@gluon.jit
def mma_transposed(A, B, C, M: gl.constexpr, N: gl.constexpr, TL: gl.constexpr):
    # A is M-major and B is K-major: the reverse of `mma`.
    sa = gl.allocate_shared_memory(A.dtype, A.block_type.shape, A.layout)
    sb = gl.allocate_shared_memory(B.dtype, B.block_type.shape, B.layout)
    landed, done = new_barrier(TL.two_ctas), new_barrier()
    mbarrier.expect(landed, A.nbytes_per_cta + B.nbytes_per_cta)
    tma.async_load(A, [0, 0], landed, sa)
    tma.async_load(B, [0, 0], landed, sb)
    mbarrier.wait(landed, 0, deps=[sa, sb])
    acc = bw.allocate_tensor_memory(gl.float32, [M, N], TL)
    bw.tcgen05_mma(sa.permute((1, 0)), sb.permute((1, 0)), acc, use_acc=False, mbarriers=[done])
    mbarrier.wait(done, 0)
    ll: gl.constexpr = acc.get_reg_layout()
    gl.store(C + offsets(M, N, ll), acc.load(ll))


@gluon.jit
def mma_scaled_cp(A, B, SA, SB, C, K: gl.constexpr, VEC: gl.constexpr, F: gl.constexpr):
    # Scales go registers -> shared -> tcgen05.cp -> TMEM.
    sa = gl.allocate_shared_memory(A.dtype, A.block_type.shape, A.layout)
    sb = gl.allocate_shared_memory(B.dtype, B.block_type.shape, B.layout)
    landed, done = new_barrier(), new_barrier()
    mbarrier.expect(landed, A.block_type.nbytes + B.block_type.nbytes)
    tma.async_load(A, [0, 0], landed, sa)
    tma.async_load(B, [0, 0], landed, sb)
    S: gl.constexpr = K // VEC
    gl.static_assert(S == 4)
    L: gl.constexpr = gl.BlockedLayout([1, 4], [32, 1], [4, 1], [1, 0])
    SL: gl.constexpr = gl.SharedLinearLayout(
        [[0, 1], [0, 2], [32, 0], [64, 0], [1, 0], [2, 0], [4, 0], [8, 0], [16, 0]]
    )
    ssa = gl.allocate_shared_memory(SA.dtype.element_ty, [128, S], SL, gl.load(SA + offsets(128, S, L)))
    ssb = gl.allocate_shared_memory(SB.dtype.element_ty, [128, S], SL, gl.load(SB + offsets(128, S, L)))
    bw.fence_async_shared()
    tsa = bw.allocate_tensor_memory(SA.dtype.element_ty, [128, S], bw.TensorMemoryScalesLayout())
    tsb = bw.allocate_tensor_memory(SB.dtype.element_ty, [128, S], bw.TensorMemoryScalesLayout())
    acc = bw.allocate_tensor_memory(gl.float32, [128, 128], bw.TensorMemoryLayout((128, 128), 1))
    mbarrier.wait(landed, 0)
    bw.tcgen05_copy(ssa, tsa)
    bw.tcgen05_copy(ssb, tsb)
    bw.tcgen05_mma_scaled(sa, sb.permute((1, 0)), acc, tsa, tsb, F, F, use_acc=False, mbarriers=[done])
    mbarrier.wait(done, 0)
    ll: gl.constexpr = acc.get_reg_layout()
    gl.store(C + offsets(128, 128, ll), acc.load(ll))


@gluon.jit
def gather_scatter(X, Y, SRC, DST, R: gl.constexpr, N: gl.constexpr):
    L: gl.constexpr = gl.SliceLayout(0, gl.BlockedLayout([1, 4], [32, 1], [1, 4], [1, 0]))
    i = gl.arange(0, R, L)
    s = gl.allocate_shared_memory(X.dtype, [R, N], X.layout)
    landed = new_barrier()
    mbarrier.expect(landed, R * X.block_type.nbytes)
    tma.async_gather(X, gl.load(SRC + i), 0, landed, s)
    mbarrier.wait(landed, 0)
    tma.async_scatter(Y, gl.load(DST + i), 0, s)
    tma.store_wait(0)


@gluon.jit
def tma_reduce(X, Y, M: gl.constexpr, N: gl.constexpr):
    L: gl.constexpr = gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0])
    s = gl.allocate_shared_memory(Y.dtype, [M, N], Y.layout, gl.load(X + offsets(M, N, L)))
    bw.fence_async_shared()
    tma.async_atomic_max(Y, [0, 0], s)
    tma.store_wait(0)


@gluon.jit
def im2col(X, Y, dh, dw, P: gl.constexpr, C: gl.constexpr):
    # One tap of a 3x3 filter with a padding of one: P output pixels, from the first image's first.
    s = gl.allocate_shared_memory(X.dtype, [P, C], X.layout)
    landed = new_barrier()
    mbarrier.expect(landed, X.block_type.nbytes)
    tma.async_load_im2col(X, [0, -1, -1, 0], [dh.to(gl.int16), dw.to(gl.int16)], landed, s)
    mbarrier.wait(landed, 0)
    L: gl.constexpr = gl.BlockedLayout([1, 8], [8, 4], [4, 1], [1, 0])
    gl.store(Y + offsets(P, C, L), s.load(L))


@gluon.jit
def steal_work(X, Y, N: gl.constexpr):
    # Each row is added once, by its own block or by the one that cancelled it.
    i = gl.arange(0, N, gl.BlockedLayout([1], [32], [4], [0]))
    answer = gl.allocate_shared_memory(gl.int64, [2], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    answered = new_barrier()
    row, phase, working = gl.program_id(0), 0, gl.to_tensor(True)
    while working:
        mbarrier.expect(answered, 16)
        clc.try_cancel(answer, answered)
        gl.atomic_add(Y + row * N + i, gl.load(X + row * N + i))
        mbarrier.wait(answered, phase)
        result = clc.load_result(answer)
        working = result.is_canceled()
        if working:
            row = result.program_id(0)
        phase ^= 1


@gluon.jit
def tmem_row_extreme(X, Y, M: gl.constexpr, N: gl.constexpr, TL: gl.constexpr):
    t = bw.allocate_tensor_memory(gl.float32, [M, N], TL)
    ll: gl.constexpr = t.get_reg_layout()
    t.store(gl.load(X + offsets(M, N, ll)))
    x, largest = t.load_max(abs=True)
    gl.store(
        Y + offsets(M, N, x.type.layout), x - gl.convert_layout(largest, gl.SliceLayout(1, x.type.layout))[:, None]
    )


@gluon.jit
def mma_scaled(
    A,
    B,
    SA,
    SB,
    C,
    M: gl.constexpr,
    N: gl.constexpr,
    S: gl.constexpr,
    TL: gl.constexpr,
    FA: gl.constexpr,
    FB: gl.constexpr,
    A_TMEM: gl.constexpr,
):
    # Scales go registers -> tcgen05.st -> TMEM. A pair splits A's scales, and each block holds all of B's.
    sa = gl.allocate_shared_memory(A.dtype, A.block_type.shape, A.layout)
    sb = gl.allocate_shared_memory(B.dtype, B.block_type.shape, B.layout)
    landed, done = new_barrier(TL.two_ctas), new_barrier()
    mbarrier.expect(landed, A.nbytes_per_cta + B.nbytes_per_cta)
    tma.async_load(A, [0, 0], landed, sa)
    tma.async_load(B, [0, 0], landed, sb)
    tsa = bw.allocate_tensor_memory(SA.dtype.element_ty, [M, S], bw.TensorMemoryScalesLayout(TL.cga_layout))
    tsb = bw.allocate_tensor_memory(
        SB.dtype.element_ty, [N, S], bw.TensorMemoryScalesLayout([[0, 0]] if TL.two_ctas else [])
    )
    tsa.store(gl.load(SA + offsets(M, S, tsa.get_reg_layout())))
    tsb.store(gl.load(SB + offsets(N, S, tsb.get_reg_layout())))
    acc = bw.allocate_tensor_memory(gl.float32, [M, N], TL)
    if TL.two_ctas:
        cluster.barrier()  # the leader's MMA reads its peer's scales
    mbarrier.wait(landed, 0, deps=[sa, sb])
    if A_TMEM is not None:
        a = bw.allocate_tensor_memory(A.dtype, sa.shape, A_TMEM)
        a.store(sa.load(a.get_reg_layout()))
    else:
        a = sa
    bw.tcgen05_mma_scaled(a, sb.permute((1, 0)), acc, tsa, tsb, FA, FB, use_acc=False, mbarriers=[done])
    mbarrier.wait(done, 0)
    ll: gl.constexpr = acc.get_reg_layout()
    gl.store(C + offsets(M, N, ll), acc.load(ll))

"""Plain-Triton witnesses. Sizes are constexpr; each is one CTA unless its grid says otherwise."""

import triton
import triton.language as tl


@triton.jit
def mm_ptr(A, B, C, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, BK: tl.constexpr):
    m, n, k = tl.arange(0, M), tl.arange(0, N), tl.arange(0, BK)
    acc = tl.zeros((M, N), tl.float32)
    for k0 in range(0, K, BK):
        a = tl.load(A + m[:, None] * K + (k0 + k)[None, :])
        b = tl.load(B + (k0 + k)[:, None] * N + n[None, :])
        acc = tl.dot(a, b, acc)
    tl.store(C + m[:, None] * N + n[None, :], acc)


@triton.jit
def mm_tma(
    A,
    B,
    C,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BK: tl.constexpr,
    A_KM: tl.constexpr,
    B_NK: tl.constexpr,
    WS: tl.constexpr,
):
    acc = tl.zeros((M, N), tl.float32)
    for k0 in tl.range(0, K, BK, warp_specialize=WS):
        a = A.load([k0, 0]).T if A_KM else A.load([0, k0])
        b = B.load([0, k0]).T if B_NK else B.load([k0, 0])
        acc = tl.dot(a, b, acc, out_dtype=tl.float32)
    C.store([0, 0], acc)


@triton.jit
def mm_device_desc(A, B, C, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, BK: tl.constexpr):
    da = tl.make_tensor_descriptor(A, [M, K], [K, 1], [M, BK])
    db = tl.make_tensor_descriptor(B, [N, K], [K, 1], [N, BK])
    acc = tl.zeros((M, N), tl.float32)
    for k0 in range(0, K, BK):
        acc = tl.dot(da.load([0, k0]), db.load([0, k0]).T, acc)
    tl.store(C + tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :], acc)


@triton.jit
def mm_scaled(
    A,
    B,
    SA,
    SB,
    C,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BK: tl.constexpr,
    FA: tl.constexpr,
    FB: tl.constexpr,
    PA: tl.constexpr,
    PB: tl.constexpr,
    VEC: tl.constexpr,
):
    # PA/PB: elements per byte. Scales are plain row-major [rows, K / VEC].
    m, n, s = tl.arange(0, M), tl.arange(0, N), tl.arange(0, BK // VEC)
    acc = tl.zeros((M, N), tl.float32)
    for i in range(K // BK):
        a = A.load([0, i * (BK // PA)])
        b = B.load([0, i * (BK // PB)])
        sa = tl.load(SA + m[:, None] * (K // VEC) + (i * (BK // VEC) + s)[None, :])
        sb = tl.load(SB + n[:, None] * (K // VEC) + (i * (BK // VEC) + s)[None, :])
        acc = tl.dot_scaled(a, sa, FA, b.T, sb, FB, acc)
    C.store([0, 0], acc)


@triton.jit
def attention(
    Q,
    K,
    V,
    O,  # noqa: E741
    scale_log2,
    SQ: tl.constexpr,
    SK: tl.constexpr,
    D: tl.constexpr,
    BN: tl.constexpr,
    CAUSAL: tl.constexpr,
    WS: tl.constexpr,
):
    q = Q.load([0, 0])
    top = tl.full((SQ,), float("-inf"), tl.float32)
    den = tl.zeros((SQ,), tl.float32)
    num = tl.zeros((SQ, D), tl.float32)
    for j in tl.range(0, SK, BN, warp_specialize=WS):
        s = tl.dot(q, K.load([j, 0]).T) * scale_log2
        if CAUSAL:  # bottom-right aligned
            seen = (j + tl.arange(0, BN))[None, :] <= (tl.arange(0, SQ) + (SK - SQ))[:, None]
            s = tl.where(seen, s, float("-inf"))
        new_top = tl.maximum(top, tl.max(s, 1))
        p = tl.exp2(s - new_top[:, None])
        shrink = tl.exp2(top - new_top)
        den = den * shrink + tl.sum(p, 1)
        num = tl.dot(p.to(tl.bfloat16), V.load([j, 0]), num * shrink[:, None])
        top = new_top
    O.store([0, 0], (num / den[:, None]).to(tl.bfloat16))


@triton.jit
def mm_typed(A, B, C, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, BK: tl.constexpr):
    # The accumulator has C's type.
    acc = tl.zeros((M, N), C.dtype)
    for k0 in range(0, K, BK):
        acc = tl.dot(A.load([0, k0]), B.load([0, k0]).T, acc, out_dtype=C.dtype)
    C.store([0, 0], acc)


@triton.jit
def mm_persistent(
    A, B, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, BLOCKS: tl.constexpr, WS: tl.constexpr
):
    across = tl.cdiv(N, BN)
    for tile in tl.range(tl.program_id(0), tl.cdiv(M, BM) * across, BLOCKS, flatten=True, warp_specialize=WS):
        m0, n0 = tile // across * BM, tile % across * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for k in range(tl.cdiv(K, BK)):
            acc = tl.dot(A.load([m0, k * BK]), B.load([n0, k * BK]).T, acc)
        C.store([m0, n0], acc.to(C.dtype))


@triton.jit
def mm_split_k(A, B, C, BK: tl.constexpr):
    k0 = tl.program_id(0) * BK
    C.atomic_add([0, 0], tl.dot(A.load([0, k0]), B.load([0, k0]).T))


@triton.jit
def softmax(X, Y, columns, BLOCK: tl.constexpr):
    i = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    x = tl.load(X + i, inside, float("-inf")).to(tl.float32)
    weights = tl.exp(x - tl.max(x))
    tl.store(Y + i, weights / tl.sum(weights), inside)


@triton.jit
def layer_norm(X, W, Y, R: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, R)[:, None] * N + tl.arange(0, N)[None, :]
    x = tl.load(X + i).to(tl.float32)
    centred = x - tl.sum(x, 1, keep_dims=True) / N
    variance = tl.sum(centred * centred, 1, keep_dims=True) / N
    tl.store(Y + i, centred * tl.rsqrt(variance + 1e-5) * tl.load(W + tl.arange(0, N))[None, :])


@triton.jit
def statistics(X, Y, N: tl.constexpr):
    # Four rows of N: running sums, sorted values, a histogram added to by every block, and where the maximum is.
    i = tl.arange(0, N)
    x = tl.load(X + i)
    if tl.program_id(0) == 0:
        tl.store(Y + i, tl.cumsum(x))
        tl.store(Y + N + i, tl.sort(x))
        tl.store(Y + 3 * N + i, tl.argmax(x, 0))
    tl.atomic_add(Y + 2 * N + i, tl.histogram(x, N))

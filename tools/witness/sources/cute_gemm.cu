// One-tile CuTe SM100 GEMM: C[M,N] = A[M,K] * B[N,K]^T, bf16 -> f32, TMA in, single stage.
// -DW_M=64|128|256 -DW_CTAS=1|2 -DW_SWZ=INTER|SW32|SW64|SW128 -DW_MAJOR=K|MN -DW_A_SIGN=One|Neg -DW_B_SIGN=One|Neg
// -DW_MULTICAST=0|1 says whether a pair's commit reaches both CTAs.
// main() launches nothing: it prints what CuTe would pass to cuTensorMapEncodeTiled.
#include "no_driver.h"
#include <cutlass/arch/barrier.h>
#include <cute/tensor.hpp>
#include <cute/arch/cluster_sm90.hpp>
#include <cute/arch/tmem_allocator_sm100.hpp>
using namespace cute;
#define ATOM_(a, b) UMMA::Layout_##a##_##b##_Atom
#define ATOM(a, b) ATOM_(a, b)
using T = bfloat16_t;
constexpr int M = W_M, N = 128, K = 256, BK = 64;
constexpr auto MAJ = UMMA::Major::W_MAJOR;
#if W_CTAS == 1
using Op = SM100_MMA_F16BF16_SS<T, T, float, M, N, MAJ, MAJ, UMMA::ScaleIn::W_A_SIGN, UMMA::ScaleIn::W_B_SIGN>;
using Load = SM90_TMA_LOAD;
using Alloc = TMEM::Allocator1Sm;
#else
using Op = SM100_MMA_F16BF16_2x1SM_SS<T, T, float, M, N, MAJ, MAJ, UMMA::ScaleIn::W_A_SIGN, UMMA::ScaleIn::W_B_SIGN>;
using Load = SM100_TMA_2SM_LOAD;
using Alloc = TMEM::Allocator2Sm;
#endif
using Mma = decltype(make_tiled_mma(Op{}));
using Tiler = Shape<Int<M>, Int<N>, Int<BK>>;
using LA = decltype(UMMA::tile_to_mma_shape(ATOM(W_MAJOR, W_SWZ)<T>{}, partition_shape_A(Mma{}, Shape<Int<M>, Int<BK>>{})));
using LB = decltype(UMMA::tile_to_mma_shape(ATOM(W_MAJOR, W_SWZ)<T>{}, partition_shape_B(Mma{}, Shape<Int<N>, Int<BK>>{})));
template <int R> using Gmem = Layout<Shape<Int<R>, Int<K>>, conditional_t<MAJ == UMMA::Major::K, Stride<Int<K>, _1>, Stride<_1, Int<R>>>>;
struct Smem {
  alignas(1024) T a[cosize_v<LA>];
  alignas(1024) T b[cosize_v<LB>];
  uint64_t landed, consumed;
  uint32_t tmem;
};
inline auto atom_a(T* p) { return make_tma_atom_A_sm100(Load{}, make_tensor(make_gmem_ptr(p), Gmem<M>{}), LA{}, Tiler{}, Mma{}, Layout<Shape<Int<W_CTAS>, _1, _1, _1>>{}); }
inline auto atom_b(T* p) { return make_tma_atom_B_sm100(Load{}, make_tensor(make_gmem_ptr(p), Gmem<N>{}), LB{}, Tiler{}, Mma{}, Layout<Shape<Int<W_CTAS>, _1, _1, _1>>{}); }
using TA = decltype(atom_a(nullptr));
using TB = decltype(atom_b(nullptr));

extern "C" __global__ void __launch_bounds__(128) cute_gemm(__grid_constant__ const TA ta, __grid_constant__ const TB tb, float* c) {
  extern __shared__ __align__(1024) char raw[];
  Smem& s = *reinterpret_cast<Smem*>(raw);
  const int rank = W_CTAS == 1 ? 0 : block_rank_in_cluster();
  const bool warp0 = threadIdx.x < 32;
  auto sync = [] { asm volatile("tcgen05.fence::before_thread_sync;"); if (W_CTAS == 1) __syncthreads(); else cluster_sync();
                   asm volatile("tcgen05.fence::after_thread_sync;"); };
  Mma mma;
  auto part = mma.get_slice(rank);
  auto sA = make_tensor(make_smem_ptr(s.a), LA{});
  auto sB = make_tensor(make_smem_ptr(s.b), LB{});
  auto gA = part.partition_A(local_tile(ta.get_tma_tensor(shape(Gmem<M>{})), Shape<Int<M>, Int<BK>>{}, make_coord(0, _)));
  auto gB = part.partition_B(local_tile(tb.get_tma_tensor(shape(Gmem<N>{})), Shape<Int<N>, Int<BK>>{}, make_coord(0, _)));
  auto gC = part.partition_C(make_tensor(make_gmem_ptr(c), Layout<Shape<Int<M>, Int<N>>, Stride<Int<N>, _1>>{}));
  auto [srcA, dstA] = tma_partition(ta, _0{}, Layout<_1>{}, group_modes<0, 3>(sA), group_modes<0, 3>(gA));
  auto [srcB, dstB] = tma_partition(tb, _0{}, Layout<_1>{}, group_modes<0, 3>(sB), group_modes<0, 3>(gB));
  Alloc alloc;
  if (warp0) { alloc.allocate(128, &s.tmem); alloc.release_allocation_lock(); }
  if (threadIdx.x == 0) {
    initialize_barrier(s.landed, 1); initialize_barrier(s.consumed, 1);
    cutlass::arch::fence_barrier_init();
  }
  sync();
  auto acc = part.make_fragment_C(gC);
  acc.data() = s.tmem;
  auto dA = part.make_fragment_A(sA);
  auto dB = part.make_fragment_B(sB);
  mma.accumulate_ = UMMA::ScaleOut::Zero;
#pragma unroll 1
  for (int t = 0; t < K / BK; ++t) {
    if (threadIdx.x == 0) {
      if (rank == 0) set_barrier_transaction_bytes(s.landed, (M + N) * BK * sizeof(T));
      copy(ta.with(s.landed), srcA(_, t), dstA);
      copy(tb.with(s.landed), srcB(_, t), dstB);
    }
    __syncwarp();
    if (warp0 && rank == 0) {
      wait_barrier(s.landed, t & 1);
      asm volatile("tcgen05.fence::after_thread_sync;");
      for (int k = 0; k < size<2>(dA); ++k) {
        gemm(mma, dA(_, _, k), dB(_, _, k), acc);
        mma.accumulate_ = UMMA::ScaleOut::One;
      }
      if (W_CTAS == 1) cutlass::arch::umma_arrive(&s.consumed);
      else if (W_MULTICAST) cutlass::arch::umma_arrive_multicast_2x1SM(&s.consumed, 3);
      else cutlass::arch::umma_arrive_2x1SM(&s.consumed);
    }
    if (W_MULTICAST || rank == 0) wait_barrier(s.consumed, t & 1);
    sync();  // nobody may fall a whole phase behind
  }
  auto t2r = make_tmem_copy(conditional_t<M == 64, SM100_TMEM_LOAD_16dp256b4x, SM100_TMEM_LOAD_32dp32b32x>{}, acc);
  auto me = t2r.get_slice(threadIdx.x);
  auto dst = me.partition_D(gC);
  auto regs = make_tensor<float>(shape(dst));
  copy(t2r, me.partition_S(acc), regs);
  cutlass::arch::fence_view_async_tmem_load();
  copy(regs, dst);
  sync();
  if (warp0) alloc.free(s.tmem, 128);
}

int main() {
  atom_a(placeholder<T>(0));
  atom_b(placeholder<T>(1));
  printf("{\"shared\": %zu, \"size\": %zu}\n", sizeof(Smem), sizeof(TA));
}

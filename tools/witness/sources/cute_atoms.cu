// One warp runs each of some of CuTe's SM120 MMA atoms once, on the same matrices, into a 16 x 8 tile of its own.
// The instruction, the encoding of each type and the lane that holds each element are all CuTe's.
// A and B hold twice their values. E has a sparsity index in each low nibble, and SA and SB have the scales' codes.
#include <tuple>

#include <cute/tensor.hpp>
#include <cute/atom/mma_traits_sm120.hpp>
#include <cute/atom/mma_traits_sm120_sparse.hpp>
using namespace cute;
using namespace cute::SM120::SPARSE;
using namespace cute::SM120::BLOCKSCALED;
using namespace cute::SM120::BLOCKSCALED::SPARSE;

struct Matrices {
  const int8_t *a, *b;
  const uint8_t *e, *sa, *sb;
};

// The code of `doubled / 2`. The conversion is long, so each lane does it for one value, and the others look it up.
template <class Type>
__device__ __noinline__ uint32_t lane_code() { return Type((int(threadIdx.x) - 16) / 2.f).raw(); }
__device__ uint32_t look_up(uint32_t lane_code, int doubled) { return __shfl_sync(~0u, lane_code, doubled + 16); }

// This lane's share of a row-major matrix, which has one entry for each STEP along K.
template <class Item, int ROWS, int STEP, class Layout, class Code>
__device__ auto fragment(Layout layout, Code code) {
  constexpr int COUNT = size<1>(Layout{}) / STEP, COLUMNS = W_K / STEP;
  auto items = make_tensor<Item>(Int<COUNT>{});
  clear(items);
#pragma unroll 1
  for (int i = 0; i < COUNT; ++i) {
    const int at = layout(threadIdx.x, i * STEP);
    items(i) = Item(code(at % ROWS * COLUMNS + at / ROWS / STEP));
  }
  return items;
}

// References to the registers of a fragment, which the atom takes as an `Array`.
template <class Array, class Tensor, int... i>
__device__ auto registers(Tensor& tensor, int_sequence<i...>) {
  return std::tie(recast<std::remove_extent_t<Array>>(tensor)(i)...);
}
#define REGISTERS(NAME, tensor) \
  registers<typename Atom::NAME>(tensor, make_int_sequence<std::extent_v<typename Atom::NAME>>{})

template <class Atom, class A, class B, class D>
__device__ void run(Matrices m, float* tile) {
  using Traits = MMA_Traits<Atom>;
  using Item = conditional_t<W_PACKED, uint4_t, uint8_t>;
  const uint32_t of_a = lane_code<A>(), of_b = lane_code<B>();
  auto a = fragment<Item, 16, 1 + W_SPARSE>(typename Traits::ALayout{}, [&](int i) { return look_up(of_a, m.a[i]); });
  auto b = fragment<Item, 8, 1>(typename Traits::BLayout{}, [&](int i) { return look_up(of_b, m.b[i]); });
  fp4_shift_A(Atom{}, a);
  fp4_shift_B(Atom{}, b);
  auto d = make_tensor<D>(_4{});
  clear(d);
  std::tuple<> none;
#if W_SPARSE
  auto e = fragment<uint4_t, 16, W_K / 16>(typename Traits::ELayout{}, [&](int i) { return m.e[i] & 15; });
  auto metadata = REGISTERS(ERegisters, e);
#else
  auto metadata = none;
#endif
#if W_SCALED
  auto sa = fragment<uint8_t, 16, Traits::SFVecSize>(typename Traits::SFALayout{}, [&](int i) { return m.sa[i]; });
  auto sb = fragment<uint8_t, 8, Traits::SFVecSize>(typename Traits::SFBLayout{}, [&](int i) { return m.sb[i]; });
  auto scales = std::tuple_cat(REGISTERS(SFARegisters, sa), REGISTERS(SFBRegisters, sb));
#else
  auto scales = none;
#endif
  std::apply([](auto&... each) { Atom::fma(each...); },
             std::tuple_cat(REGISTERS(DRegisters, d), REGISTERS(ARegisters, a), REGISTERS(BRegisters, b),
                            REGISTERS(CRegisters, d), metadata, scales));
  for (int i = 0; i < 4; ++i) {
    const int at = typename Traits::CLayout{}(threadIdx.x, i);
    tile[at % 16 * 8 + at / 16] = float(d(i));
  }
}

extern "C" __global__ void cute_atoms(const int8_t* a, const int8_t* b, const uint8_t* e, const uint8_t* sa,
                                      const uint8_t* sb, float* d) {
  const Matrices m = {a, b, e, sa, sb};
  W_RUNS  // such as run<Atom, A, B, D>(m, d + 128);
}

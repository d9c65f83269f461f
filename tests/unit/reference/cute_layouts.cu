// Prints CuTe's layouts for tcgen05.mma, one JSON object a line. It needs CUTLASS 4.7's headers and no GPU:
//   nvcc -std=c++17 -w -I CUTLASS/include cute_layouts.cu -o /tmp/print && /tmp/print | grep '^{' > cute_layouts.jsonl
//
// Each layout is linear over XOR, so an axis is given by the positions of its indices 1, 2, 4 and so on.
#include <cstdio>
#include <cutlass/fast_math.h>
#include <cute/tensor.hpp>
using namespace cute;
using namespace UMMA;

template <class Position>
void axis(const char* name, int size, Position position) {
  printf(", \"%s\": [", name);
  for (int i = 1; i < size; i *= 2) printf("%s%ld", i > 1 ? ", " : "", long(position(i)));
  printf("]");
}

// In bytes, with the descriptor's offsets, for one instruction's slice of a tile that is twice as deep.
template <class T, Major major, class Atom, int K = 256 / sizeof_bits_v<T>>
void shared(const char* type) {
  alignas(1024) static T memory[1 << 16];
  auto tile = tile_to_mma_shape(Atom{}, make_shape(Shape<_128, Int<K>>{}, _1{}, _4{}));
  auto matrix = tensor<0>(make_tensor(make_smem_ptr(memory), tile));
  auto descriptor = make_umma_desc<major>(matrix);
  printf("\n{\"what\": \"shared\", \"type\": \"%s\", \"major\": \"%s\", \"descriptor\": %lu", type,
         major == Major::K ? "K" : "MN", uint64_t(descriptor));
  axis("rows", 128, [&](int i) { return (char*)&matrix(i, 0) - (char*)memory; });
  axis("columns", K, [&](int i) { return (char*)&matrix(0, i) - (char*)memory; });
  printf("}\n");
}

template <class T, int K = 256 / sizeof_bits_v<T>>
void every_swizzle(const char* type) {
  shared<T, Major::K, Layout_K_INTER_Atom<T>, K>(type);
  if constexpr (K * sizeof(T) == 32) shared<T, Major::K, Layout_K_SW32_Atom<T>, K>(type);
  shared<T, Major::K, Layout_K_SW64_Atom<T>, K>(type);
  shared<T, Major::K, Layout_K_SW128_Atom<T>, K>(type);
  if constexpr (sizeof(T) == 4) {
    shared<T, Major::MN, Layout_MN_SW128_32B_Atom<T>, K>(type);
  } else {
    shared<T, Major::MN, Layout_MN_INTER_Atom<T>, K>(type);
    shared<T, Major::MN, Layout_MN_SW32_Atom<T>, K>(type);
    shared<T, Major::MN, Layout_MN_SW64_Atom<T>, K>(type);
    shared<T, Major::MN, Layout_MN_SW128_Atom<T>, K>(type);
  }
}

// A position in tensor memory is lane << 21 | column << 5 | bit. `unit` is the bits in one step of the layout.
// An index beyond the matrix's own rows or columns counts copies.
template <class Fragment, class MatrixShape>
void tmem(const char* what, const char* layout, const char* kind, double unit, MatrixShape shape) {
  auto atom = Fragment::make(make_shape(shape, _1{}, _1{})).layout()(_, 0, 0);
  const int rows = size<0>(get<0>(atom)), columns = size(atom) / rows;
  printf("{\"what\": \"%s\", \"layout\": \"%s\", \"kind\": \"%s\"", what, layout, kind);
  axis("rows", rows, [&](int i) { return atom(i) * unit; });
  axis("columns", columns, [&](int i) { return atom(i * rows) * unit; });
  printf("}\n");
}

template <class T>
void sparse(const char* kind, double unit) {
  using K = Int<512 / sizeof_bits_v<T>>;
  tmem<tmem_e_frg<T>>("metadata", "D", kind, unit, Shape<_128, K>{});
  if constexpr (sizeof_bits_v<T> >= 8) {
    tmem<tmem_e_frg_ws<T>>("metadata", "E", kind, unit, Shape<_64, K>{});
    tmem<tmem_e_frg_ws<T>>("metadata", "G", kind, unit, Shape<_32, K>{});
  }
}

template <int vector, int count>
void scales(const char* kind) {
  using S = float_ue8m0_t;
  using K = Shape<Int<vector>, Int<count>>;
  constexpr auto halves = TmemAllocMode::ScaleFactorDuplicated2by2;
  tmem<tmem_sf_frg<S, vector, 1, true>>("scales_a", "D", kind, 8, Shape<_128, K>{});
  tmem<tmem_sf_frg<S, vector, 2, true, halves>>("scales_a", "B", kind, 8, Shape<_64, K>{});
  tmem<tmem_sf_frg<S, vector, 1, false>>("scales_b", "D", kind, 8, Shape<_256, K>{});
  tmem<tmem_sf_frg<S, vector, 2, false>>("scales_b", "A", kind, 8, Shape<_256, K>{});
  tmem<tmem_sf_frg<S, vector, 2, false, halves>>("scales_b", "B", kind, 8, Shape<_256, K>{});
}

// The masks for the three taps of a filter over image rows of `width` pixels, padded by one.
template <int m>
void zero_columns(int width, int tile) {
  auto masks = make_column_zero_mask<cutlass::FastDivmod, 3, m, 128>(cutlass::FastDivmod(width), tile, 1);
  for (int tap = 0; tap < 3; ++tap)
    printf("{\"what\": \"mask\", \"m\": %d, \"width\": %d, \"tile\": %d, \"tap\": %d, \"descriptor\": %lu}\n", m, width,
           tile, tap, uint64_t(masks[tap].uri[1]) << 32 | masks[tap].uri[0]);
}

int main() {
  every_swizzle<uint8_t>("u8"), every_swizzle<half_t>("f16"), every_swizzle<tfloat32_t>("tf32");
  every_swizzle<uint8_t, 64>("u8"), every_swizzle<half_t, 32>("f16"), every_swizzle<tfloat32_t, 16>("tf32");

  tmem<tmem_frg_2sm<float>>("accumulator", "A", "f16", 32, Shape<_128, _256>{});
  tmem<tmem_frg_2sm<float>>("accumulator", "B", "f16", 32, Shape<_64, _256>{});
  tmem<tmem_frg_1sm<float>>("accumulator", "D", "f16", 32, Shape<_128, _256>{});
  tmem<tmem_frg_1sm<half_t>>("accumulator", "D", "f16", 16, Shape<_128, _256>{});
  tmem<tmem_frg_ws_1sm<float>>("accumulator", "E", "f16", 32, Shape<_64, _256>{});
  tmem<tmem_frg_1sm<float>>("accumulator", "F", "f16", 32, Shape<_64, _256>{});
  tmem<tmem_frg_ws_1sm<float>>("accumulator", "G", "f16", 32, Shape<_32, _256>{});

  constexpr auto apart = TmemAllocMode::NonInterleaved, copied = TmemAllocMode::Duplicated;
  tmem<tmem_frg_2sm<uint8_t, uint8_t, copied>>("matrix_a", "A", "i8", 8, Shape<_128, _32>{});
  tmem<tmem_frg_2sm<uint8_t, uint8_t, copied>>("matrix_a", "B", "i8", 8, Shape<_64, _32>{});
  tmem<tmem_frg_1sm<uint8_t, uint8_t, apart>>("matrix_a", "D", "i8", 8, Shape<_128, _32>{});
  tmem<tmem_frg_1sm<uint8_t, uint8_t, apart>>("matrix_a", "F", "i8", 8, Shape<_64, _32>{});

  sparse<tfloat32_t>("tf32", 2), sparse<half_t>("f16", 1), sparse<uint8_t>("i8", 1), sparse<float_e2m1_t>("mxf4", 0.5);
  scales<32, 1>("mxf8f6f4"), scales<32, 2>("mxf4"), scales<16, 4>("mxf4nvf4");
  zero_columns<128>(7, 0), zero_columns<64>(14, 3), zero_columns<32>(56, 1);
}

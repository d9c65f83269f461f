// tcgen05.mma and tcgen05.commit, and the descriptors that they take. One thread issues each instruction.
#pragma once
#include "common.cuh"

enum class Kind { f16, tf32, f8f6f4, i8, mxf8f6f4, mxf4, mxf4nvf4 };

template <Kind> constexpr char kind_name[] = "";
template <> inline constexpr char kind_name<Kind::f16>[] = "f16";
template <> inline constexpr char kind_name<Kind::tf32>[] = "tf32";
template <> inline constexpr char kind_name<Kind::f8f6f4>[] = "f8f6f4";
template <> inline constexpr char kind_name<Kind::i8>[] = "i8";
template <> inline constexpr char kind_name<Kind::mxf8f6f4>[] = "mxf8f6f4";
template <> inline constexpr char kind_name<Kind::mxf4>[] = "mxf4";
template <> inline constexpr char kind_name<Kind::mxf4nvf4>[] = "mxf4nvf4";

// Descriptors. These check nothing; `blackwell_cts.descriptors` builds the same bits on the host, with checks.

enum class MatrixSwizzle : u64 { none = 0, b128_atom32 = 1, b128 = 2, b64 = 4, b32 = 6 };

// A matrix in shared memory. With a K-major swizzle, `stride_bytes` separates groups of 8 rows and `leading_bytes` is
// unused. With an MN-major one, `stride_bytes` separates groups of 8 along K, and `leading_bytes` spans along M or N.
DEVICE constexpr u64 shared_descriptor(u32 address, u32 leading_bytes, u32 stride_bytes, MatrixSwizzle swizzle) {
  constexpr u64 version = 1;
  return (address & 0x3FFFF) >> 4 | u64{leading_bytes >> 4} << 16 | u64{stride_bytes >> 4} << 32 | version << 46 |
         static_cast<u64>(swizzle) << 61;
}

// The same layout, starting `bytes` further on.
DEVICE constexpr u64 advance_descriptor(u64 descriptor, u32 bytes) { return descriptor + (bytes >> 4); }

// Each kind numbers its operand types from 0. The 4-bit kinds have a code of their own for e2m1.
enum class OperandType : u32 {
  f16 = 0, bf16 = 1, tf32 = 2,
  e4m3 = 0, e5m2 = 1, e2m3 = 3, e3m2 = 4, e2m1 = 5,
  unsigned8 = 0, signed8 = 1,
  mxf4_e2m1 = 1,
};
enum class ResultType : u32 { f16, f32, s32 };
enum class ScaleType : u32 { ue4m3, ue8m0 };
enum class Major : u32 { k, mn };

DEVICE constexpr u32 instruction_descriptor(u32 m, u32 n, OperandType a, OperandType b, Major a_major = Major::k,
                                            Major b_major = Major::k, ResultType d = ResultType::f32) {
  return u32(d) << 4 | u32(a) << 7 | u32(b) << 10 | u32(a_major) << 15 | u32(b_major) << 16 | n >> 3 << 17 |
         m >> 4 << 24;
}

// For K-major operands. `a_byte` and `b_byte` say where in its tensor memory cell a row's first scale is.
DEVICE constexpr u32 block_scale_descriptor(u32 m, u32 n, OperandType a, OperandType b, ScaleType scale,
                                            u32 a_byte = 0, u32 b_byte = 0) {
  return b_byte << 4 | u32(a) << 7 | u32(b) << 10 | n >> 3 << 17 | u32(scale) << 23 | m >> 7 << 27 | a_byte << 29;
}

// D = A B, or D += A B. `d` is in tensor memory; `a` and `b` are shared memory descriptors.
template <Kind kind, int cta_group = 1>
DEVICE void tcgen05_mma(u32 d, u64 a, u64 b, u32 instruction, bool accumulate) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %6, 0; tcgen05.mma.cta_group::%0.kind::%1 [%2], %3, %4, %5, p;}"
               ::"n"(cta_group), "C"(kind_name<kind>), "r"(d), "l"(a), "l"(b), "r"(instruction), "r"(u32{accumulate})
               : "memory");
}

// The same, with `a` in tensor memory.
template <Kind kind, int cta_group = 1>
DEVICE void tcgen05_mma_tmem_a(u32 d, u32 a, u64 b, u32 instruction, bool accumulate) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %6, 0; tcgen05.mma.cta_group::%0.kind::%1 [%2], [%3], %4, %5, p;}"
               ::"n"(cta_group), "C"(kind_name<kind>), "r"(d), "r"(a), "l"(b), "r"(instruction), "r"(u32{accumulate})
               : "memory");
}

// Each `block` (16 or 32) elements along K share a scale. The scales are in tensor memory.
template <Kind kind, int block, int cta_group = 1>
DEVICE void tcgen05_mma_block_scale(u32 d, u64 a, u64 b, u32 instruction, u32 scale_a, u32 scale_b, bool accumulate) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %9, 0;"
               " tcgen05.mma.cta_group::%0.kind::%1.block_scale.block%2 [%3], %4, %5, %6, [%7], [%8], p;}"
               ::"n"(cta_group), "C"(kind_name<kind>), "n"(block), "r"(d), "l"(a), "l"(b), "r"(instruction),
               "r"(scale_a), "r"(scale_b), "r"(u32{accumulate})
               : "memory");
}

// One arrival on `barrier`, once every mma, cp and shift that this thread has issued is complete.
template <int cta_group = 1>
DEVICE void tcgen05_commit(u32 barrier) {
  asm volatile("tcgen05.commit.cta_group::%0.mbarrier::arrive::one.shared::cluster.b64 [%1];"
               ::"n"(cta_group), "r"(barrier) : "memory");
}

// The same arrival, at that offset in each block of the cluster whose rank is a set bit of `blocks`.
template <int cta_group = 1>
DEVICE void tcgen05_commit_multicast(u32 barrier, u16 blocks) {
  asm volatile("tcgen05.commit.cta_group::%0.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%1], %2;"
               ::"n"(cta_group), "r"(barrier), "h"(blocks) : "memory");
}

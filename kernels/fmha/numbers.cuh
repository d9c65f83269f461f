// The arithmetic that attention is made of. The host defines BF16 as 1 for bfloat16 and 0 for float16.
#pragma once
#include "common.cuh"

constexpr float LOWEST = -0x1.fffffep127f;
constexpr float LN_2 = 0.693147180559945f;

DEVICE float minus_infinity() { return __uint_as_float(0xff800000); }

DEVICE float ex2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

DEVICE float lg2(float x) {
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

DEVICE float rcp(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Two values rounded to the inputs' type, in one word.
DEVICE u32 pack(float low, float high) {
  u32 word;
  if constexpr (BF16) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  else asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

// A row's LSE in two parts, so that a huge maximum cannot swallow the sum: exp(LSE) = 2^max * sum.
struct alignas(8) Total {
  float max = LOWEST;  // finite, so that a row with no key yet never computes inf - inf
  float sum = 0;

  DEVICE float lse() const { return (max + lg2(sum)) * LN_2; }
  DEVICE float normaliser() const { return sum == 0 ? 0 : rcp(sum); }
};

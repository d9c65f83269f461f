// A lookup of 9-bit indices, as in llama.cpp's IQ formats. NVRTC 13.2.78 drops the mask of each byte (llama.cpp 28784).
#include "every_sm.cuh"

struct Record {
  u16 halves[4];  // the low 8 bits of 8 indices
  u8 ninth_bits;
  u8 unused;
};

DEVICE int joined(const u16* halves) {
  int word = halves[0];
  word |= halves[1] << 16;
  return word;
}

// Each thread has one record in each row of 32.
KERNEL sum_of_entries(EverySm every_sm, PerSm<int> sums, const Record* __restrict__ records,
                      const int* __restrict__ table, int rows) {
  every_sm.enter();
  int sum = 0;
  for (int row = 0; row < rows; ++row) {
    const Record* record = records + 32 * row + threadIdx.x;
    const int2 words = make_int2(joined(record->halves), joined(record->halves + 2));
    const u8* bytes = reinterpret_cast<const u8*>(&words);
    const int ninth_bits = record->ninth_bits;
#pragma unroll
    for (int i = 0; i < 8; ++i) sum += table[bytes[i] | (ninth_bits << (8 - i) & 256)];
  }
  sums[threadIdx.x] = sum;
}

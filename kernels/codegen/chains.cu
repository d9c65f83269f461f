// Generated chains of instructions, which reach the assembler just as they were written.
//   CHAINS  a string of PTX. Each chain loads its inputs from [%1 + offset], and stores its result at [%0 + offset].
#include "every_sm.cuh"

// Both arrays have a row for each register, and a column for each thread.
KERNEL chains(EverySm every_sm, PerSm<u64> results, const u64* inputs) {
  every_sm.enter();
  asm volatile(CHAINS : : "l"(results.own() + threadIdx.x), "l"(inputs + threadIdx.x) : "memory");
}

// Joins the splits of each row, weighting each by its share of exp(LSE). A thread takes four columns.
#include "numbers.cuh"

KERNEL merge(const float4* split_o, const Total* split_totals, uint2* o, float* lse, u64 rows, u32 dim, u32 splits) {
  const u64 threads_per_row = dim / 4, thread = u64{blockIdx.x} * blockDim.x + threadIdx.x;
  const u64 row = thread / threads_per_row;
  if (row >= rows) return;

  Total total;
  for (u32 split = 0; split < splits; ++split) total.max = fmaxf(total.max, split_totals[split * rows + row].max);

  float4 sum = {};
  for (u32 split = 0; split < splits; ++split) {
    const Total part = split_totals[split * rows + row];
    const float weight = ex2(part.max - total.max) * part.sum;
    const float4 value = split_o[split * rows * threads_per_row + thread];
    sum = {sum.x + weight * value.x, sum.y + weight * value.y, sum.z + weight * value.z, sum.w + weight * value.w};
    total.sum += weight;
  }

  const float normaliser = total.normaliser();
  o[thread] = {pack(sum.x * normaliser, sum.y * normaliser), pack(sum.z * normaliser, sum.w * normaliser)};
  if (thread % threads_per_row == 0) lse[row] = total.lse();
}

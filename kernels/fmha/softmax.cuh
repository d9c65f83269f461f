// Masking and online softmax, on one thread's part of a tile.
#pragma once
#include "work.cuh"

// A Fragment says which elements of a (TILE_QUERIES, n) matrix a thread holds:
//   ROWS, LANES_PER_ROW      how many rows it has a part of, and how many neighbouring lanes share each
//   row_of(i), column_of(i)  which of those rows register i is in, and its column less first_column()
//   row(r), first_column()   where they are in the matrix
template <typename Fragment>
class Softmax {
  static constexpr int ROWS = Fragment::ROWS;

  template <typename Combine>
  DEVICE static float across_row(float value, Combine combine) {
#pragma unroll
    for (int lanes = 1; lanes < Fragment::LANES_PER_ROW; lanes *= 2)
      value = combine(value, __shfl_xor_sync(~0u, value, lanes));
    return value;
  }

  template <int count>
  DEVICE void mask(float (&scores)[count], i32 first_key) const {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const i32 columns_seen = seen[Fragment::row_of(i)] - first_key;
      if (Fragment::column_of(i) >= columns_seen) scores[i] = minus_infinity();
    }
  }

  float scale_log2;
  i32 seen_by_all;  // keys that every query of the tile sees
  i32 seen[ROWS];   // keys that each row sees, less first_column()
  float correction[ROWS];

 public:
  Total totals[ROWS];  // until finish(), each sum is this thread's part alone

  DEVICE Softmax(const Problem& problem, const Work& work)
      : scale_log2(problem.scale_log2), seen_by_all(keys_seen(problem, work, work.first_query)) {
#pragma unroll
    for (int r = 0; r < ROWS; ++r)
      seen[r] = keys_seen(problem, work, work.first_query + Fragment::row(r)) - Fragment::first_column();
  }

  // Turns a tile of scores into weights, relative to the largest score so far.
  // The scale comes first and is rounded by itself. So it may be zero or negative, and however large the scores are,
  // the largest has a weight of exactly 1. Fusing it into the subtraction would keep neither.
  template <int count>
  DEVICE void update(float (&scores)[count], i32 first_key) {
#pragma unroll
    for (int i = 0; i < count; ++i) scores[i] = __fmul_rn(scores[i], scale_log2);
    if (first_key + TILE_KEYS > seen_by_all) mask(scores, first_key);

#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      float top = totals[r].max;
#pragma unroll
      for (int i = 0; i < count; ++i)
        if (Fragment::row_of(i) == r) top = fmaxf(top, scores[i]);
      top = across_row(top, [](float a, float b) { return fmaxf(a, b); });
      correction[r] = ex2(totals[r].max - top);
      totals[r] = {top, totals[r].sum * correction[r]};
    }
#pragma unroll
    for (int i = 0; i < count; ++i) {
      Total& total = totals[Fragment::row_of(i)];
      scores[i] = ex2(scores[i] - total.max);
      total.sum += scores[i];
    }
  }

  // Whether the last update raised the maximum of any row in this warp.
  DEVICE bool must_rescale() const {
    bool raised = false;
#pragma unroll
    for (int r = 0; r < ROWS; ++r) raised |= correction[r] != 1;
    return __any_sync(~0u, raised);
  }

  // Makes what was accumulated before the last update relative to the new maximum.
  template <int count>
  DEVICE void rescale(float (&o)[count]) const {
#pragma unroll
    for (int i = 0; i < count; ++i) o[i] *= correction[Fragment::row_of(i)];
  }

  DEVICE void finish() {
#pragma unroll
    for (int r = 0; r < ROWS; ++r) totals[r].sum = across_row(totals[r].sum, [](float a, float b) { return a + b; });
  }
};

template <int count>
DEVICE void pack_weights(u32* packed, const float (&weights)[count]) {
#pragma unroll
  for (int i = 0; i < count; i += 2) packed[i / 2] = pack(weights[i], weights[i + 1]);
}

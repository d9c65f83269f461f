// A whole CUTLASS GEMM, as its collective builders make it: warp-specialised, and persistent by cluster launch control.
// Every barrier and fence in it is CUTLASS's own. The W_ macros choose its types and shapes.
// main() launches nothing: it prints the kernel's parameters, and the layouts of the metadata and the scales.
#include "no_driver.h"

#include <cutlass/cutlass.h>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <cutlass/util/packed_stride.hpp>

using namespace cutlass;
using cute::Int;
using TileShape = cute::Shape<Int<W_TILE_M>, Int<W_TILE_N>, Int<W_TILE_K>>;
using ClusterShape = cute::Shape<Int<W_CLUSTER_M>, Int<W_CLUSTER_N>, Int<1>>;
using LayoutA = std::conditional_t<W_MN_MAJOR, layout::ColumnMajor, layout::RowMajor>;
using LayoutB = std::conditional_t<W_MN_MAJOR, layout::RowMajor, layout::ColumnMajor>;
using MxFp4Pair = cute::tuple<float_e2m1_t, float_ue8m0_t>;  // as the builder for sm_103a takes an operand

using Epilogue = epilogue::collective::CollectiveBuilder<
    arch::W_ARCH, arch::W_CLASS, TileShape, ClusterShape, epilogue::collective::EpilogueTileAuto, W_D, W_D,
    void, layout::RowMajor, 4, W_D, layout::RowMajor, 4, epilogue::W_EPILOGUE>::CollectiveOp;
using Mainloop = gemm::collective::CollectiveBuilder<
    arch::W_ARCH, arch::W_CLASS, W_A, LayoutA, W_ALIGN_A, W_B, LayoutB, W_ALIGN_B, W_D, TileShape, ClusterShape,
    gemm::collective::StageCountAutoCarveout<sizeof(Epilogue::SharedStorage)>, gemm::W_SCHEDULE>::CollectiveOp;
using Gemm = gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Mainloop, Epilogue, void>;

extern "C" __global__ void __launch_bounds__(Gemm::MaxThreadsPerBlock, Gemm::MinBlocksPerMultiprocessor)
    cutlass_gemm(__grid_constant__ const Gemm::Params params) {
  extern __shared__ __align__(1024) char shared[];
  Gemm()(params, shared);
}

// In the order of the generator's BUFFERS.
enum class Buffer { A, B, D, E, SA, SB };

template <typename T>
void point(T*& pointer, Buffer buffer) { pointer = placeholder<T>(int(buffer)); }

// Each of the first two modes as a list of (extent, stride), fastest first.
template <typename Layout>
void print_layout(const char* name, Layout layout) {
  printf("\"%s\": [", name);
  cute::for_each(cute::make_seq<2>{}, [&](auto i) {
    const auto mode = cute::coalesce(cute::layout<i>(layout));
    const char* separator = i ? "], [" : "[";
    cute::for_each(cute::zip(cute::wrap(mode.shape()), cute::wrap(mode.stride())), [&](auto pair) {
      printf("%s[%ld, %ld]", separator, long(cute::get<0>(pair)), long(cute::get<1>(pair)));
      separator = ", ";
    });
  });
  printf("]], ");
}

int main() {
  static Gemm::Arguments arguments;
  const auto problem = arguments.problem_shape = {W_M, W_N, W_K, 1};
  auto& mainloop = arguments.mainloop;
  arguments.mode = gemm::GemmUniversalMode::kGemm;
  point(mainloop.ptr_A, Buffer::A);
  point(mainloop.ptr_B, Buffer::B);
  point(arguments.epilogue.ptr_D, Buffer::D);
  mainloop.dB = make_cute_packed_stride(mainloop.dB, {W_N, W_K, 1});
  arguments.epilogue.dD = make_cute_packed_stride(arguments.epilogue.dD, {W_M, W_N, 1});
#if W_SPARSE
  point(mainloop.ptr_E, Buffer::E);
  mainloop.layout_a = Mainloop::SparseConfig::fill_layoutA(problem);
  mainloop.layout_e = Mainloop::SparseConfig::fill_layoutE(problem);
#else
  mainloop.dA = make_cute_packed_stride(mainloop.dA, {W_M, W_K, 1});
#endif
#if W_SCALED
  point(mainloop.ptr_SFA, Buffer::SA);
  point(mainloop.ptr_SFB, Buffer::SB);
  mainloop.layout_SFA = Mainloop::Sm1xxBlkScaledConfig::tile_atom_to_shape_SFA(problem);
  mainloop.layout_SFB = Mainloop::Sm1xxBlkScaledConfig::tile_atom_to_shape_SFB(problem);
#endif
  if (!Gemm::can_implement(arguments)) return 1;

  static const Gemm::Params params = Gemm::to_underlying_arguments(arguments, nullptr);
  const dim3 grid = Gemm::get_grid_shape(params);
  printf("{");
#if W_SPARSE
  print_layout("E", mainloop.layout_e);
#endif
#if W_SCALED
  print_layout("SA", mainloop.layout_SFA);
  print_layout("SB", mainloop.layout_SFB);
#endif
  printf("\"grid\": [%u, %u, %u], \"block\": %u, \"shared\": %d, \"parameters\": \"", grid.x, grid.y, grid.z,
         Gemm::get_block_shape().x, int(Gemm::SharedStorageSize));
  for (size_t i = 0; i < sizeof params; ++i) printf("%02x", reinterpret_cast<const unsigned char*>(&params)[i]);
  printf("\"}\n");
}

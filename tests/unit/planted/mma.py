from . import Fault

DECODER = "src/blackwell_cts/model/instructions/tcgen05_mma.py"
MMA = "src/blackwell_cts/model/tensor_core/mma.py"
DATAPATH = "src/blackwell_cts/model/tensor_core/datapath.py"
DESCRIPTOR = "src/blackwell_cts/model/tensor_core/instruction_descriptor.py"
OPERANDS = "src/blackwell_cts/model/tensor_core/operands.py"
SHARED = "src/blackwell_cts/model/tensor_core/smem_descriptor.py"
ZERO_COLUMNS = "src/blackwell_cts/model/tensor_core/zero_column_mask.py"
GEMM = "kernels/mma/nvfp4_gemm.cu"

EXACT_GEMM = "mma/test_nvfp4_gemm.py::test_a_product_that_is_exact_in_any_order[m=256-n=128-k=1792-cta_group={}]".format


def fault(name, file, old, new, case, **fields):
    return Fault(name, file, old, new, (f"mma/{case}",), **fields)


FAULTS = [
    fault(
        "64 rows fill the first 64 lanes",
        DATAPATH,
        "rows // 16 * 32 + rows % 16",
        "rows",
        "test_shapes.py::test_d_lands_where_its_layout_says[kind=bf16-layout=F]",
    ),
    fault(
        "a column after D is cleared",
        MMA,
        " = result[enabled]\n",
        " = result[enabled]\n"
        "        after = tmem.cells(warp, lanes[:, None], np.array([arguments.d + len(part.columns)]))\n"
        "        tmem.pool.write(after, np.zeros(after.shape, np.uint32))\n",
        "test_shapes.py::test_every_n[layout=D-n=24]",
        saying="outside D",
    ),
    fault(
        "a pair's halves of B change places",
        MMA,
        "for half in halves]",
        "for half in halves[::-1]]",
        "test_shapes.py::test_d_lands_where_its_layout_says[kind=bf16-layout=A]",
    ),
    fault(
        "unswizzled MN-major offsets are swapped",
        SHARED,
        "next_lines, next_bytes = next_bytes, next_lines",
        "pass",
        "test_shared_operands.py::test_unswizzled_operands_follow_both_offsets[major=MN-side=b-offsets=144,336]",
    ),
    fault(
        "the start address loses its top bit",
        SHARED,
        "SmemDescriptor(start, lbo,",
        "SmemDescriptor(start & 0x1FFFF, lbo,",
        "test_shared_operands.py::test_a_matrix_may_start_wherever_its_pattern_does[swizzle=128B-start=196608]",
    ),
    fault(
        "e2m3 and e3m2 change places",
        DESCRIPTOR,
        '3: "e2m3", 4: "e3m2"',
        '3: "e3m2", 4: "e2m3"',
        "test_types.py::test_a_and_b_may_be_any_two_narrow_types[kind=f8f6f4-a=e4m3-b=e2m3]",
    ),
    fault(
        "integers never saturate",
        MMA,
        "saturate=mma.saturate",
        "saturate=False",
        "test_types.py::test_integers_wrap_or_saturate[saturate=True-layout=D]",
    ),
    fault(
        "B is never negated",
        DESCRIPTOR,
        "bool(_NEGATE_B.of(word))",
        "False",
        "test_options.py::test_negation_applies_to_the_product_alone[kind=nvfp4-negated=ab]",
    ),
    fault(
        "scale-input-d has three bits",
        MMA,
        "c_shift=arguments.d_shift",
        "c_shift=arguments.d_shift & 7",
        "test_options.py::test_scale_input_d_divides_d_by_a_power_of_two[scale=15]",
    ),
    fault(
        "both blocks take the first one's lane mask",
        MMA,
        "arguments.disabled_lanes >> LANES * index",
        "arguments.disabled_lanes",
        "test_options.py::test_a_disabled_lane_keeps_what_it_held[kind=bf16-layout=A-accumulate=False]",
    ),
    fault(
        "ashift moves one quarter only",
        "src/blackwell_cts/model/tensor_core/copy.py",
        "_QUARTERS[:, :, None]",
        "_QUARTERS[:1, :, None]",
        "test_a_in_tmem.py::test_ashift_moves_a_by_one_row_after_the_multiply[kind=tf32-layout=D-qualifiers=.ashift]",
    ),
    fault(
        "B takes A's scale selector",
        OPERANDS,
        "mma.scale_selectors[operand]",
        "mma.scale_selectors[A]",
        "test_block_scales.py::test_the_selectors_name_the_first_byte_of_a_cell[kind=mxf4-a_byte=0-b_byte=2]",
    ),
    fault(
        "each block takes the next one's scale",
        OPERANDS,
        "np.asarray(chosen[0])",
        "np.roll(chosen[0], -1, axis=1)",
        "test_block_scales.py::test_each_row_of_a_and_b_has_its_own_scales[layout=D-n=128-kind=nvfp4]",
    ),
    fault(
        "B's scales wrap after 128 columns",
        OPERANDS,
        "+ rows // 32)",
        "+ rows // 32 % 4)",
        "test_block_scales.py::test_each_row_of_a_and_b_has_its_own_scales[layout=D-n=256-kind=nvfp4]",
    ),
    fault(
        "16-bit metadata is not interleaved",
        DATAPATH,
        "halves.transpose(0, 3, 2, 1)",
        "halves",
        "test_sparse.py::test_metadata_places_each_stored_element[kind=bf16-layout=D]",
    ),
    fault(
        "the sparsity selector is ignored",
        DESCRIPTOR,
        "sparsity_selector=_SPARSITY_SELECTOR.of(word)",
        "sparsity_selector=0",
        "test_sparse.py::test_selector_1_takes_the_next_column[kind=tf32-layout=D]",
    ),
    fault(
        "every part of N takes the first start count",
        ZERO_COLUMNS,
        "_START_COUNT.nth(index)",
        "_START_COUNT",
        "test_weight_stationary.py::test_a_masked_column_of_b_counts_as_zero[mask=part-way-m=32]",
    ),
    fault(
        "sums keep 13 bits, as Hopper's fp8 ones do",
        MMA,
        "result[enabled]",
        "result[enabled] & 0xFFFFFC00",
        "test_arithmetic.py::test_a_sum_is_as_accurate_as_its_type[kind=f8f6f4-d=f32-sparse=False]",
    ),
    fault(
        "a multicast commit reaches its own block too",
        DECODER,
        "mask(warp, lane)) if mask",
        "mask(warp, lane) | 1 << warp.block.rank) if mask",
        "test_commit.py::test_a_commit_arrives_once_in_each_block_that_it_names[cta_group=2-destinations=1001,0001]",
    ),
    Fault(
        "the GEMM refills a stage without waiting",
        GEMM,
        "if (i >= stages) mbarrier_wait<group_scope>(empty(stage), (i / stages - 1) & 1);",
        "",
        (EXACT_GEMM(1),),
    ),
    Fault("the GEMM's stages share their scales", GEMM, " + stage * stage_columns, i", ", i", (EXACT_GEMM(1),)),
    Fault("both blocks of the GEMM load one half of B", GEMM, " + group_rank() * b_rows", "", (EXACT_GEMM(2),)),
]

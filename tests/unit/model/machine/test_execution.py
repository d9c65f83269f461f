"""Control flow, scheduling and state spaces."""

import gc
import random
from pathlib import Path

import numpy as np
import pytest

from blackwell_cts import CompileError, KernelFault, LaunchError, UnsupportedInstruction, open_device


@pytest.fixture(scope="module", params=[None, 1], ids=["in-order", "shuffled"])
def module(request):
    with open_device("model", strict=True) as device:
        device.shuffle = request.param and random.Random(request.param)
        yield device.compile(Path(__file__).with_name("execution.cu"))


def run(module, name, initial, *arguments, **launch):
    out = module.device.array(np.array(initial, np.uint32))
    module.kernel(name).launch(out, *arguments, **launch)
    return out.numpy().tolist()


def collatz(n):
    return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


def test_lanes_leave_a_loop_apart_and_meet_again(module):
    steps = [collatz(n) for n in range(1, 33)]

    assert run(module, "collatz_steps", [0] * 32) == [count + 1000 * sum(s > 10 for s in steps) for count in steps]


def test_threads_fill_warps_and_blocks_fill_clusters_along_x_first(module):
    out = run(module, "thread_and_block_ids", [0] * 16 * 42, grid=(4, 2, 2), block=(2, 7, 3), cluster=(2, 1, 2))

    ranks = [x % 2 + 2 * z for z in range(2) for y in range(2) for x in range(4)]
    assert out == [rank << 8 | thread % 32 for rank in ranks for thread in range(42)]


def test_spinning_lanes_do_not_starve_the_lane_that_holds_a_lock(module):
    assert run(module, "lock_taken_by_every_thread", [0], block=40) == [780]


def test_resident_blocks_run_side_by_side(module):
    assert run(module, "block_waits_for_a_later_block", [0, 0], grid=2) == [5, 6]


def test_barriers_count_only_the_threads_that_have_not_exited(module):
    assert run(module, "votes_at_barriers", [0] * 80, block=128) == [2701] * 80


def test_lanes_may_reach_an_unaligned_barrier_through_different_instructions(module):
    assert run(module, "halves_reach_a_barrier_apart", [0] * 64, block=64) == [1, 2] * 32


def test_calls_and_generic_addresses(module):
    out = run(module, "calls_and_spaces", [0] * 32, np.arange(30, 34, dtype=np.uint32).tobytes())

    tables = [[[2, 3, 5, 7][t % 4], 20 + t % 4, 100 * t + t % 4, 30 + t % 4][t // 8] for t in range(32)]
    assert out == [0] + [tables[t] + (t + 2) * 10000 for t in range(1, 32)]


def test_a_variable_outlives_launches_and_released_buffers(module):
    assert run(module, "counts_launches", [0], block=1, repeat=3) == [13]
    module.device.release()
    assert run(module, "counts_launches", [0], block=1) == [14]
    module.set_variable("launches", np.uint32(99))
    assert run(module, "counts_launches", [0], block=1) == [100]


def test_a_release_frees_the_variables_of_a_module_that_is_gone():
    source = """__device__ int variable;
    extern "C" __global__ void locate(int** out) { *out = &variable; }
    extern "C" __global__ void store(int* to) { *to = 1; }"""
    device = open_device("model")
    store, out = device.compile(source).kernel("store"), device.output(1, np.uint64)
    device.compile(source).kernel("locate").launch(out)
    (address,) = out.numpy()
    gc.collect()
    store.launch(address)

    device.release()

    with pytest.raises(KernelFault, match="has been freed"):
        store.launch(address)


def test_a_poll_may_fail_without_being_a_deadlock(module):
    assert run(module, "poll_that_fails", [0], block=1) == [50]


def test_cp_async_zero_fills_and_signals_a_barrier(module):
    out = run(module, "copy_signals_a_barrier", [1, 10, 100, 1000] + [0] * 64, block=64)

    assert out[4:] == [[0, 1, 11, 111, 1111][(63 - thread) % 5] for thread in range(64)]


def test_asynchronous_stores_reach_the_other_block(module):
    out = run(module, "async_stores_and_zeroing", [0] * 64, grid=2, cluster=2)

    assert out == [thread + rank + 1000 * (496 + 32 * rank) for rank in range(2) for thread in range(32)]


@pytest.mark.parametrize(("columns", "holders"), [(128, 3), (256, 2), (512, 1)])
def test_blocks_of_an_sm_share_512_columns_and_wait_for_them(module, columns, holders):
    assert run(module, "holders_on_one_sm", [0] * 16, np.uint32(columns), grid=24) == [0] * 8 + [holders] * 8


@pytest.mark.parametrize(
    ("name", "named"),
    [("lacks_malloc", "malloc"), ("lacks_an_instruction", "pmevent"), ("lacks_a_modifier", r"\.min in red\.async")],
)
def test_what_the_model_lacks_is_named_with_its_line(module, name, named):
    with pytest.raises(UnsupportedInstruction, match=rf"lacks.*{named}.*execution\.cu:\d+"):
        run(module, name, [1])


def test_what_the_model_lacks_is_harmless_until_reached(module):
    assert run(module, "lacks_malloc", [0], block=1) == [1]


def test_a_failed_assertion_is_a_fault(module):
    assert run(module, "asserts", [1]) == [1]
    with pytest.raises(KernelFault, match=r"(?s)trap.*assert\(\*out == 1\)"):
        run(module, "asserts", [0])


def test_static_shared_memory_counts_towards_the_limit(module):
    with pytest.raises(LaunchError, match="static and dynamic"):
        run(module, "poll_that_fails", [0], shared=module.device.max_shared)


PTX = """
.version 8.8
.target sm_100a
.address_size 64
.global .align 4 .f32 table[2][2] = {{1.5, -2.0}, {0f40400000, 4e0}};
.visible .entry k(.param .u64 .ptr .global .align 16 out) {
    .reg .b32 a, b<2>;
    .reg .b64 p;
    ld.param.u64 p, [out];
    mov.b32 a, (1 << 4) + 0x3 * 010 - 0b11U;  /* 37 */
    { .reg .b32 a; mov.b32 a, 0; bra skip; mov.b32 a, 1; skip: mov.b32 b0, a; }
    { bra skip; trap; skip: }
    ld.global.b32 b1, [table+4];
    st.global.v2.b32 [p], {a, b0};
    add.s64 p, p, 12;
    st.global.b32 [p+-4], b1;
    STATEMENT
}
"""


def test_ptx_text_with_scopes_expressions_and_initialisers():
    module = open_device("model").load_ptx(PTX.replace("STATEMENT", ""))

    assert run(module, "k", [9] * 3, block=1) == [37, 0, 0xC0000000]


def test_a_finding_in_ptx_without_line_information_gives_the_ptx_line():
    module = open_device("model").load_ptx(PTX.replace("STATEMENT", "st.global.b32 [p], a;"))

    with pytest.raises(KernelFault, match=r"at ptx:17 \(st\.global\.b32\)"):
        run(module, "k", [9] * 3, block=1)


def test_the_model_assembles_what_it_runs():
    with pytest.raises(CompileError, match="wgmma"):
        open_device("model").load_ptx(PTX.replace("STATEMENT", "wgmma.fence.sync.aligned;"))


def test_a_huge_buffer_costs_only_what_is_touched():
    big = open_device("model").empty(5 << 30, np.uint8)
    big.write(np.uint32(7), offset=(1 << 32) + 4)

    assert big.read((1 << 32) + 4, 4).view(np.uint32) == 7

"""What a launch tells of its findings, and how `allow` chooses among them."""

import pickle
import time
import warnings

import numpy as np
import pytest

from blackwell_cts import KernelFault, KernelWarning, LaunchError, UnsupportedInstruction, open_device
from blackwell_cts.model.instructions import warp_mma
from blackwell_cts.model.machine.cluster import Cluster

TWO_RACES = """extern "C" __global__ void k(unsigned* out, unsigned traps) {
  __shared__ unsigned unwritten[1];
  out[0] = threadIdx.x / 32;
  out[1] = threadIdx.x / 32;
  if (!threadIdx.x) out[2] = *static_cast<volatile unsigned*>(unwritten);
  __syncthreads();
  if (traps) __trap();
}"""
BOTH = ["race@source.cu:3", "race@source.cu:4"]


def run(source, *scalars, device=None, options=(), block=128, grid=1):
    device = device or open_device("model")
    out = device.output(4, np.uint32)
    device.compile(source, options).kernel("k").launch(out, *map(np.uint32, scalars), block=block, grid=grid)
    return out.numpy()


def fault_of(*arguments, **keywords):
    with pytest.raises(KernelFault) as raised:
        run(*arguments, **keywords)
    return raised.value


def kernel(body, before=""):
    return f'{before}\nextern "C" __global__ void k(unsigned* out) {{\n{body}\n}}'


def test_one_run_reports_each_distinct_finding_once_up_to_a_fatal_one():
    fault = fault_of(TWO_RACES, 1)

    listed = [(finding.kind, finding.is_warning, finding.count) for finding in fault.findings]
    assert listed == [("race", False, 6), ("race", False, 6), ("trap", False, 1), ("smem-unwritten", True, 1)]
    assert fault.kind == "race"
    assert all(line in str(fault) for line in ("out[0] =", "out[1] =", "__trap()"))


def test_a_fault_and_a_warning_survive_pickling():
    fault = pickle.loads(pickle.dumps(fault_of(TWO_RACES, 1)))

    assert (fault.kind, fault.sms, len(fault.findings)) == ("race", [0], 4)
    assert pickle.loads(pickle.dumps(KernelWarning("race", "text"))).kind == "race"


def test_allowing_one_line_hides_no_other():
    fault = fault_of(TWO_RACES, 0, device=open_device("model", allow=BOTH[:1]))

    assert "out[1] =" in fault.message
    assert "out[0] =" not in fault.message


@pytest.mark.parametrize("near_miss", ["race@other.cu:4", "race@ource.cu:4", "in-flight@source.cu:4"])
def test_an_allowance_must_match_the_kind_and_the_file(near_miss):
    assert fault_of(TWO_RACES, 0, device=open_device("model", allow=[BOTH[0], near_miss])).kind == "race"


def test_what_was_allowed_is_counted_and_shown(caplog):
    device = open_device("model", allow=[*BOTH, "smem-unwritten"])

    with warnings.catch_warnings(action="error"):
        run(TWO_RACES, 0, device=device)

    assert device.allowed == {BOTH[0]: 6, BOTH[1]: 6, "smem-unwritten": 1}
    assert "k: allowed race@source.cu:3, 6 times" in caplog.messages


def test_a_malformed_allowance_is_refused():
    with pytest.raises(ValueError, match=r"cannot allow 'race@source.cu'"):
        run(TWO_RACES, 0, device=open_device("model", allow=["race@source.cu"]))


def test_a_warning_points_at_the_launch_and_unwritten_shared_memory_is_nan():
    with pytest.warns(KernelWarning) as caught:
        out = run(TWO_RACES, 0, block=32)

    assert [(warning.message.kind, warning.filename) for warning in caught] == [("smem-unwritten", __file__)]
    for dtype in "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu":
        assert np.isnan(out[2:3].view(dtype)).all()


def test_strict_mode_makes_a_warning_a_fault():
    assert fault_of(TWO_RACES, 0, block=32, device=open_device("model", strict=True)).kind == "smem-unwritten"


def test_a_finding_quotes_the_caller_of_a_wrapper():
    wrapper = """__device__ void store(unsigned* to) {
      asm volatile("st.u32 [%0], 1;"
                   :: "l"(to));
    }"""

    message = fault_of(kernel("store(out + 4);", wrapper)).message

    assert "at source.cu:6 > source.cu:2 (st.u32)\n    | store(out + 4);\n" in message


def test_a_finding_in_long_inline_assembly_quotes_its_instruction():
    body = r"""asm volatile("{\n.reg .b32 one;\n"
      "mov.b32 one, 1;\n"
      "st.u32 [%0], one;\n}" :: "l"(out + 4));"""

    assert 'at source.cu:3 (st.u32)\n    | "st.u32 [%0], one;' in fault_of(kernel(body)).message


def test_a_finding_in_an_unrolled_loop_names_the_right_call():
    functions = """__device__ void store(unsigned* to) { asm volatile("st.u32 [%0], 1;" :: "l"(to)); }
    __device__ void put(unsigned* to) { store(to); }
    __device__ void body(unsigned* out, unsigned far) {
      for (unsigned i = 0; i < 3; ++i) {
        put(out + far * i / 2);
        put(out + i);
      }
    }"""

    message = fault_of(kernel("body(out, blockDim.x + 3);", functions), block=1).message

    assert "at source.cu:10 > source.cu:5 > source.cu:2 > source.cu:1 " in message


def test_a_finding_in_a_function_that_is_not_inlined_names_the_call():
    function = "__device__ __noinline__ void store(unsigned* to) { *to = 1; }"

    assert "at source.cu:3 > source.cu:1 (" in fault_of(kernel("store(out + 4);", function)).message


def test_paths_are_as_long_as_tells_files_apart(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "io.cuh").write_text(f"__device__ void {name}(unsigned* to) {{ atomicAdd_block(to, 1); }}")
    source = kernel("if (blockIdx.x) a(out); else b(out + 1), *out = 0;", '#include "a/io.cuh"\n#include "b/io.cuh"')

    message = fault_of(source, options=[f"-I{tmp_path}"], grid=2).message

    assert "source.cu:4 > a/io.cuh:1" in message


def test_a_use_of_a_released_buffer_says_so():
    device = open_device("model")
    stale = np.uint64(device.output(4, np.uint32).address)
    device.release()

    with pytest.raises(KernelFault, match="buffer that has been freed"):
        device.compile(kernel("*out = 1;")).kernel("k").launch(stale)


@pytest.mark.parametrize(
    ("instruction", "blamed"),
    [
        ("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0, %0, %0, %0}, {%0, %0}, {%0}, {%0, %0, %0, %0};", ".s8"),
        ("mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16 {%0,%0,%0,%0}, {%0,%0}, {%0,%0}, {%0,%0,%0,%0};", ".m8n8k4"),
    ],
    ids=["type", "shape"],
)
def test_an_unsupported_instruction_gets_one_line_that_blames_its_modifier(instruction, blamed, monkeypatch):
    monkeypatch.delitem(warp_mma._FACTOR_WIDTHS if blamed == ".s8" else warp_mma._SHAPES, blamed[1:])

    with pytest.raises(UnsupportedInstruction, match=r"^the model lacks .* in mma\.sync\S*, at source.cu:3$") as raised:
        run(kernel(f'asm volatile("{instruction}" : "+r"(out[threadIdx.x % 1]));'), block=32)

    lacking = str(raised.value).partition(" in ")[0]
    assert lacking.endswith(blamed)
    assert ".row" not in lacking


def test_printf_prints_each_lanes_arguments(capsys):
    call = r'printf("%u: %5.2f %s %lld %#x %c %-3d| %#o 100%%\n", threadIdx.x, 1.5f * threadIdx.x, "hi", '
    call += "-7ll << 32, 255, 65, -1, 8);"

    run(kernel(call), block=2)

    assert capsys.readouterr().out == (
        "0:  0.00 hi -30064771072 0xff A -1 | 010 100%\n1:  1.50 hi -30064771072 0xff A -1 | 010 100%\n"
    )


def test_a_failed_assert_keeps_its_message():
    fault = fault_of(kernel('assert(threadIdx.x < 40 && "too many threads");'))

    assert fault.kind == "trap"
    assert 'lane 8 fails the assertion `threadIdx.x < 40 && "too many threads"` of source.cu:3' in fault.message


def test_a_wide_shared_address_is_truncated():
    body = """__shared__ unsigned word;
    asm volatile("st.shared.u32 [%0], 7;" :: "l"(&word) : "memory");
    *out = word;"""

    assert run(kernel(body), block=1)[0] == 7


def test_a_table_of_functions_stops_only_a_kernel_that_calls_through_it():
    table = "__device__ __noinline__ int f(int a) { return a + 1; }\n__device__ int (*table[1])(int) = {f};"
    source = f'{table}\nextern "C" __global__ void k(int* out, int calls) {{ *out = calls ? table[0](1) : 7; }}'

    assert run(source, 0)[0] == 7
    with pytest.raises(UnsupportedInstruction, match="indirect"):
        run(source, 1)


def test_the_deadline_does_not_count_time_spent_waiting_for_a_core(monkeypatch):
    advance = Cluster.advance
    monkeypatch.setattr(Cluster, "advance", lambda cluster: time.sleep(0.3) or advance(cluster))

    assert run(kernel("__syncthreads(); *out = 7;"), device=open_device("model", timeout=0.25), block=64)[0] == 7


def test_sm_count_sets_the_number_of_sms():
    source = kernel("atomicMax(reinterpret_cast<int*>(out), smid());", '#include "common.cuh"')
    device = open_device("model", sm_count=148)

    assert run(source, device=device, block=1, grid=200)[0] == 147
    with pytest.raises(LaunchError, match="more blocks than the 1 SMs"):
        open_device("model", sm_count=1).compile(source).kernel("k").launch(np.uint64(0), grid=2, cluster=2)
    with pytest.raises(ValueError, match="sm_count=0"):
        open_device("model", sm_count=0)

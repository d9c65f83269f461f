"""Within `triton_on`, `kernel[grid](...)` runs on the device, with the host's own tensors."""

import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from blackwell_cts import KernelFault, LaunchError, UnusableEnvironment, open_device, triton_on
from blackwell_cts.paths import SUITE_ROOT
from unit.triton.kernels import (
    copy_block,
    copy_through_own_maps,
    gl,
    gluon_copy,
    needs_new_gluon,
    scale,
    store,
    tl,
    triton,
)

pytestmark = pytest.mark.filterwarnings("ignore::blackwell_cts.KernelWarning")


@pytest.fixture
def on_anywhere(anywhere):
    with triton_on(anywhere):
        yield anywhere


@pytest.fixture
def on_model(model):
    with triton_on(model):
        yield model


def counting(*shape, dtype=np.float32):
    return np.arange(np.prod(shape)).astype(dtype).reshape(shape)


# Memory


@pytest.mark.parametrize("start", [0, 1])  # Triton compiles for whether a pointer is aligned
def test_a_view_changes_in_place_and_nothing_beside_it(on_anywhere, start):
    x, whole = counting(100, 3), np.full(300, -1, np.float32)

    scale[1,](x[::-1, 1], whole[start:], 100, -3, 2.0)

    assert np.array_equal(whole, [-1] * start + list(2 * x[::-1, 1]) + [-1] * (200 - start))


def test_a_storage_that_is_not_aligned_keeps_its_views_aligned(on_anywhere):
    storage = np.frombuffer(memoryview(np.zeros(4 * 516, np.uint8))[4:], np.float32)
    x, y = counting(512), storage[3:]
    assert (storage.ctypes.data % 16, y.ctypes.data % 16) == (4, 0)

    scale[1,](x, y, 512, 1, 2.0, BLOCK=512)

    assert np.array_equal(y, 2 * x)


@triton.jit
def store_then_load(first, second):
    tl.store(first + 2, 7)
    tl.debug_barrier()
    tl.store(second + 1, tl.load(second) + 1)


def test_arguments_that_alias_share_memory(on_anywhere):
    memory = memoryview(bytearray(16))
    first, second = np.frombuffer(memory[:12], np.int32), np.frombuffer(memory[8:], np.int32)  # with no common owner

    store_then_load[1,](first, second, num_warps=1)

    assert np.frombuffer(memory, np.int32).tolist() == [0, 0, 7, 8]


def test_pytorchs_views_and_reinterpreted_tensors(on_anywhere):
    torch = pytest.importorskip("torch")
    x = torch.arange(300, dtype=torch.bfloat16).reshape(100, 3).requires_grad_()
    y = torch.zeros(101, dtype=torch.int16)

    scale[1,](x[:, 2], triton.reinterpret(y[1:], tl.bfloat16), 100, 3, 2.0)
    scale[1,](x[:0], torch.empty(0), 0, 3, 2.0)

    assert torch.equal(y.view(torch.bfloat16), torch.cat([x.new_zeros(1), 2 * x[:, 2]]))
    with pytest.raises(LaunchError, match="out must be a CPU tensor"):
        store[1,](torch.empty(1, device="meta"), 7)


def test_a_read_only_array_can_be_read_but_not_written(on_model):
    x, y = np.frombuffer(counting(100).tobytes(), np.float32), np.zeros(100, np.float32)

    scale[1,](x, y, 100, 1, 2.0)
    with pytest.raises(ValueError, match="wrote to y, which is read-only"):
        scale[1,](y, x, 100, 1, 2.0)

    assert np.array_equal(x, counting(100))
    assert np.array_equal(y, 2 * x)


def test_a_fault_quotes_the_line_and_leaves_the_tensors_as_they_were(on_model):
    x, y = counting(128), np.zeros(200, np.float32)

    with pytest.raises(KernelFault, match=r"illegal-address: .*kernels.py:\d+ .*\n +\| tl.store\(y \+ at"):
        scale[2,](x, y, 200, 1, 2.0)

    assert not y.any()


def test_launches_reuse_device_memory_until_it_is_released(on_model):
    out = np.zeros(1, np.int32)
    for value in 2, 3, 4:
        store[1,](out, value)
    assert len(on_model._memory.buffers) == 1

    on_model.release()
    store[1,](out, 5)
    assert out[0] == 5


def test_an_empty_grid_runs_nothing(on_model):
    store[0,](np.zeros(1, np.int32), 7)

    assert on_model.launches == 0


# Arguments


class Term(NamedTuple):
    pointer: object
    factors: tuple


@triton.heuristics({"EVEN": lambda named: named["out"].size % 2 == 0})
@triton.jit
def combine(out, term, constant, absent, half: tl.float16, short: tl.bfloat16, flag, EVEN: tl.constexpr):
    tl.static_assert(absent is None)
    product = tl.load(term.pointer) * term.factors[0] * term.factors[1] * term.factors[2]
    tl.store(out, product + constant + half.to(tl.float32) + short.to(tl.float32) + tl.where(flag, 100, 0) + EVEN)


def test_tuples_constants_scalars_and_heuristics(on_anywhere):
    out = np.zeros(2, np.float32)

    combine[1,](out, Term(np.float32([2]), (1, -3, np.float64(0.5))), tl.constexpr(1000), None, 0.25, 0.125, True)

    assert out[0] == 2 * -3 * 0.5 + 1000 + 0.25 + 0.125 + 100 + 1


# Descriptors


def test_descriptors_of_views(on_anywhere):
    from triton.tools.tensor_descriptor import TensorDescriptor

    x, y = counting(20, 64), np.zeros((16, 32), np.float32)
    source = TensorDescriptor.from_tensor(x[10:, 4:24], [16, 32], padding="nan")

    copy_block[1,](source, TensorDescriptor(y, [16, 32], [32, 1], [16, 32]))

    assert np.array_equal(y, np.pad(x[10:, 4:24], [(0, 6), (0, 12)], constant_values=np.nan), equal_nan=True)


def test_descriptors_made_in_the_kernel_get_their_scratch_memory(on_anywhere):
    for x in counting(2048), -counting(2048):
        y = np.zeros_like(x)

        copy_through_own_maps[2,](x, y)

        assert np.array_equal(y, x)


@needs_new_gluon
@pytest.mark.parametrize("cga_layout", [[], [[1, 0]]], ids=["one_cta", "pair"])
def test_a_gluon_block_wider_than_its_swizzle(on_anywhere, cga_layout):
    from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

    x, y = counting(32, 128, dtype=np.int16), np.zeros((32, 128), np.int16)
    layout = gl.NVMMASharedLayout(128, 16, cga_layout=cga_layout)

    gluon_copy[1,](
        *(TensorDescriptor.from_tensor(it, [32, 128], layout) for it in (x, y)), num_ctas=len(cga_layout) + 1
    )

    assert np.array_equal(y, x)


@needs_new_gluon
def test_a_gluon_im2col_descriptor(on_anywhere):
    from triton.experimental.gluon.nvidia.hopper import TensorDescriptor, TensorDescriptorIm2Col

    image, y, layout = counting(1, 4, 3, 32), np.ones((16, 32), np.float32), gl.NVMMASharedLayout(128, 32)
    corners = {"pixel_box_lower_corner": [0, -1], "pixel_box_upper_corner": [0, 0]}
    source = TensorDescriptorIm2Col.from_tensor(image, [16, 32], layout, **corners)

    gluon_copy[1,](source, TensorDescriptor.from_tensor(y, [16, 32], layout), True)

    assert np.array_equal(y.reshape(4, 4, 32), np.pad(image[0], [(0, 0), (1, 0), (0, 0)]))


# Autotuning


@triton.jit
def add_to(total, AMOUNT: tl.constexpr):
    tl.static_assert(AMOUNT > 0)
    tl.atomic_add(total + AMOUNT // 100, AMOUNT)


def tuned(*amounts, **options):
    return triton.autotune([triton.Config({"AMOUNT": amount}) for amount in amounts], key=[], **options)(add_to)


@pytest.mark.parametrize(("autotune", "amount", "launches"), [(0, 1, 1), (2, 2, 1), (4, 1, 1), ("all", 1, 3)])
def test_an_autotuned_kernel_runs_the_chosen_configuration_that_fits(model, autotune, amount, launches):
    kernel, array, buffer = tuned(0, 1, 2), np.int32([10]), model.array(np.int32([10]))

    with triton_on(model, autotune=autotune):
        kernel[1,](array)
        kernel[1,](buffer)

    assert array[0] == buffer.numpy()[0] == 10 + amount
    assert model.launches == 2 * launches
    assert kernel.best_config.kwargs == {"AMOUNT": amount}
    assert not kernel.cache  # so that a later run on a GPU tunes as usual


def test_pruned_configurations_do_not_run(on_model):
    total = np.int32([0])

    tuned(1, 2, prune_configs_by={"early_config_prune": lambda configs, *_, **__: configs[1:]})[1,](total)

    assert total[0] == 2


def test_a_fault_in_any_configuration_is_found_on_request(model):
    with triton_on(model, autotune="all"), pytest.raises(KernelFault, match=r"(?s)illegal-address.*AMOUNT: 100"):
        tuned(1, 100)[1,](np.int32([0]))


def test_the_error_is_raised_if_no_configuration_fits(on_model):
    with pytest.raises(triton.compiler.errors.CompileTimeAssertionFailure):
        tuned(0, -1)[1,](np.int32([0]))


# The driver


def test_each_device_gets_its_own_launches_and_target(model):
    out, other, hopper = np.zeros(1, np.int32), open_device("model"), open_device("model:sm_90a", sm_count=3)

    with triton_on(model):
        with triton_on(hopper):
            assert ".target sm_90a" in store[1,](out, 2).asm["ptx"]
            assert triton.runtime.driver.active.utils.get_device_properties(0)["multiprocessor_count"] == 3
        with triton_on(other):
            store[1,](out, 3)
        compiled = store[1,](out, 4)
        assert ".target sm_100a" in compiled.asm["ptx"]
        assert compiled.n_regs > 0
        compiled[1, 1, 1](out, 5)

    assert (out[0], hopper.launches, other.launches, model.launches) == (5, 1, 1, 2)


def test_triton_is_left_as_it_was(model):
    before = triton.runtime.driver._active, triton.runtime.Autotuner.run

    with pytest.raises(ZeroDivisionError), triton_on(model):
        _ = 1 / 0

    assert (triton.runtime.driver._active, triton.runtime.Autotuner.run) == before


def test_the_interpreter_cannot_pass_for_the_device(model, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")

    with pytest.raises(UnusableEnvironment, match="unset TRITON_INTERPRET"), triton_on(model):
        pass


def test_the_package_imports_neither_triton_nor_pytorch():
    code = "import sys, blackwell_cts.plugin; sys.exit(bool({'triton', 'torch'} & sys.modules.keys()))"

    assert (
        subprocess.run(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": str(SUITE_ROOT / "src")}
        ).returncode
        == 0
    )

"""`launch_triton` takes buffers, tensor maps and numpy's scalars."""

import numpy as np
import pytest

from blackwell_cts import KernelFault, LaunchError, launch_triton, open_device
from blackwell_cts.formats import bfloat16
from unit.triton.kernels import gl, gluon_copy, matmul, needs_new_gluon, scale, store, triton

pytestmark = pytest.mark.filterwarnings("ignore::blackwell_cts.KernelWarning")


def test_buffers_scalars_and_a_grid_function(anywhere):
    x, y = anywhere.array(np.arange(200, dtype=np.float32)), anywhere.output(200, np.float32)

    seconds = launch_triton(anywhere, scale, x, y, 200, 1, factor=0.5, grid=lambda it: triton.cdiv(200, it["BLOCK"]))

    assert np.array_equal(y.numpy(), np.arange(200) / 2)
    assert seconds > 0


@pytest.mark.parametrize("value", [np.float64(0.1), bfloat16.type(1.5), np.int8(-3), np.uint64(2**63 + 1)], ids=repr)
def test_a_numpy_scalar_keeps_its_type(model, value):
    out = model.output(1, value.dtype)

    launch_triton(model, store, out, value)

    assert out.numpy()[0] == value


@pytest.mark.parametrize(("name", "dtype"), [("model", bfloat16), ("model:sm_90a", "float8_e4m3fn"), ("gpu", bfloat16)])
def test_tensor_maps(request, name, dtype):
    device = request.getfixturevalue("gpu") if name == "gpu" else open_device(name)
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-2, 3, (rows, 256)).astype(dtype) for rows in (256, 128))
    buffers = device.array(a), device.array(b), device.output((256, 128), np.float32)

    launch_triton(device, matmul, *(device.tensor_map(it, (128, 128)) for it in buffers), 256, grid=2, num_stages=2)

    assert np.array_equal(buffers[2].numpy(), a.astype(np.float32) @ b.astype(np.float32).T)


@needs_new_gluon
def test_gluon_takes_a_tensor_map_or_its_own_descriptor_of_a_buffer(anywhere):
    from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

    x, y = anywhere.array(np.arange(1024, dtype=np.int32).reshape(32, 32)), anywhere.output((32, 32), np.int32)
    source = anywhere.tensor_map(x, (32, 32), swizzle="128B")

    launch_triton(
        anywhere, gluon_copy, source, TensorDescriptor.from_tensor(y, [32, 32], gl.NVMMASharedLayout(128, 32))
    )

    assert np.array_equal(y.numpy(), x.numpy())


def test_a_small_tile_updated_in_place_is_a_fault_only_in_strict_mode(model):
    x = model.array(np.arange(64, dtype=np.float32))

    launch_triton(model, scale, x, x, 64, 1, 0.5, 64)
    assert np.array_equal(x.numpy(), np.arange(64) / 2)

    model.strict = True
    with pytest.raises(KernelFault, match="drop what they load"):
        launch_triton(model, scale, x, x, 64, 1, 0.5, 64)


def test_the_timeout_is_the_launchs(model):
    x, y = model.array(np.zeros(100, np.float32)), model.output(100, np.float32)

    with pytest.raises(KernelFault, match="timeout"):
        launch_triton(model, scale, x, y, 100, 1, 0.5, grid=10**6, timeout=0.01)


def test_what_cannot_be_launched_is_refused_by_name(model):
    out = model.output(1, np.int32)

    with pytest.raises(LaunchError, match="no option, named warps"):
        launch_triton(model, store, out, 7, warps=4)
    with pytest.raises(LaunchError, match=r"store.* is not a @triton\.jit"):
        launch_triton(model, store.fn, out, 7)
    with pytest.raises(LaunchError, match="no type for complex64"):
        launch_triton(model, store, model.output(1, np.complex64), 7)
    with pytest.raises(LaunchError, match="another device's"):
        launch_triton(open_device("model"), store, out, 7)

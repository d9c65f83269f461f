"""What `Device` does for both of its backends, tried on the model."""

import numpy as np
import pytest

from blackwell_cts import LaunchError, TensorMapError, open_device
from blackwell_cts.device import POISON
from blackwell_cts.formats import bfloat16, e4m3

STORE = 'extern "C" __global__ void store(int* out, int value) { *out = value; }'


@pytest.fixture
def model():
    with open_device("model") as device:
        yield device


@pytest.mark.parametrize("name", ["", "gpu:-1", "gpu:one", "model:", "model:sm_80", "cpu"])
def test_an_unknown_device_gets_the_known_names(name):
    with pytest.raises(ValueError, match=r"use gpu, gpu:N, a UUID .*, model, or model:TARGET with one of sm_90a"):
        open_device(name)


def test_a_device_knows_its_target(model):
    assert (model.target, model.has("tcgen05"), model.has("wgmma")) == ("sm_100a", True, False)
    assert open_device("model:sm_120a").max_shared == 99 * 1024


@pytest.mark.parametrize("host", [np.arange(12).reshape(3, 4).T.astype(bfloat16), np.float32(3), np.zeros((0, 4))])
def test_an_array_comes_back_with_its_shape_and_type(model, host):
    np.testing.assert_array_equal(model.array(host).numpy(), host, strict=True)


def test_an_output_is_poisoned_until_it_is_written(model):
    buffer = model.output(3, np.uint16)
    buffer.write(np.uint16([0x0201]), offset=2)
    assert buffer.read(1, 4).tolist() == [POISON, 1, 2, POISON]


@pytest.mark.parametrize("offset", [-1, 5])
def test_a_copy_stays_within_its_buffer(model, offset):
    buffer = model.output(8, np.uint8)
    for copy in lambda: buffer.read(offset, 4), lambda: buffer.write(np.uint32([1]), offset):
        with pytest.raises(ValueError, match="not all within this buffer of 8"):
            copy()


@pytest.mark.parametrize(
    ("shape", "dtype", "unmapped_after"), [((-2, -2), np.uint8, False), (1, object, False), (100, np.uint8, True)]
)
def test_an_impossible_buffer_is_refused(model, shape, dtype, unmapped_after):
    with pytest.raises(ValueError, match=r"cannot allocate|multiple of 256"):
        model.empty(shape, dtype, unmapped_after=unmapped_after)


def test_a_released_or_foreign_buffer_reaches_no_kernel(model):
    store, released = model.compile(STORE).kernel("store"), model.output(1, np.int32)
    model.release()
    with pytest.raises(ValueError, match="released"):
        released.numpy()
    for buffer in released, open_device("model").output(1, np.int32):
        with pytest.raises(LaunchError, match="another device's, or has been released"):
            store.launch(buffer, np.int32(7))
    assert model.launches == 0


@pytest.mark.parametrize("options", [{"shared": -1}, {"shared": 227 * 1024 + 1}, {"repeat": 0}, {"timeout": -1}])
def test_a_bad_launch_option_is_named(model, options):
    with pytest.raises(LaunchError, match=f"{next(iter(options))}="):
        model.compile(STORE).kernel("store").launch(model.output(1, np.int32), np.int32(7), **options)


def test_an_unknown_kernel_gets_the_known_names(model):
    with pytest.raises(LaunchError, match=r"no kernel is named stor; the kernels are: store"):
        model.compile(STORE).kernel("stor")


def test_a_suite_module_is_shared_by_equal_macros(model):
    module = model.module("rate/ex2.cu", A=True, B=2)
    assert model.module("rate/ex2.cu", B=2, A=1) is module
    assert model.module("rate/ex2.cu", A=1, B=3) is not module


def test_a_map_of_a_buffer_turns_numpys_order_into_the_drivers(model):
    fields = model.tensor_map(model.empty((3, 8, 64), e4m3), (1, 4, 32), element_strides=(1, 2, 1)).fields
    assert fields.dtype == "UINT8"
    described = [list(axes) for axes in (fields.dims, fields.strides, fields.box, fields.element_strides)]
    assert described == [[64, 8, 3], [64, 512], [32, 4, 1], [1, 2, 1]]


def test_a_refused_map_names_the_field_and_still_counts_as_work(model):
    with pytest.raises(TensorMapError, match=r"(?s)model:sm_100a refused.*strides\[0\]=120"):
        model.tensor_map(model.empty((8, 60), np.float16), (8, 8))
    assert model.encodes == 1


def test_every_gpu_cannot_be_opened_as_one():
    with pytest.raises(ValueError, match="use gpu:N"):
        open_device("gpu")


@pytest.mark.parametrize("value", [5, True, 1.5, "5", [5]])
def test_a_variable_refuses_a_value_without_a_size(model, value):
    with pytest.raises(TypeError, match="set_variable: the value for step"):
        model.compile(STORE).set_variable("step", value)


@pytest.mark.parametrize("method", ["compile", "load_ptx"])
def test_options_in_one_string_are_refused(model, method):
    with pytest.raises(TypeError, match=r"options must be a list of strings, such as \['-O3'\]"):
        getattr(model, method)(STORE, "-O3")


@pytest.mark.parametrize("timeout", [0, -1, np.nan])
def test_a_device_refuses_a_deadline_that_cannot_be_met(timeout):
    with pytest.raises(ValueError, match=r"timeout=\S+ must be above 0"):
        open_device("model", timeout=timeout)

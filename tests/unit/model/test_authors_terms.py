"""Findings use the names of a kernel's arguments, and the terms of its language."""

import warnings

import numpy as np
import pytest

from blackwell_cts import KernelFault, KernelWarning, open_device
from blackwell_cts.model import ModelDevice

from .twins import BY_NAME, on_model

SOURCE = """template <typename T, int n> struct Pair { int size; T* at; };
template <int n> __global__ void k(const int* in /* unread, but named */, int* __restrict__ out,
                                   Pair<int, 2> pair, int index) {
  out[index] = threadIdx.x / 32;
  if (pair.at) pair.at[2] = threadIdx.x / 32;
}
template __global__ void k<1>(const int*, int*, Pair<int, 2>, int);"""


def message_of(pointers, index=1, describe=lambda kernel: kernel):
    """`pointers` makes `in`, `out` and `pair.at` from the addresses of two buffers."""
    device = open_device("model")
    first, out, at = map(np.uint64, pointers(*(device.output(16, np.int32).address for _ in range(2))))
    kernel = describe(device.compile(SOURCE).kernel("k"))
    with pytest.raises(KernelFault) as raised:
        kernel.launch(first, out, bytes(8) + at.tobytes(), np.int32(index), block=64)
    return raised.value.message


@pytest.mark.parametrize(
    ("pointers", "said"),
    [
        (lambda a, b: (a, b, 0), "writes byte 4 of `out`, but"),
        (lambda a, b: (a, a + 32, 0), "writes byte 4 of `out`, but"),
        (lambda a, b: (a, a, 0), "writes byte 4 of `in` (which is also `out`), but"),
        (lambda a, b: (a, a, b), "writes byte 8 of the pointer 8 bytes into `pair`, but"),
    ],
    ids=["buffer", "view", "alias", "member"],
)
def test_a_race_names_the_argument(pointers, said):
    assert said in message_of(pointers)


def test_an_access_outside_a_buffer_names_the_argument():
    assert "4 bytes at byte -4 of `out` are outside its buffer of 64 bytes" in message_of(lambda a, b: (a, b, 0), -1)


@pytest.mark.parametrize(("names", "said"), [(["x", "y_ptr"], "`y_ptr`"), (["x"], "argument 1")])
@pytest.mark.parametrize(("language", "barrier"), [("triton", "tl.debug_barrier()"), ("gluon", "gl.barrier()")])
def test_a_launcher_can_give_the_names_and_the_language(language, barrier, names, said):
    message = message_of(lambda a, b: (a, b, 0), describe=lambda kernel: kernel.written_in(language, names))

    assert f"byte 4 of {said}" in message
    assert barrier in message


def test_an_unknown_language_is_refused():
    with pytest.raises(ValueError, match="no language is named 'Triton'; the names are cuda, triton, gluon"):
        open_device("model").compile(SOURCE).kernel("k").written_in("Triton")


def launch_as(language, name, strict=False):
    module = on_model(BY_NAME[name].file, True)
    module.device.strict, module.device.allow, module.device.shuffle = strict, frozenset(), None
    data = module.device.array(np.zeros((64, 32), np.uint32))
    kernel = module.kernel(name).written_in(language)
    with warnings.catch_warnings(record=True, action="always", category=KernelWarning) as caught:
        kernel.launch(module.device.tensor_map(data, (8, 32)), data, block=128, shared=18 * 1024)
    return [str(warning.message) for warning in caught]


def test_warnings_from_tritons_lowering_are_one_line_once_in_a_run(monkeypatch):
    monkeypatch.setattr(ModelDevice, "_has_warned_of_lowering", False)

    (line,) = launch_as("triton", "no_fence_after_the_wait")

    assert line.startswith("tcgen05-fence: Triton's own lowering")
    assert "\n" not in line
    assert launch_as("triton", "no_fence_between_read_and_reload") == []
    assert launch_as("gluon", "no_fence_after_the_wait") == []
    assert len(launch_as("cuda", "no_fence_after_the_wait")) == 1
    with pytest.raises(KernelFault, match="tcgen05-fence"):
        launch_as("triton", "no_fence_after_the_wait", strict=True)


def test_a_warning_that_a_gluon_author_can_mend_is_given_in_full_every_time():
    for _ in range(2):
        (text,) = launch_as("gluon", "no_fence_between_read_and_reload")

        assert "Call fence_async_shared()" in text


@pytest.mark.filterwarnings("ignore::blackwell_cts.KernelWarning")
@pytest.mark.parametrize("name", ["lanes_store_different_values", "warps_store_different_values"])
def test_tritons_replicas_of_an_element_may_store_different_values_to_smem(name):
    launch_as("triton", name)

    with pytest.raises(KernelFault, match="enable_fp_fusion=False"):
        launch_as("triton", name, strict=True)


@pytest.mark.parametrize("name", ["read_another_warps_write", "overwrite_what_another_warp_reads"])
def test_any_other_race_in_smem_is_a_fault_in_triton_too(name):
    with pytest.raises(KernelFault, match="race"):
        launch_as("triton", name)

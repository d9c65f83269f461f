import contextlib
import tracemalloc

import numpy as np
import pytest

from blackwell_cts import LaunchError, TensorMapError, UnusableEnvironment
from blackwell_cts.gpu import device as gpu_device

from .helpers import KERNELS, assert_works, kernel


def test_a_kernel_sees_the_writes_before_it(either):
    values = either.array(np.zeros(32, np.uint32))
    values.write(np.uint32([7, 8]), offset=4)
    kernel(either, "add_step").launch(values)
    assert values.numpy()[:4].tolist() == [1, 8, 9, 1]


def test_a_write_takes_its_copy_at_once(either):
    host = np.arange(4, dtype=np.uint8)
    buffer = either.array(host)
    host[:] = 9
    assert buffer.numpy().tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("size", [0, 1, 999_999, 1_000_000, 3_000_001])
def test_copies_of_any_size_come_back_whole(either, monkeypatch, size):
    monkeypatch.setattr(gpu_device, "_MOST_COPIED_BYTES", 1_000_000)
    host = np.random.default_rng(size).integers(256, size=size, dtype=np.uint8)
    copy = either.array(host).numpy()
    assert np.array_equal(copy, host)
    assert copy.flags.writeable


def test_a_huge_buffer_costs_the_host_nothing(either):
    tracemalloc.start()
    big = either.empty(5 << 30, np.uint8)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    kernel(either, "store_at").launch(big, np.int64(big.nbytes - 1))
    assert big.read(big.nbytes - 1, 1) == 1
    assert peak < 1 << 20


def test_released_memory_is_given_back(either):
    for _ in range(80):  # 320 GiB in all
        either.empty(4 << 30, np.uint8)
        either.release()
    assert_works(either)


@pytest.mark.parametrize("size", [1 << 42, 1 << 70])
@pytest.mark.parametrize("unmapped_after", [False, True])
def test_too_large_a_buffer_is_the_environments_fault_and_loses_nothing(either, size, unmapped_after):
    kept = either.array(np.uint32([5]))
    with pytest.raises(UnusableEnvironment, match="out of memory"):
        either.empty(size, np.uint8, unmapped_after=unmapped_after)
    assert kept.numpy() == 5


@pytest.mark.parametrize("size", [4, 15 << 20, 40 << 20])
def test_128_kib_after_a_buffer_can_be_read(either, size):
    word = either.output(1, np.uint32)
    for buffer in [either.empty(size, np.uint8) for _ in range(3)]:
        kernel(either, "load_word").launch(buffer, np.int64(size + (128 << 10) - 4), word)
        assert buffer.address % 1024 == 0


def test_a_buffer_before_a_hole_works_to_its_last_byte(either):
    buffer, word = either.empty(768, np.uint8, unmapped_after=True), either.output(1, np.uint32)
    buffer.write(np.arange(192, dtype=np.uint32))
    kernel(either, "load_word").launch(buffer, np.int64(764), word)
    assert word.numpy() == 191


def test_repeat_runs_each_launch_and_gives_their_mean_time(either):
    values = either.array(np.zeros(32, np.uint32))
    kernel(either, "add_step").launch(values, repeat=50, timeout=np.inf)
    assert (values.numpy() == 50).all()
    assert kernel(either, "run_for").launch(np.uint64(2_000_000), repeat=3) > 0.0019


def test_each_module_has_its_own_variables(either):
    changed, values = either.compile(KERNELS), either.array(np.zeros(32, np.uint32))
    changed.set_variable("step", np.uint32(10))
    changed.kernel("add_step").launch(values)
    kernel(either, "add_step").launch(values)
    assert (values.numpy() == 11).all()


@pytest.mark.parametrize(("name", "message"), [("stop", "no variable named stop"), ("step", "4 bytes, too few for 8")])
def test_a_bad_variable_is_refused_and_loses_nothing(either, name, message):
    kept = either.array(np.uint32([5]))
    with pytest.raises(LaunchError, match=message):
        either.compile(KERNELS).set_variable(name, np.uint64(1))
    assert kept.numpy() == 5


def test_replacing_an_address_gives_the_map_of_the_other_buffer(either):
    first, second = (either.empty((16, 64), np.float32) for _ in range(2))
    original = either.tensor_map(first, (8, 32))
    replaced = either.replace_address(original, second.address)
    assert bytes(replaced)[:64] == bytes(either.tensor_map(second, (8, 32)))[:64] != bytes(original)[:64]
    with pytest.raises(TensorMapError, match="address"):
        either.replace_address(original, second.address + 4)


@pytest.mark.parametrize("rank", range(1, 8))
def test_the_driver_and_not_its_bindings_judges_the_rank(either, rank):
    tensor = either.empty((1,) * (rank - 1) + (32,), np.float32)
    with pytest.raises(TensorMapError, match="refused") if rank > 5 else contextlib.nullcontext():
        assert len(bytes(either.tensor_map(tensor, tensor.shape))) == 128


@pytest.mark.parametrize(("encoder", "corner"), [("encode_im2col", [-1]), ("encode_im2col_wide", -1)])
def test_the_im2col_encoders_accept_and_refuse(either, encoder, corner):
    image, encode = either.empty((2, 8, 64), np.float16), getattr(either, encoder)
    fields = {
        "dtype": "FLOAT16",
        "dims": [64, 8, 2],
        "strides": [128, 1024],
        "element_strides": [1, 1, 1],
        "swizzle": "128B",
    }
    fields |= {"lower_corner": corner, "upper_corner": corner, "channels": 64}
    assert bytes(encode(address=image.address, pixels=8, **fields)) != bytes(
        encode(address=image.address, pixels=4, **fields)
    )
    with pytest.raises(TensorMapError, match="address"):
        encode(address=image.address + 2, pixels=8, **fields)


def test_a_closed_device_starts_again_without_its_buffers(either):
    add_step, old = kernel(either, "add_step"), either.array(np.zeros(32, np.uint32))
    assert_works(either, add_step)
    either.close()
    with pytest.raises(ValueError, match="released"):
        old.numpy()
    assert_works(either, add_step)


def test_blocks_form_clusters(gpu):
    ranks = gpu.output(8, np.uint32)
    kernel(gpu, "report_cluster_rank").launch(ranks, grid=8, cluster=4)
    assert ranks.numpy().tolist() == [0, 1, 2, 3] * 2


def test_a_block_can_have_all_the_shared_memory_and_no_more(gpu):
    value, launch = gpu.array(np.uint32([41])), kernel(gpu, "pass_through_shared").launch
    dynamic = gpu.max_shared - 2048
    with pytest.raises(LaunchError, match="static and dynamic shared memory"):
        launch(value, np.uint32(0), block=1, shared=dynamic + 16)
    launch(value, np.uint32(dynamic - 4), block=1, shared=dynamic)
    assert value.numpy() == 42

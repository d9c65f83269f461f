import numpy as np
import pytest

from blackwell_cts import KernelFault, LaunchError

from .helpers import KERNELS, assert_works, kernel


def fault_of(kernel, *arguments, **options):
    with pytest.raises(KernelFault) as caught:
        kernel.launch(*arguments, block=1, **options)
    return caught.value


@pytest.mark.fault
def test_a_fault_takes_the_buffers_but_spares_the_next_launch(either):
    add_step, old = kernel(either, "add_step"), either.output(32, np.uint32)
    assert_works(either, add_step)

    fault = fault_of(kernel(either, "trap"))

    assert fault.kind == "trap"
    assert "CUDA_ERROR_LAUNCH_FAILED" in fault.message
    with pytest.raises(ValueError, match="fault"):
        old.numpy()
    with pytest.raises(LaunchError, match="released"):
        add_step.launch(old)
    assert_works(either, add_step)


@pytest.mark.fault
def test_twenty_faults_in_a_row_leave_the_device_working(either):
    trap = kernel(either, "trap")
    assert [fault_of(trap).kind for _ in range(20)] == ["trap"] * 20
    assert_works(either)


@pytest.mark.fault
@pytest.mark.parametrize(("offset", "kind"), [(256, "illegal-address"), (2, "misaligned-address")])
def test_a_bad_load_is_named(either, offset, kind):
    buffer = either.empty(256, np.uint8, unmapped_after=True)
    fault = fault_of(kernel(either, "load_word"), buffer, np.int64(offset), either.output(1, np.uint32))
    assert fault.kind == kind
    assert f"CUDA_ERROR_{kind.upper().replace('-', '_')}" in fault.message


@pytest.mark.parametrize("offset", [-4096, -1, 1001, 1001 + 4095])
def test_a_write_beside_a_buffer_fails_the_launch_that_made_it(either, offset):
    buffers = [either.empty(1001, np.uint8) for _ in range(100)]  # more guards than one check takes
    store_at = kernel(either, "store_at")
    store_at.launch(buffers[70], np.int64(0))
    store_at.launch(buffers[70], np.int64(1000))

    fault = fault_of(store_at, buffers[70], np.int64(offset))

    assert fault.kind == "illegal-address"
    assert f"offset {offset} of the buffer of 1001 bytes at {buffers[70].address:#x}" in fault.message


@pytest.mark.fault
def test_a_wait_that_gives_up_says_where_it_was(either):
    (line,) = (number for number, text in enumerate(KERNELS.read_text().splitlines(), 1) if "nobody arrives" in text)

    fault = fault_of(kernel(either, "wait_in_vain"), grid=4)

    assert fault.kind == "deadlock"
    assert f"line {line}: thread 0 of block (2, 0, 0)" in fault.message
    assert "mbarrier at shared address 0x400" in fault.message


@pytest.mark.fault
def test_a_launch_that_misses_its_deadline_is_ended(either):
    fault = fault_of(kernel(either, "run_for"), np.uint64(3e9), timeout=0.3)
    assert (fault.kind, fault.message) == ("timeout", "run_for did not end within 0.3 s")
    assert_works(either)

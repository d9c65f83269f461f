"""The frame as users' own kernels use it."""

import numpy as np
import pytest

from blackwell_cts import KernelFault, LaunchError, open_device
from blackwell_cts.device import Kernel
from blackwell_cts.errors import Incomplete
from blackwell_cts.every_sm import OddSms, SmsDisagree, for_one_launch, launch_on_every_sm, per_sm
from blackwell_cts.every_sm import log as sm_log
from blackwell_cts.model import ModelDevice

SOURCE = """
#include "every_sm.cuh"
#include "mbarrier.cuh"

// Adds 1 to each element, and `flip` too on the SMs whose bit is set in `odd_sms`.
KERNEL add(EverySm every_sm, const u32* odd_sms, u32 flip, PerSm<u32> out) {
  every_sm.enter();
  const bool is_odd = smid() < 32 && (*odd_sms >> smid() & 1);
  out[blockIdx.x * blockDim.x + threadIdx.x] += 1 + (is_odd ? flip : 0);
}

KERNEL overrun(EverySm every_sm, PerSm<u32> out) {
  every_sm.enter();
  out[threadIdx.x + (smid() == 3)] = 1;
}

KERNEL stall(EverySm every_sm, u32 stuck_sms) {
  every_sm.enter();
  __shared__ u64 barrier;
  if (threadIdx.x == 0 && smid() < stuck_sms) {
    mbarrier_init(shared_address(&barrier), 1);
    mbarrier_wait(shared_address(&barrier), 0);
  }
}

KERNEL unframed(u32* out) { *out = 1; }
"""


@pytest.fixture
def model():
    with open_device("model", every_sm=True) as device:
        yield device


class Addition:
    def __init__(self, device, odd_sms=(), blocks=1):
        self.kernel = device.compile(SOURCE).kernel("add")
        self.odd_sms = device.array(np.zeros(1, np.uint32))
        self.out = device.array(np.arange(32 * blocks, dtype=np.uint32) << 16)
        self.blocks = blocks
        self.break_sms(odd_sms)

    def break_sms(self, sms):
        self.odd_sms.write(np.array([sum(1 << sm for sm in sms)], np.uint32))

    def launch(self, options=None, **shape):
        out = per_sm(self.out, **options or {})
        launch_on_every_sm(self.kernel, self.odd_sms, np.uint32(256), out, **{"grid": self.blocks} | shape)
        return self.out.numpy() & 0xFFFF

    def disagreement(self, options=None, **shape):
        with pytest.raises(SmsDisagree) as caught:
            self.launch(options, **shape)
        return caught.value


def test_each_copy_starts_from_the_buffer_and_one_result_comes_back(model):
    addition = Addition(model)

    assert set(addition.launch()) == {1}
    assert set(addition.launch()) == {2}


@pytest.mark.parametrize("odd", [[0], [7], [1, 4, 5]])
def test_the_minority_is_named(model, odd):
    disagreement = Addition(model, odd).disagreement()

    assert disagreement.sms == odd
    assert "The same SM again" in str(disagreement)
    assert [len(result.sms) for result in disagreement.results] == [8 - len(odd), len(odd)]


def test_a_tie_clears_no_sm(model):
    assert Addition(model, range(4)).disagreement().sms == list(range(8))


def test_the_reference_outvotes_the_majority(model):
    disagreement = Addition(model, range(6)).disagreement()

    def check(outputs):
        assert outputs[0].view(np.uint32)[0] == 1

    disagreement.judge(check)
    assert disagreement.sms == list(range(6))


@pytest.mark.parametrize(("later", "told"), [([], "It did not come back"), ([6], "It moves, to SM 6")])
def test_a_difference_that_does_not_stay_still_fails(model, monkeypatch, later, told):
    addition = Addition(model, [2])
    run = Kernel.run

    def run_then_move(*arguments):
        seconds = run(*arguments)
        addition.break_sms(later)
        return seconds

    monkeypatch.setattr(Kernel, "run", run_then_move)
    disagreement = addition.disagreement()
    assert disagreement.sms == [2]
    assert told in str(disagreement)


def test_only_the_bits_in_where_are_compared(model):
    assert set(Addition(model, [2]).launch({"where": 0xFF})) == {1}
    assert Addition(model, [2]).disagreement({"where": 0x100}).sms == [2]
    assert Addition(model, [2]).disagreement({"where": np.arange(32) == 31}).sms == [2]


def test_made_by_tells_the_blocks_of_a_copy_apart_unless_they_are_a_cluster(model):
    made_by = {"made_by": lambda: np.arange(64) // 32}

    assert Addition(model, [5], blocks=2).disagreement().sms == [4, 5]
    assert Addition(model, [5], blocks=2).disagreement(made_by).sms == [5]
    assert Addition(model, [5], blocks=2).disagreement(made_by, cluster=2).sms == [4, 5]


def test_a_write_past_one_copy_is_a_fault_of_its_sm(model):
    out = model.output(32, np.uint32)

    with pytest.raises(KernelFault, match="wrote outside its buffers, on SM 3") as caught:
        launch_on_every_sm(model.compile(SOURCE).kernel("overrun"), per_sm(out))
    assert list(caught.value.sms) == [3]


def test_an_sm_that_is_never_reached_is_not_a_pass(model, monkeypatch):
    monkeypatch.setattr(model, "_sms", model._sms[:7])

    with pytest.raises(Incomplete, match="reached only 7 of the 8 SMs"):
        Addition(model).launch()


def test_without_every_sm_there_is_one_copy(model):
    model.every_sm = False

    assert set(Addition(model, [3]).launch()) == {1}


def test_a_framed_kernel_can_be_launched_like_any_other(model):
    addition = Addition(model)

    addition.kernel.launch(*for_one_launch(addition.kernel, [addition.odd_sms, np.uint32(0), per_sm(addition.out)]))

    assert set(addition.out.numpy() & 0xFFFF) == {1}


@pytest.mark.parametrize(
    ("shape", "message"),
    [({"grid": (1, 1, 2)}, "uses the z axis"), ({"copies": 0}, "whole number"), ({"copies": 10**6}, "allowed")],
)
def test_a_launch_that_cannot_be_copied_is_refused(model, shape, message):
    with pytest.raises(LaunchError, match=message):
        Addition(model).launch(**shape)


def test_wrong_arguments_are_named(model):
    out = model.output(32, np.uint32)

    with pytest.raises(LaunchError, match="must take an EverySm"):
        launch_on_every_sm(model.compile(SOURCE).kernel("unframed"), per_sm(out))
    with pytest.raises(TypeError, match="not ndarray"):
        per_sm(np.zeros(4))
    with pytest.raises(ValueError, match="outside its buffer"):
        per_sm(out, offset=129)


@pytest.mark.parametrize(("stuck_sms", "expected"), [(16, (True, True)), (32, (False, True)), (48, (False, False))])
def test_stalled_clusters_of_16_are_told_from_a_kernel_that_always_stalls(stuck_sms, expected):
    with ModelDevice("sm_100a", 48) as device, sm_log.recording(sm_log.SmLog()) as log:
        device.every_sm = True
        with pytest.raises(KernelFault, match="deadlock"):
            launch_on_every_sm(device.compile(SOURCE).kernel("stall"), np.uint32(stuck_sms), grid=16, cluster=16)
    assert (log.fault_is_local, log.fault_is_partial) == expected


def test_one_wrong_result_that_names_an_sm_and_its_whole_copy_is_one_strike():
    assert OddSms("", {frozenset([0]), frozenset([0, 1])}).odd_sm_groups == [frozenset([0])]


@pytest.mark.parametrize(("odd_sms", "groups"), [([5], [frozenset([5])] * 4), (range(4), [])])
def test_where_every_result_is_wrong_only_a_majority_singles_out_an_sm(model, odd_sms, groups):
    def reject(outputs):
        raise AssertionError("wrong")

    disagreement = Addition(model, odd_sms).disagreement()
    disagreement.judge(reject)
    assert disagreement.odd_sm_groups == groups

"""How the two families judge a probe. Here the host plays the kernel, so any SM can fail or stay away."""

from types import SimpleNamespace

import numpy as np
import pytest

from blackwell_cts import open_device
from blackwell_cts.compare import Mismatch
from blackwell_cts.errors import Incomplete
from conformance.soak.rounds import assert_steady
from conformance.sweep.judge import assert_right_on_every_sm
from conformance.sweep.probes import Probe, pattern

SMS = [0, 1, 2, 3, 16, 17, 18, 40]  # not contiguous
HALF = SMS[:4] * 2


@pytest.fixture
def device():
    with open_device("model:sm_90a", strict=True) as device:
        yield device


def scripted(device, placements, flips=None, silent=(), inverted=False):
    """Launch n puts its blocks on `placements[n]`, or the last, and flips bit 9 at `flips[n]`, or writes nothing."""
    expected = pattern((2, 32), inverted)
    results, census = device.output((len(SMS), 2, 32), np.uint32), device.output(1024, np.uint32)
    launches = iter(range(100))

    def launch():
        number = next(launches)
        census.write(np.uint32(placements[min(number, len(placements) - 1)]), offset=4)
        copies = np.tile(expected, (len(SMS), 1, 1))
        if at := (flips or {}).get(number):
            copies[at] ^= 1 << 9
        if number not in silent:
            results.write(copies)
        return 0.0

    return Probe("probe", launch, results, expected, ("row", "lane"), census)


class Maps(list):
    def __call__(self, probe, reached, failed):
        self.append((reached, failed))


def soak(seconds=0):
    lines = []
    return SimpleNamespace(seconds=seconds, progress=lines.append, lines=lines)


def test_a_sweep_launches_again_until_it_has_reached_every_sm(device):
    assert_right_on_every_sm(scripted(device, [HALF, SMS[4:] * 2]), maps := Maps())
    assert maps == [(SMS, [])]


def test_a_sweep_that_misses_an_sm_is_incomplete(device):
    with pytest.raises(Incomplete, match="reached only 4 of the 8 SMs of model:sm_90a"):
        assert_right_on_every_sm(scripted(device, [HALF]), maps := Maps())
    assert maps == [(SMS[:4], [])]


def test_a_mismatch_names_the_device_sm_lane_and_bit_even_if_the_sweep_is_incomplete(device):
    with pytest.raises(Mismatch) as caught:
        assert_right_on_every_sm(scripted(device, [SMS[4:] * 2], flips={0: (3, 1, 20)}), maps := Maps())
    assert "wrong on model:sm_90a (CPU model), on SM 40, and right on the other 3" in str(caught.value)
    assert "row 1, lane 20: bit 9 of" in str(caught.value)
    assert np.argwhere(caught.value.wrong).tolist() == [[1, 20]]
    assert maps == [(SMS[4:], [40])]


def test_a_second_launch_is_not_credited_with_the_results_of_the_first(device):
    with pytest.raises(Mismatch, match="on SM 16, 17, 18, 40,"):
        assert_right_on_every_sm(scripted(device, [HALF, SMS[4:] * 2], silent=[1]), Maps())


def test_a_soak_alternates_its_inputs_and_shows_progress(device):
    clock = soak()
    assert_steady(clock, maps := Maps(), *(scripted(device, [SMS], inverted=inverted) for inverted in (False, True)))
    assert "4 launches, none wrong" in clock.lines[-1]
    assert maps == [(SMS, [])]


def test_a_soak_goes_on_until_one_bit_flips_once(device):
    probes = scripted(device, [SMS]), scripted(device, [SMS], flips={2: (5, 0, 31)}, inverted=True)
    with pytest.raises(Mismatch, match=r"(?s)on SM 17, and right.*in launch 6.*row 0, lane 31: bit 9 of"):
        assert_steady(soak(600), maps := Maps(), *probes)
    assert maps == [(SMS, [17])]


def test_a_soak_sees_a_launch_that_writes_nothing(device):
    with pytest.raises(Mismatch, match=r"(?s)on every SM.*in launch 2"):
        assert_steady(soak(), Maps(), scripted(device, [SMS], silent=[1]))


def test_a_soak_that_misses_an_sm_is_incomplete(device):
    with pytest.raises(Incomplete):
        assert_steady(soak(), Maps(), scripted(device, [HALF]))

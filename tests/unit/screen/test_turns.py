"""How the screen spends its time, on programs that are made up."""

from types import SimpleNamespace

import numpy as np
import pytest

from blackwell_cts import KernelFault
from blackwell_cts.every_sm import OddSms, SmsDisagree
from conformance.screen import turns
from conformance.screen.program import Program
from conformance.screen.units import Unit

DEVICE = SimpleNamespace(keeps_time=True)


def wrong_on_sm_2():
    disagreement = SmsDisagree.__new__(SmsDisagree)
    disagreement.results = [SimpleNamespace(sms=np.array(sms)[:, None]) for sms in ([0, 1, 3], [2])]
    return disagreement


@pytest.fixture
def units(monkeypatch, screen):
    """units(name=milliseconds, ...) gives each unit three programs. `units.errors` is what a launch is to raise."""

    def make(**milliseconds):
        def program(name, seconds):
            def launch(seed, length):
                make.launches.append((name, seed))
                make.now += seconds * length
                if error := make.errors.get((name, seed)):
                    raise error
                return seconds * length

            return Program(name, launch, [(name, 1000)])

        made = {
            unit: Unit(lambda _, unit=unit, ms=ms: [program(unit + n, ms / 1000) for n in "123"], 1, 1 + index)
            for index, (unit, ms) in enumerate(milliseconds.items())
        }
        monkeypatch.setattr(turns, "units_of", lambda _: made)
        make.launches.clear()

    make.launches, make.errors, make.now, screen.passes = [], {}, 0.0, None
    monkeypatch.setattr(turns, "time", SimpleNamespace(monotonic=lambda: make.now))
    return make


@pytest.mark.parametrize(
    ("milliseconds", "is_brief", "passes"),
    [(30, False, 17), (100, False, 7), (900, False, 3), (30, True, 5), (900, True, 1)],
)
def test_a_unit_has_its_share_of_the_time_and_only_so_much_more_if_it_is_slow(
    units, screen, milliseconds, is_brief, passes
):
    units(a=milliseconds, b=1)
    screen.is_brief = is_brief

    turns.screen_unit(DEVICE, screen, "a")

    assert sorted(units.launches) == [(f"a{n}", 7 + number) for n in "123" for number in range(passes)]
    assert screen.checked == {"a": 3 * passes * 1000 * screen.sm_count}


def test_the_order_follows_the_seed(units, screen):
    def order(seed):
        units(a=100)
        screen.seed = seed
        turns.screen_unit(DEVICE, screen, "a")
        return [name for name, _ in units.launches]

    assert order(2**32 - 1) == order(2**32 - 1) != order(1)


def test_after_a_difference_it_repeats_that_launch_and_goes_on(units, screen):
    units(a=100)
    units.errors = {("a2", 9): wrong_on_sm_2()}

    with pytest.raises(OddSms, match="First in a2 with seed 9, and wrong again"):
        turns.screen_unit(DEVICE, screen, "a")

    assert [seed for name, seed in units.launches if name == "a2"] == [7, 8, 9, 9, *range(10, 17)]


def test_a_later_fault_does_not_hide_an_sm(units, screen):
    units(a=100)
    units.errors = {("a2", 8): wrong_on_sm_2(), ("a1", 9): KernelFault("trap", "later")}

    with pytest.raises(OddSms) as caught:
        turns.screen_unit(DEVICE, screen, "a")

    assert caught.value.sms == screen.wrong_results[0].sms == [2]
    assert "later" in str(caught.value)


def test_a_soak_tells_of_a_wrong_result_long_before_it_ends(units, screen):
    units(a=5)
    units.errors["a1", 7] = wrong_on_sm_2()
    told = []
    screen.record = lambda checked, wrong_results, failure=None: told.append((units.now, failure))

    with pytest.raises(OddSms):
        turns.soak_every_unit(DEVICE, screen, SimpleNamespace(seconds=30, progress=id))

    when, failure = told[0]
    assert (when < 6, failure.sms) == (True, [2])


def test_a_soak_interleaves_the_units_by_their_shares(units, screen):
    units(a=5, b=20)
    rates = {}

    turns.soak_every_unit(DEVICE, screen, SimpleNamespace(seconds=30, progress=id, record_rate=rates.__setitem__))

    order = "".join(name[0] for name, _ in units.launches)
    assert units.now == pytest.approx(30, abs=0.1)
    assert order.count("b") * 20 == pytest.approx(2 * order.count("a") * 5, rel=0.02)
    assert "aaaa" not in order
    assert "bb" not in order
    assert rates["soak of a, M results/s"] == pytest.approx(4 * rates["soak of b, M results/s"])

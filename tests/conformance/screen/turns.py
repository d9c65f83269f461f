"""Programs take turns on the GPU. A program's first launch has the run's seed, and each later one the next number."""

import contextlib
import itertools
import random
import time

import numpy as np

from blackwell_cts import KernelFault
from blackwell_cts.every_sm import SmsDisagree
from blackwell_cts.sm_ids import named

from .tally import Tally
from .units import units_of

_SECONDS, _BRIEF_SECONDS = 3.0, 0.75  # of the GPU, for all the units; each rounds its share up to whole passes
_FULL_PASSES = 7  # which give most instructions 3.5 * 2**20 results in every lane
_MOST_OVERTIME = 4  # times a unit's share, to make those passes on a GPU that is slow at it
_SOAK_LENGTH = 4  # a turn is then about 40 ms, and the host takes one between turns
_PROGRESS_SECONDS = 5


class UnitTurns:
    """One unit's programs, in passes whose order follows the seed."""

    def __init__(self, unit, programs, seed, tally, length=1):
        self.seconds = 0.0  # for which the GPU has been busy with them
        self._unit, self._programs, self._tally, self._length = unit, programs, tally, length
        self._turns = self._in_order(seed)
        self._taken = 0
        self._ends_of_passes = [0.0]

    def _in_order(self, seed):
        rng = random.Random(f"{seed} {self._unit}")
        for number in itertools.count():
            for program in rng.sample(self._programs, len(self._programs)):
                yield program, (seed + number) % 2**32

    @property
    def passes(self):
        return len(self._ends_of_passes) - 1

    @property
    def rate(self):
        """One SM's results in a second, in the median pass."""
        results = sum(count for program in self._programs for _, count in program.results)
        return results * self._length / np.median(np.diff(self._ends_of_passes))

    def take_pass(self):
        for _ in self._programs:
            self.take_turn()

    def take_turn(self):
        """A launch that shows an SM for the first time is repeated, which tells whether the operands decide."""
        program, seed = next(self._turns)
        if new := self._tally.not_yet_repeated(self._unit, self._launch(program, seed)):
            self._tally.note_repeat(self._unit, new, self._launch(program, seed))
        self._taken += 1
        if self._taken % len(self._programs) == 0:
            self._ends_of_passes.append(self.seconds)

    def _launch(self, program, seed):
        started, wrong = time.monotonic(), set()
        try:
            self.seconds += program.launch(seed, self._length)
        except SmsDisagree as disagreement:
            wrong = self._tally.note(self._unit, program, seed, disagreement)
            self.seconds += time.monotonic() - started
        self._tally.count(self._unit, program, self._length)
        return wrong


@contextlib.contextmanager
def _tallied(screen):
    """Records the tally however the case ends, and fails it if SMs have disagreed. A later fault does not hide that."""
    tally = Tally(screen.sm_count)
    try:
        yield tally
    except KernelFault as fault:
        if fault.kind == "ecc" or not (failure := tally.failure()):
            raise
        failure.args = (f"{failure}\n  Then a kernel faulted: {fault}",)
        raise failure from fault
    finally:
        screen.record(tally.checked, tally.wrong_results)
    if failure := tally.failure():
        raise failure


def screen_unit(device, screen, name):
    """For the unit's share of the screen's time, in whole passes."""
    __tracebackhide__ = True
    units = units_of(device)
    share = units[name].share / sum(unit.share for unit in units.values())
    with _tallied(screen) as tally:
        turns = UnitTurns(name, units[name].programs(device), screen.seed, tally)
        with screen.one_at_a_time():
            while not _has_had_its_time(turns, share, screen):
                turns.take_pass()


def _has_had_its_time(turns, share, screen):
    if screen.passes:
        return turns.passes >= screen.passes
    if screen.is_brief:
        return turns.seconds >= share * _BRIEF_SECONDS
    return turns.seconds >= share * _SECONDS * (1 if turns.passes >= _FULL_PASSES else _MOST_OVERTIME)


def soak_every_unit(device, screen, soak):
    """Each turn goes to the unit that is furthest behind its share, so none waits long enough for the GPU to cool."""
    __tracebackhide__ = True
    units, length = units_of(device), _SOAK_LENGTH if device.keeps_time else 1
    with _tallied(screen) as tally:
        turns = {
            name: UnitTurns(name, unit.programs(device), screen.seed, tally, length) for name, unit in units.items()
        }
        started = shown = time.monotonic()
        while waiting := [
            name for name in turns if time.monotonic() - started < soak.seconds or not turns[name].passes
        ]:
            turns[min(waiting, key=lambda name: turns[name].seconds / units[name].soak_share)].take_turn()
            if (now := time.monotonic()) - shown >= _PROGRESS_SECONDS:
                shown = now
                screen.record(tally.checked, tally.wrong_results, tally.failure())
                soak.progress(_progress(now - started, soak, turns, tally))
        soak.progress(_progress(time.monotonic() - started, soak, turns, tally))
    for name, each in turns.items() if device.keeps_time else ():
        soak.record_rate(f"soak of {name}, M results/s", each.rate * screen.sm_count / 1e6)


def _progress(elapsed, soak, turns, tally):
    busy, wrong = sum(each.seconds for each in turns.values()), {sm for it in tally.wrong_results for sm in it.sms}
    found = f"{sum(tally.checked.values()):.1e} results, " + (f"wrong on {named(wrong)}" if wrong else "none wrong")
    return f"screen: {elapsed:,.1f} of {soak.seconds:,.1f} s, {found}, {busy / elapsed:.0%} busy"

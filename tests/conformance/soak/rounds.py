"""Probes launched in turn until the time is up, each checked on the device so that the GPU stays busy."""

import itertools
import time

import numpy as np

from blackwell_cts.compare import assert_same_bits
from blackwell_cts.device import POISON
from blackwell_cts.formats import bits, uint8

from ..sweep.judge import blame, listed, mismatch, require_every_sm

_PROGRESS_SECONDS = 5
POISON_WORD = np.uint32(POISON * 0x01010101)


class Checker:
    """Compares every copy of a probe's result with what is expected, and poisons it for the next launch."""

    def __init__(self, probe):
        device = probe.results.device
        self.probe = probe
        self.flipped = device.array(np.zeros_like(bits(probe.expected)))
        self.is_wrong = device.array(np.zeros(probe.results.nbytes // probe.expected.nbytes, uint8))
        vectors = np.uint32(probe.expected.nbytes // 16)
        self._kernel = device.module("soak/compare.cu").kernel("compare")
        self._arguments = probe.results, device.array(probe.expected), vectors, POISON_WORD, self.flipped, self.is_wrong

    def wrong_copies(self):
        self._kernel.launch(*self._arguments, grid=self.is_wrong.shape[0], block=256)
        return np.flatnonzero(self.is_wrong.numpy())


def assert_steady(soak, sm_map, *probes):
    """Every launch of each probe gives its expected bits in every copy. Each is launched at least twice."""
    __tracebackhide__ = True
    checkers, reached = [Checker(probe) for probe in probes], set()
    started = shown = time.monotonic()
    busy = 0
    for launch, checker in enumerate(itertools.cycle(checkers), 1):
        probe = checker.probe
        busy += probe.launch()
        if probe.census:
            sms = probe.sms()
            reached |= set(sms.tolist())
        if (wrong := checker.wrong_copies()).size:
            if probe.census:
                failed = sorted(set(sms[wrong].tolist()))
                sm_map(probe.name, sorted(reached), failed)
                culprits = blame(failed, reached)
            else:
                culprits = f"in {wrong.size} of {checker.is_wrong.shape[0]} copies ({listed(wrong)})"
            raise mismatch(probe, culprits, f"in launch {launch:,}", checker.flipped.numpy())

        now = time.monotonic()
        elapsed = now - started
        is_over = elapsed >= soak.seconds and launch >= 2 * len(probes)
        if is_over or now - shown >= _PROGRESS_SECONDS:
            shown = now
            counts = f"{launch:,} launches, none wrong, {busy / elapsed:.0%} busy"
            soak.progress(f"{probe.name}: {elapsed:,.1f} of {soak.seconds:,.1f} s, {counts}")
        if is_over:
            break

    for checker in checkers:
        assert_same_bits(checker.flipped.numpy(), np.zeros_like(bits(checker.probe.expected)), "the bits that flipped")
    if probe.census:
        sm_map(probe.name, sorted(reached), [])
        require_every_sm(probe, reached)

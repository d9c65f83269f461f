"""Workloads launched in turn until the time is up."""

import itertools
import time
from collections import defaultdict

import numpy as np

from blackwell_cts.arrays import bits
from blackwell_cts.compare import assert_same_bits, repeating
from blackwell_cts.every_sm import SmsDisagree

_PROGRESS_SECONDS = 5


class Repeated:
    """A workload whose first result is held to the reference, and every later one to the first."""

    def __init__(self, workload):
        self.workload = workload
        self._start = workload.result.numpy()
        self._first = None

    def launch(self):
        """Returns the seconds for which the device was busy."""
        __tracebackhide__ = True
        with repeating(self._first is not None):
            return self._launch_and_check()

    def _launch_and_check(self):
        __tracebackhide__ = True
        workload = self.workload
        workload.result.write(self._start)  # or a launch that wrote nothing would pass
        try:
            seconds = workload.launch()
        except SmsDisagree as disagreement:
            disagreement.judge(
                lambda outputs: self._check(outputs[0].view(self._start.dtype).reshape(self._start.shape))
            )
            raise
        result = workload.result.numpy()
        self._check(result)
        self._first = result
        return seconds

    def _check(self, result):
        __tracebackhide__ = True
        if self._first is None:
            self.workload.check(result)
        elif not np.array_equal(bits(result), bits(self._first)):
            assert_same_bits(result, self._first, f"{self.workload.name}, against its first launch")


def assert_steady(soak, *workloads):
    """Every SM gives the same bits in every launch of each workload. Each is launched at least twice.

    The rate of its median launch is recorded, which shows a GPU that slows as it warms.
    """
    __tracebackhide__ = True
    started = shown = time.monotonic()
    busy, times = 0, defaultdict(list)
    for launches, repeated in enumerate(itertools.cycle(map(Repeated, workloads)), 1):
        seconds = repeated.launch()
        busy += seconds
        times[repeated.workload.name].append(seconds)
        now = time.monotonic()
        elapsed = now - started
        is_over = elapsed >= soak.seconds and launches >= 2 * len(workloads)
        if is_over or now - shown >= _PROGRESS_SECONDS:
            shown = now
            counts = f"{launches:,} launches, none wrong, {busy / elapsed:.0%} busy"
            soak.progress(f"{repeated.workload.name}: {elapsed:,.1f} of {soak.seconds:,.1f} s, {counts}")
        if is_over:
            break
    for workload in workloads:
        if workload.work and (device := workload.result.device).keeps_time:
            nanoseconds = np.full(device.info.sm_count, 1e9 * np.median(times[workload.name]))
            soak.record_rate(f"soak of {workload.name}, {workload.unit}", workload.rate(nanoseconds))

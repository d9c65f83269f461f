"""A workload that is launched again and again, and checked each time."""

import numpy as np

from blackwell_cts.arrays import bits
from blackwell_cts.compare import assert_same_bits, repeating
from blackwell_cts.every_sm import SmsDisagree


class Repeated:
    """A workload whose first result is checked against the reference, and every later one against the first."""

    def __init__(self, workload):
        self.workload = workload
        self._start = workload.result.numpy()
        self._first = None

    def launch(self):
        __tracebackhide__ = True
        with repeating(self._first is not None):
            self._launch_and_check()

    def _launch_and_check(self):
        __tracebackhide__ = True
        workload = self.workload
        workload.result.write(self._start)  # or a launch that wrote nothing would pass
        try:
            workload.launch()
        except SmsDisagree as disagreement:
            disagreement.judge(
                lambda outputs: self._check(outputs[0].view(self._start.dtype).reshape(self._start.shape))
            )
            raise
        result = workload.result.numpy()
        self._check(result)
        self._first = result

    def _check(self, result):
        __tracebackhide__ = True
        if self._first is None:
            self.workload.check(result)
        elif not np.array_equal(bits(result), bits(self._first)):
            assert_same_bits(result, self._first, f"{self.workload.name}, against its first launch")

"""Turns each SM's best time into the GPU's rate, and finds the SMs that are slower or faster than the rest."""

import numpy as np

from blackwell_cts.every_sm import OddSms
from blackwell_cts.every_sm import log as sm_log
from blackwell_cts.every_sm.disagreement import UnmeasuredMargin
from blackwell_cts.sm_ids import named

from .repeated import Repeated
from .workloads import NEVER

# Of the median. docs/bad-sms.md has the measurements behind them.
_MARGINS = {"sm_90a": 0.03}
_UNMEASURED_MARGIN = 0.10
_LAUNCHES = 3
_MORE_LAUNCHES = 12  # while an SM seems out of step: another process may have interrupted it


def measure(workload, record_rate, same_on_every_sm=True):
    """Checks the result, records the whole GPU's rate and, if the device keeps time, compares each SM with the median.

    Returns the SMs' clock in MHz, or None.
    """
    __tracebackhide__ = True
    repeated = Repeated(workload)
    repeated.launch()
    device = workload.result.device
    if not device.keeps_time:
        return None
    margin = _MARGINS.get(device.target, _UNMEASURED_MARGIN) if same_on_every_sm else np.inf
    if same_on_every_sm and (log := sm_log.current()):
        log.timed = workload.timings, margin  # for a reproducer
    for launches in range(2, _LAUNCHES + _MORE_LAUNCHES + 1):
        repeated.launch()
        timings = workload.timings.numpy()
        sms = np.flatnonzero(timings[:, 0] != NEVER)
        cycles, nanoseconds = timings[sms].T.astype(float)
        odd = np.abs(cycles / np.median(cycles) - 1) > margin
        if launches >= _LAUNCHES and not odd.any():
            break

    record_rate(f"{workload.name}, {workload.unit}", workload.rate(nanoseconds))
    if odd.any():
        times = ", ".join(f"{count:,.0f}" for count in cycles[odd][:8])
        slow = {frozenset([sm]) for sm in sms[odd].tolist()}
        raise (OddSms if device.target in _MARGINS else UnmeasuredMargin)(
            f"{workload.name} is out of step on {named(sms[odd].tolist())}\n  Its best of {launches} launches took "
            f"{times} cycles, more than {margin:.0%} from the {np.median(cycles):,.0f} of the median SM.",
            slow,
            again=slow,  # in every launch
        )
    return 1000 * np.median(cycles / nanoseconds)

"""From a probe's results to the SMs that they blame."""

import numpy as np

from blackwell_cts.compare import Mismatch, assert_same_bits
from blackwell_cts.errors import Incomplete
from blackwell_cts.formats import bits

_ATTEMPTS = 5
_SHOWN = 8
_IF_SOME = (
    "Every SM ran the same code on the same data. If the same SM fails again after a reset, have the GPU replaced. "
    "If another does, look for a race in the kernel, or at the GPU's power and cooling."
)
_IF_ALL = (
    "SMs do not all break at once, so do not replace the GPU yet. "
    "Suspect the driver, NVRTC or the suite, and try another GPU of the same kind."
)


def assert_right_on_every_sm(probe, sm_map):
    """Launch until every SM has run the probe, or one has been wrong."""
    __tracebackhide__ = True
    device = probe.results.device
    reached = set()
    for _ in range(_ATTEMPTS):
        probe.launch()
        sms, results = probe.sms(), probe.results.numpy()
        reached |= set(sms.tolist())
        flipped = bits(results) ^ bits(probe.expected)
        wrong = flipped.reshape(len(sms), -1).any(axis=1)
        if wrong.any() or len(reached) >= device.info.sm_count:
            break
        probe.results.write(~bits(results))  # so that a block which writes nothing next time is seen

    failed = sorted(set(sms[wrong].tolist()))
    sm_map(probe.name, sorted(reached), failed)
    if failed:
        first = np.flatnonzero(wrong)[0]
        raise mismatch(probe, blame(failed, reached), f"on SM {sms[first]}", flipped[first])
    assert_same_bits(results[0], probe.expected)  # for the report's digest, which must not depend on the SM count
    require_every_sm(probe, reached)


def require_every_sm(probe, reached):
    __tracebackhide__ = True
    info = probe.results.device.info
    if len(reached) < info.sm_count:
        raise Incomplete(
            f"{probe.name} reached only {len(reached)} of the {info.sm_count} SMs of {info.name}. "
            "Another process, or an MPS limit, may be keeping it off the others."
        )


def blame(failed, reached):
    """Which SMs were wrong, and what to do about it."""
    if len(failed) < len(reached):
        return f"on SM {listed(failed)}, and right on the other {len(reached) - len(failed)}\n  {_IF_SOME}"
    return f"on every SM that it reached ({len(reached)})\n  {_IF_ALL}"


def listed(numbers):
    return ", ".join(map(str, numbers[: 2 * _SHOWN])) + (", ..." if len(numbers) > 2 * _SHOWN else "")


def mismatch(probe, culprits, whose, flipped):
    """`flipped` has the wrong bits of each element."""
    info = probe.results.device.info
    wrong, width = flipped != 0, 8 * flipped.itemsize
    lines = [
        f"{probe.name} is wrong on {info.name} ({info.uuid or info.product}), {culprits}",
        f"{wrong.sum()} of {wrong.size} elements differ {whose}, first at",
    ]
    for at in map(tuple, np.argwhere(wrong)[:_SHOWN]):
        where = ", ".join(f"{axis} {index}" for axis, index in zip(probe.axes, at, strict=True))
        which = [bit for bit in range(width) if int(flipped[at]) >> bit & 1]
        expected = f"{bits(probe.expected)[at]:#0{2 + width // 4}x}"
        lines.append(f"{where}: {'bits' if which[1:] else 'bit'} {listed(which)} of {expected}")
    return Mismatch("\n  ".join(lines), wrong)

"""How many xdist workers each session has: its share of the job's cores and memory."""

import os
from collections.abc import Sequence

import pytest

from blackwell_cts.device import DeviceInfo, cache
from blackwell_cts.node import cgroup
from blackwell_cts.run.contexts import most_contexts

_ON_THE_MODEL = 16
_BYTES_EACH = 1 << 30  # of host memory, for a worker and its GPU's process: an estimate
# Workers would defeat these options of pytest's.
_SHOW_FIXTURES_OR_LOGS = ("setupshow", "setuponly", "log_cli_level")
_SET_THE_ORDER = ("failedfirst", "newfirst", "stepwise", "stepwise_skip", "stepwise_reset")


def affordable() -> int:
    """How many workers the whole run may have. The supervisor counts as one, for memory."""
    return int(min(len(os.sched_getaffinity(0)), cgroup.cores(), cgroup.memory() / _BYTES_EACH - 1))


def count_for(devices: Sequence[DeviceInfo], sessions: int, config: pytest.Config) -> int:
    """The workers of one of the run's sessions. With 0, the session runs the cases itself."""
    option = config.option
    useful = max(most_contexts(d, option.workers_per_gpu) if d.is_hardware else _ON_THE_MODEL for d in devices)
    is_compiled_smoke = option.markexpr.strip() == "smoke" and not cache.is_empty()
    needs_one_process = any(map(vars(option).get, _SHOW_FIXTURES_OR_LOGS + _SET_THE_ORDER))
    if option.numprocesses is not None:
        count = min(len(option.tx) // sessions, useful if devices[0].is_hardware else len(option.tx))
    elif needs_one_process or is_compiled_smoke or all("::" in path for path in config.args):
        count = 0
    else:
        count = min(useful, min(affordable(), option.maxprocesses or affordable()) // sessions)
    return count if count > 1 else 0

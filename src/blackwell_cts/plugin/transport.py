"""Sends a worker's reports as pickles. xdist's own encoding is slower, and one controller reads for a whole node."""

import pickle
from collections.abc import Generator
from typing import Any

import pytest

from blackwell_cts.plugin.session import SESSION

_PICKLED = "blackwell_cts_pickled"


@pytest.hookimpl(wrapper=True)
def pytest_report_to_serializable(config: pytest.Config) -> Generator[None, object, object]:
    data = yield
    cts = config.stash[SESSION]
    return {_PICKLED: pickle.dumps(data)} if data and cts.is_worker and cts.is_suite else data


@pytest.hookimpl(tryfirst=True)
def pytest_report_from_serializable(data: dict[str, Any]) -> None:
    """Unpacks it in place, for pytest's own hook."""
    if _PICKLED in data:
        data |= pickle.loads(data.pop(_PICKLED))

"""What a worker sends to the controller: its reports, and any usage error that it meets in collection."""

import pickle
from collections.abc import Generator
from typing import Any

import pytest

from blackwell_cts.plugin.session import SESSION

_PICKLED = "blackwell_cts_pickled"
_USAGE_ERROR = "blackwell_cts_usage_error"


@pytest.hookimpl(wrapper=True)
def pytest_report_to_serializable(config: pytest.Config) -> Generator[None, object, object]:
    """Pickles it. xdist's own encoding is slower, and one controller reads for a whole node."""
    data = yield
    cts = config.stash[SESSION]
    return {_PICKLED: pickle.dumps(data)} if data and cts.is_worker and cts.is_suite else data


@pytest.hookimpl(tryfirst=True)
def pytest_report_from_serializable(data: dict[str, Any]) -> None:
    """Unpacks it in place, for pytest's own hook."""
    if _PICKLED in data:
        data |= pickle.loads(data.pop(_PICKLED))


@pytest.hookimpl(wrapper=True)
def pytest_collection(session: pytest.Session) -> Generator[None, object, object]:
    """An older xdist drops the error, such as that for a mistyped path, and may wait for the worker for ever."""
    try:
        return (yield)
    except pytest.UsageError as error:
        getattr(session.config, "workeroutput", {})[_USAGE_ERROR] = list(map(str, error.args))
        raise


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    if messages := getattr(node, "workeroutput", {}).get(_USAGE_ERROR):
        raise pytest.UsageError(*messages)

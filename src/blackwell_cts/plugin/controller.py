"""The hooks of a session's first process. It checks the options, and briefs any workers."""

from collections.abc import Sized

import msgspec
import pytest

from blackwell_cts.plugin import undocumented
from blackwell_cts.plugin.options import check_combinations, check_plant
from blackwell_cts.plugin.session import BRIEFING, Session
from blackwell_cts.plugin.traits import check_marker_expression
from blackwell_cts.processes import one_blas_thread
from blackwell_cts.run.contexts import most_contexts

_CHUNK = 16  # tests that xdist gives a worker at a time: few, so that the first in order run first


class Controller:
    def __init__(self, config: pytest.Config, cts: Session) -> None:
        self._config = config
        self._option = config.option
        self._cts = cts

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        check_marker_expression(self._config)
        check_combinations(self._option)
        if self._option.plant:
            check_plant(self._option, self._cts.choice.devices)
        if undocumented.has_workers(self._config) and self._most_workers:
            undocumented.limit_workers(self._config, self._most_workers)

    @property
    def _most_workers(self) -> int | None:
        """Any worker may get any case, and so hold a context on each GPU."""
        return min((most_contexts(gpu, self._option.workers_per_gpu) for gpu in self._cts.gpus), default=None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> None:
        if self._cts.is_supervised:
            for gpu in self._cts.gpus:
                self._cts.wait_until_watched(gpu)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        """xdist replaces a worker that dies between cases, but whatever killed it makes the host unfit for jobs."""
        if error and self._cts.is_supervised:
            self._cts.shared.note(self._cts.name, "problem", f"one of its workers died ({error})")

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if excinfo.errisinstance((EOFError, OSError)) and undocumented.has_workers(self._config):
            self.pytest_testnodedown(excinfo.value)  # as it was being started, or sent its cases

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_setupnodes(self, specs: Sized) -> None:
        if len(specs) > (self._most_workers or len(specs)):
            raise pytest.UsageError(
                f"--tx would put {len(specs)} contexts on a GPU: use -n, or raise --workers-per-gpu"
            )
        if self._cts.is_suite:
            self._option.maxschedchunk = self._option.maxschedchunk or _CHUNK
            patch = self._cts.cleanup.enter_context(pytest.MonkeyPatch.context())
            for name, value in one_blas_thread().items():
                patch.setenv(name, value)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: undocumented.Worker) -> None:
        undocumented.worker_input(node)[BRIEFING] = msgspec.to_builtins(self._cts.brief(self._cts.choice.devices))

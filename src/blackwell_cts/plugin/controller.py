"""The hooks of a session's first process. It checks the options, and briefs any workers and deals them the tests."""

import os
from collections.abc import Sequence, Sized

import msgspec
import pytest

from blackwell_cts.plugin import undocumented
from blackwell_cts.plugin.options import check_combinations, check_plant
from blackwell_cts.plugin.session import BRIEFING, Session
from blackwell_cts.plugin.traits import check_marker_expression
from blackwell_cts.run.contexts import most_contexts
from blackwell_cts.run.dealer import Dealer
from blackwell_cts.run.facts import Plan

_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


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

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_setupnodes(self, specs: Sized) -> None:
        self._workers = len(specs)
        limits = [most_contexts(gpu, self._option.workers_per_gpu) for gpu in self._cts.gpus]
        if self._option.dist != "load" and len(specs) > min(limits, default=len(specs)):
            raise pytest.UsageError(
                f"--dist {self._option.dist} would let all {len(specs)} workers open a context on each GPU. "
                "Leave it out, or raise --workers-per-gpu if no GPU is in exclusive-process mode."
            )
        if self._cts.is_suite:  # or each worker would start a thread for every core
            patch = self._cts.cleanup.enter_context(pytest.MonkeyPatch.context())
            for name in _BLAS_THREADS:
                patch.setenv(name, os.environ.get(name, "1"))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: undocumented.Worker) -> None:
        undocumented.worker_input(node)[BRIEFING] = msgspec.to_builtins(self._cts.brief(self._cts.choice.devices))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self) -> undocumented.Scheduler | None:
        is_ours = self._option.dist == "load" and (self._cts.gpus or self._cts.is_suite)
        return undocumented.Scheduler(self._workers, self._dealer) if is_ours else None

    def _dealer(self, collection: Sequence[str]) -> Dealer:
        plan = self._cts.shared.plan(self._cts.name) or Plan()
        return Dealer(collection, plan, {gpu.name: self._cts.most_contexts(gpu) for gpu in self._cts.gpus})

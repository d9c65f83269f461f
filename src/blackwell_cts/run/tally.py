"""Gathers a run's facts for the judge, and keeps its report up to date."""

import contextlib
import os
import time
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from blackwell_cts.health import Health
from blackwell_cts.report import junit, waivers
from blackwell_cts.report.brief import node_name
from blackwell_cts.report.judge import ruled
from blackwell_cts.report.results import Case, DeviceResults, Outcome, Run, Selection
from blackwell_cts.report.verdict import Verdict, judge
from blackwell_cts.run.facts import COLLECTION_FAILURE, Plan, Planned, merged
from blackwell_cts.run.report_files import ReportFiles
from blackwell_cts.run.setup import Setup
from blackwell_cts.run.watch import Watch
from blackwell_cts.version import __version__

NO_DEVICE = "gpu"  # the name of a session that has no device
_GONE_WRONG = (Outcome.FAILED, Outcome.BLOCKED)
# A failure goes into the report at once, while that has taken less than these seconds and this share of the run.
_SAVING_SECONDS, _SAVING_SHARE = 2.0, 0.03


class Tally:
    def __init__(self, config: pytest.Config, setup: Setup, files: ReportFiles) -> None:
        self._config = config
        self._setup = setup
        self.files = files
        self.watches: list[Watch] = []
        self.cases: dict[str, Case] = {}  # those that have ended, by pytest's id
        self.log = junit.Log()
        if config.pluginmanager.has_plugin("junitxml"):
            self.log = junit.Log(suite_name=config.getini("junit_suite_name"), prefix=config.option.junitprefix or "")
        self._started = datetime.now(UTC).isoformat(timespec="seconds")
        self._clock = time.monotonic()
        self._has_unsaved_failure = False
        self._seconds_saving = 0.0
        files.claim(self._unfinished(), self.log)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._clock

    @property
    def health(self) -> dict[str, Health]:
        return {name: health for watch in self.watches for name, health in watch.health.items()}

    @property
    def plan(self) -> Plan:
        """The joint plan of all the sessions that have collected."""
        names = [NO_DEVICE, *(info.name for info in self._setup.choice_so_far.devices)]
        return Plan.of_all(list(filter(None, map(self._setup.shared.plan, names))))

    @property
    def other_failures(self) -> dict[str, junit.Entry]:
        """Errors in collection, and failures of tests that use no device."""
        failed = {
            name: entry for name, entry in self.log.entries.items() if entry.has_failed and name not in self.cases
        }
        planned = self.plan.cases if failed else {}
        return {name: entry for name, entry in failed.items() if name not in planned}

    def catch_up(self) -> list[Case]:
        """Reads the new results, and returns the cases that have ended for the first time."""
        new = []
        for result in self._setup.shared.new_results():
            self._has_unsaved_failure |= result.entry.has_failed
            known, earlier = self.log.entries.get(result.node_id), self.cases.get(result.node_id)
            if result.entry.has_failed or not (known and known.has_failed) or (earlier and earlier.is_interim):
                self.log.entries[result.node_id] = result.entry
            if case := result.case:
                self.cases[result.node_id] = merged(earlier, case) if earlier else case
                new += [] if earlier and not earlier.is_interim else [case]
        return [case for case in new if not case.is_interim]

    def save_progress(self, *, even_without_failure: bool = False) -> None:
        """Writes the report so far, in case the run is killed outright."""
        is_affordable = self._seconds_saving < _SAVING_SECONDS + _SAVING_SHARE * self.seconds
        if self.files.shows_progress and (even_without_failure or (self._has_unsaved_failure and is_affordable)):
            started, run = self.seconds, self._unfinished()
            with contextlib.suppress(OSError):  # the last write reports it
                self.files.write_progress(run, self.log)
            self._has_unsaved_failure = False
            self._seconds_saving += self.seconds - started

    def conclude(
        self, *, interrupted: bool, time_limit: float = 0.0, unfinished: Collection[str] = ()
    ) -> tuple[Run, Verdict]:
        """Judges the run and writes its report. `unfinished` are the devices that a signal or the limit stopped."""
        self.catch_up()
        run = self._run(self.plan, interrupted, time_limit, unfinished)
        verdict = judge(run)
        try:
            self.files.write(run, verdict, self.log)
        except OSError as error:
            run.unwritten = str(error)
            verdict = judge(run)
            self.files.discard()
            with contextlib.suppress(OSError):  # whatever can be written now agrees with the exit code
                self.files.write(run, verdict, self.log)
        return run, verdict

    def _unfinished(self) -> Run:
        names = [info.name for info in self._setup.choice_so_far.devices]
        return self._run(self.plan, interrupted=True, time_limit=0.0, unfinished=names)

    def _run(self, plan: Plan, interrupted: bool, time_limit: float, unfinished: Collection[str]) -> Run:
        setup, option, health = self._setup, self._config.option, self.health
        choice = setup.choice_so_far if interrupted or time_limit else setup.choice
        devices = {info.name: DeviceResults(info, planted=option.plant or "") for info in choice.devices}
        cases = {node_id: self._case(node_id, it) for node_id, it in plan.cases.items()}
        unplanned = (case for node_id, case in self.cases.items() if node_id not in cases)  # if the plan has been lost
        for case in (*cases.values(), *unplanned):
            if case.device in devices:
                devices[case.device].cases.append(case)
        other_failures = self.other_failures
        lacks_cases = any(entry.message == COLLECTION_FAILURE for entry in other_failures.values())
        for name, device in devices.items():
            stop = setup.shared.stopped(name)
            device.health = health.get(name, Health() if device.info.is_hardware else None)
            device.lost = stop.reason if stop and stop.is_lost else ""
            device.problem = setup.shared.noted(name, "problem") or ""
            device.was_stopped = name in unfinished or lacks_cases
        run = Run(
            suite=__version__,
            nvrtc=choice.nvrtc,
            host=node_name(),
            started=self._started,
            seconds=self.seconds,
            selection=self._selection(has_gpu=any(info.is_hardware for info in choice.devices)),
            screen_seed=setup.screen_seed,
            required_targets=option.require,
            expected_gpus=option.expect_gpus,
            devices=list(devices.values()),
            problem=choice.problem or setup.shared.problem,
            unwritten=self.files.problem,
            interrupted=interrupted,
            time_limit=time_limit,
            other_failures=0 if setup.shared.problem else len(other_failures),
            deselected=plan.deselected,
            held_back={} if choice.problem else plan.held_back,
        )
        run = ruled(run, setup.waivers)
        return replace(run, waiver_notes=list(waivers.review(setup.waivers, run)) if run.cases else [])

    def _case(self, node_id: str, planned: Planned) -> Case:
        case = self.cases.get(node_id)
        case = case or Case(node_id, planned.device, planned.family, planned.grade, in_suite=planned.in_suite)
        if (entry := self.log.entries.get(node_id)) and entry.has_failed and case.outcome not in _GONE_WRONG:
            # xdist has spoken for a worker that crashed, perhaps in the case's teardown.
            reason = f"{entry.message}. It holds no CUDA context, so look at the host and its memory"
            return replace(case, outcome=Outcome.BLOCKED, reason=reason)
        return case

    def _selection(self, has_gpu: bool) -> Selection:
        """Paths are given from the root, so that they too are the same from a checkout and an installed copy."""
        config, option = self._config, self._config.option
        paths = []
        for argument in config.args:
            path, separator, names = argument.partition("::")
            paths.append(os.path.relpath(config.invocation_params.dir / path, config.rootpath) + separator + names)
        return Selection(
            paths,
            markers=option.markexpr,
            keywords=option.keyword,
            exhaustive=option.exhaustive,
            allow_faults=option.allow_faults,
            soak=option.soak,
            every_sm=option.every_sm,
            jit=option.jit and has_gpu,
            plant=option.plant or "",
        )

"""How far each device has got: rows that a terminal keeps up to date, or a line now and then for a log."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from blackwell_cts.node.session import SessionProcess
from blackwell_cts.report.results import Case, Outcome
from blackwell_cts.run.facts import Plan
from blackwell_cts.run.setup import Setup
from blackwell_cts.run.tally import Tally

_LOG_SECONDS, _LOG_SHARE = 10.0, 0.2  # between a log's lines: the longer of this time, and this share of the run so far
_FEWEST_FOR_A_GUESS = 0.03  # of a device's cases, which must have ended before their pace says anything
_BAR = 20


@dataclass
class Row:
    """One device's progress. Cases that its target lacks are left out, since they take no time."""

    name: str
    waiting: set[str] = field(default_factory=set)  # the ids of its cases that have not ended
    soaks: set[str] = field(default_factory=set)
    total: int | None = None  # until its session has collected
    failed: int = 0
    began: float = 0.0
    soak_began: float | None = None
    seconds_left: float | None = None
    readings: str = ""  # in a soak: the power and the temperature
    soak_says: str = ""
    has_ended: bool = False

    @property
    def done(self) -> int:
        return (self.total or 0) - len(self.waiting)

    @property
    def state(self) -> str:
        if self.has_ended:
            return "stopped" if self.waiting else "done"
        if self.total is None:
            return "starting"
        return "" if self.seconds_left is None else f"{_clock(self.seconds_left)} left"


class Progress:
    def __init__(self, sessions: Sequence[SessionProcess], setup: Setup, tally: Tally, deadline: float) -> None:
        self._setup = setup
        self._tally = tally
        self._deadline = deadline
        self._sessions = {info.name: session for session in sessions for info in session.devices}
        self._rows = {name: Row(name) for name in self._sessions}

    def after(self, ended: list[Case]) -> list[Row]:
        for case in ended:
            self._rows[case.device].waiting.discard(case.node_id)
            self._rows[case.device].failed += case.outcome == Outcome.FAILED
        for row in self._rows.values():
            row.has_ended = self._sessions[row.name].exit_code is not None
            if row.total is None and (plan := self._setup.shared.plan(self._sessions[row.name].name)):
                self._begin(row, plan)
            if row.total and not row.has_ended:
                self._estimate(row)
        return list(self._rows.values())

    def _begin(self, row: Row, plan: Plan) -> None:
        cases = {node_id: case for node_id, case in plan.cases.items() if case.device == row.name and case.applies}
        row.total, row.began = len(cases), time.monotonic()
        row.waiting = cases.keys() - self._tally.cases.keys()
        row.soaks = {node_id for node_id, case in cases.items() if case.family == "soak"}

    def _estimate(self, row: Row) -> None:
        """Other cases go on at their pace so far, and then the soak takes as long as it was asked to."""
        now, others = time.monotonic(), len(row.waiting - row.soaks)
        left = self._setup.option.soak if row.soaks else 0.0
        if row.soaks and not others:
            row.soak_began = row.soak_began or now
            left -= now - row.soak_began
            row.soak_says = self._setup.shared.noted(row.name, "soak") or ""
            if (health := self._tally.health.get(row.name)) and health.samples:
                figures = {"W": health.samples[-1].power_w, "C": health.samples[-1].temperature_c}
                row.readings = ", ".join(f"{value:.0f} {unit}" for unit, value in figures.items() if value is not None)
        elif others and row.done <= _FEWEST_FOR_A_GUESS * others:
            return
        elif others:
            left += others * (now - row.began) / row.done
        row.seconds_left = max(0.0, min(left, self._deadline - now))


class LiveRows:
    """The rows vanish at the end, where the results take their place. Only a run at a terminal loads Rich."""

    def __init__(self) -> None:
        from rich.live import Live

        self._live = Live(auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False)
        self._live.start()

    def show(self, rows: list[Row]) -> None:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 2))
        for row in rows:
            failed = (f"  {row.failed:,} failed" if row.failed else "", "bold red")
            count = f"{row.done:,} of {row.total:,}" if row.total else ""
            rest = "".join(f"  {part}" for part in (row.state, row.readings, row.soak_says) if part)
            words = Text.assemble(count, failed, rest, no_wrap=True, overflow="ellipsis")
            table.add_row(Text(row.name), ProgressBar(row.total or 1, row.done, width=_BAR), words)
        self._live.update(table, refresh=True)

    def close(self) -> None:
        self._live.stop()


class LogLines:
    def __init__(self, write: Callable[[Iterable[str]], None]) -> None:
        self._write = write
        self._started = time.monotonic()
        self._shown_at = 0.0

    def show(self, rows: list[Row]) -> None:
        seconds = time.monotonic() - self._started
        if seconds - self._shown_at >= max(_LOG_SECONDS, _LOG_SHARE * self._shown_at):
            self._shown_at = seconds
            self._write([f"{_clock(seconds)}: {_in_a_line(rows)}"])

    def close(self) -> None:
        pass


Display = LiveRows | LogLines


def _in_a_line(rows: list[Row]) -> str:
    slowest = max(rows, key=lambda row: (not row.has_ended, math.inf if row.seconds_left is None else row.seconds_left))
    counts = f"{sum(row.done for row in rows):,} of {sum(row.total or 0 for row in rows):,} cases"
    parts = [counts, *(f"{row.failed:,} failed on {row.name}" for row in rows if row.failed), slowest.state]
    soaks = [", ".join(filter(None, [row.readings, row.soak_says * (row is slowest)])) for row in rows]
    return "; ".join(
        [", ".join(filter(None, parts)), *(f"{r.name}: {s}" for r, s in zip(rows, soaks, strict=True) if s)]
    )


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(math.ceil(seconds), 60)
    return f"{minutes} min {seconds:02} s" if minutes else f"{seconds} s"

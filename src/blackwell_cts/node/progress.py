"""How far each device has got: rows that a terminal keeps up to date, or a line now and then for a log."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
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


Display = Callable[[list[Row]], None]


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


@contextlib.contextmanager
def live_rows() -> Iterator[Display]:
    """The rows vanish at the end, where the results take their place."""
    from rich.console import Console  # only now, so that no other process loads it
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Column, Table
    from rich.text import Text

    def display(rows: list[Row]) -> None:
        table = Table.grid(*(Column(no_wrap=True) for _ in range(6)), padding=(0, 2))
        for row in rows:
            table.add_row(
                Text(row.name),
                ProgressBar(row.total or 1, row.done, width=_BAR),
                Text(f"{row.done:,} of {row.total:,}" if row.total else ""),
                Text(f"{row.failed:,} failed" if row.failed else "", "bold red"),
                Text(row.state),
                Text(row.readings),
            )
        live.update(table, refresh=True)

    with Live(console=Console(), auto_refresh=False, transient=True) as live:
        yield display


@contextlib.contextmanager
def log_lines(show: Callable[[Iterable[str]], None]) -> Iterator[Display]:
    started, shown_at = time.monotonic(), 0.0

    def display(rows: list[Row]) -> None:
        nonlocal shown_at
        seconds = time.monotonic() - started
        if seconds - shown_at >= max(_LOG_SECONDS, _LOG_SHARE * shown_at):
            shown_at = seconds
            show([f"{_clock(seconds)}: {_in_a_line(rows)}"])

    yield display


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

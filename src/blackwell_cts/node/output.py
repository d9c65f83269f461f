"""What the command prints, in each --format."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator, Sequence

import pytest

from blackwell_cts.node import progress
from blackwell_cts.node.info import cache_warnings
from blackwell_cts.node.session import SessionProcess
from blackwell_cts.report import brief, ending, terminal
from blackwell_cts.report.results import Case, Run
from blackwell_cts.report.verdict import Verdict
from blackwell_cts.report.wording import printable
from blackwell_cts.run.setup import Setup
from blackwell_cts.run.tally import Tally

_ANSI = {"red": 31, "green": 32, "yellow": 33, "cyan": 36}
# Options of pytest's that mean something only in its own view.
_FOR_PYTESTS_VIEW = ("durations", "fulltrace", "showlocals", "setupshow", "setuponly", "log_cli_level")


def show(lines: Iterable[str], colour: str = "") -> None:
    text = "\n".join(map(printable, lines)).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)
    print(f"\x1b[1;{_ANSI[colour]}m{text}\x1b[0m" if colour else text, flush=True)


@contextlib.contextmanager
def even_if_unread() -> Iterator[None]:
    """A terminal or a pipe that has closed must not cost the run its report or its exit code."""
    try:
        yield
    except OSError:
        discard_output()


def discard_output() -> None:
    """Sends all further output to /dev/null, Python's last flush included."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def view_for(config: pytest.Config, setup: Setup, tally: Tally) -> "View":
    option = config.option
    asks_for_detail = option.verbose > 0 or option.tbstyle != "auto" or option.reportchars != "fE"
    implied = "pytest" if asks_for_detail or any(map(vars(option).get, _FOR_PYTESTS_VIEW)) else "text"
    return {"text": _ForAPerson, "pytest": _OfPytest}.get(option.format or implied, View)(config, setup, tally)


class View:
    """The view for a program, which gets nothing but the answer. The other views add to it."""

    def __init__(self, config: pytest.Config, setup: Setup, tally: Tally) -> None:
        self._option = config.option
        self._setup = setup
        self._tally = tally

    def session_options(self) -> list[str]:
        return ["-qq", "--no-summary", "--tb=short"]  # nobody reads a session's own output

    def begin(self, sessions: Sequence[SessionProcess], deadline: float) -> None:
        """The sessions have started."""

    def update(self, ended: list[Case]) -> None:
        """`ended` are the cases that have ended since the last call."""

    def end(self, run: Run, verdict: Verdict) -> None:
        show([(brief.as_json if self._option.format == "json" else brief.as_line)(run, verdict)])

    def _show_header(self) -> None:
        if self._option.verbose >= 0:
            show([terminal.header(self._setup.choice.devices, self._option.plant), *cache_warnings()])

    @property
    def _has_colour(self) -> bool:
        suits_colour = _is_a_terminal() and "NO_COLOR" not in os.environ
        return suits_colour if self._option.color == "auto" else bool(self._option.color == "yes")

    def _show_last(self, lines: Iterable[str], verdict: Verdict) -> None:
        *others, last = terminal.verdict_lines(verdict)
        show([*lines, *others])
        show([last], terminal.colour(verdict.status) if self._has_colour else "")


class _ForAPerson(View):
    _display: progress.Display | None = None

    def begin(self, sessions: Sequence[SessionProcess], deadline: float) -> None:
        self._show_header()
        self._progress = progress.Progress(sessions, self._setup, self._tally, deadline)
        self._display = progress.LiveRows() if _is_a_terminal() else progress.LogLines(show)
        self._setup.cleanup.callback(self._close_display)

    def _close_display(self) -> None:
        with even_if_unread():
            if self._display:
                self._display.close()

    def update(self, ended: list[Case]) -> None:
        if self._display:
            self._display.show(self._progress.after(ended))

    def end(self, run: Run, verdict: Verdict) -> None:
        self._close_display()
        self._show_last(ending.lines(run, self._tally.other_failures, self._tally.files.folder), verdict)


class _OfPytest(View):
    """Each session's own output in turn: the first as it comes, and each other once those before it have ended."""

    _sessions: Sequence[SessionProcess] = ()

    def session_options(self) -> list[str]:
        return [f"--color={'yes' if self._has_colour else 'no'}"]

    def begin(self, sessions: Sequence[SessionProcess], deadline: float) -> None:
        self._sessions = sessions
        self._show_header()

    def update(self, ended: list[Case]) -> None:
        for session in self._sessions:
            session.stdout.pass_on(sys.stdout)
            session.stderr.pass_on(sys.stderr)
            if session.exit_code in (None, pytest.ExitCode.USAGE_ERROR):  # the others would only repeat that error
                return

    def end(self, run: Run, verdict: Verdict) -> None:
        self.update([])
        self._show_last(["", *terminal.summary(run, self._tally.files.folder)], verdict)


def _is_a_terminal() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"

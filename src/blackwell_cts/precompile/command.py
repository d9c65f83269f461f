"""The subcommand: a dry run of the suite for each target."""

import argparse
import contextlib
import io
import tempfile

import pytest

from blackwell_cts.arch import TARGETS
from blackwell_cts.device import cache
from blackwell_cts.plugin.options import targets
from blackwell_cts.plugin.session import RunSuite
from blackwell_cts.precompile import dry_run


def run(parser: argparse.ArgumentParser, arguments: list[str], run_suite: RunSuite) -> tuple[list[str], int]:
    """Run the subcommand, and return the lines to show and the exit code."""
    options = _parsed(parser, arguments)
    if not (folder := cache.writable_folder()):
        why = "it is read-only, it cannot be made, or another user can write to it"
        return [f"The cache {cache.cache_folder()} cannot be filled: {why}. Set BLACKWELL_CTS_CACHE."], 1
    suite_options = [
        *("-p", dry_run.__name__, "--device=gpu:0", "--soak=0.000001s", "--tb=line", "-q"),
        *(f"--numprocesses={options.n}", "--workers-per-gpu=1000", "-m", options.m, "-k", options.k),
        *(["--exhaustive"] if options.exhaustive else []),
    ]
    lines: list[str] = []
    for target in dict.fromkeys(options.target):
        follower = _Follower()
        with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()) as output:
            # pytest would otherwise forget the failures that --lf runs again, and leave a folder behind.
            apart = f"--override-ini=cache_dir={scratch}/cache", f"--basetemp={scratch}/workers"
            exit_code = run_suite([*suite_options, *apart, f"--precompile-for={target}", *options.tests], [follower])
        if exit_code == pytest.ExitCode.USAGE_ERROR:  # which pytest has explained
            return lines, exit_code
        if follower.was_interrupted:
            raise KeyboardInterrupt
        if follower.errors or not follower.has_finished:
            details = follower.errors or output.getvalue().splitlines()
            return [*lines, *details, f"{target}: the cache {folder} is not complete."], 1
        lines.append(f"{target}: the kernels of {follower.cases:,} cases are in {folder}. Nothing was tested.")
    return lines, 0


def _parsed(parser: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    parser.description = "Fill the compile cache with what a run on a GPU needs, its soak included. It uses no GPU."
    add = parser.add_argument
    add("--target", type=targets, action="extend", required=True, metavar="LIST", help=", ".join(TARGETS))
    add("-n", default="auto", metavar="N", help="use N worker processes; default: one for each core")
    add("-m", default="", metavar="EXPR", help="choose cases by marker, as for a run")
    add("-k", default="", metavar="EXPR", help="choose cases by name, as for a run")
    add("--exhaustive", action="store_true", help="add the redundant combinations")
    add("tests", nargs="*", metavar="TESTS", help="default: all")
    return parser.parse_intermixed_args(arguments)


class _Follower:
    """A pytest plugin that follows the dry run, whose own verdict means nothing."""

    def __init__(self) -> None:
        self.cases = 0
        self.errors: list[str] = []  # as lines
        self.has_finished = self.was_interrupted = False
        self._ended = 0

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.cases += report.when == "call"
        self._ended += report.when == "teardown"
        if report.failed and not self.errors:  # the later ones mostly have the same cause
            self.errors = [f"{report.nodeid}:", *report.longreprtext.splitlines()]

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.was_interrupted = excinfo.type is KeyboardInterrupt

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.has_finished = self.cases > 0 and self._ended == session.testscollected and not session.testsfailed

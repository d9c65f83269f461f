"""The `blackwell-cts` command: pytest on the suite, from any folder, and its subcommands."""

import argparse
import contextlib
import glob
import os
import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import pytest

from blackwell_cts import paths, silicon
from blackwell_cts.device import cache
from blackwell_cts.node import info
from blackwell_cts.node.output import discard_output, show
from blackwell_cts.node.supervisor import Takeover
from blackwell_cts.plugin.options import device_names, screen_seed
from blackwell_cts.plugin.session import COMMAND_PLUGIN
from blackwell_cts.report.rulings import Status
from blackwell_cts.report.saved import ReportError
from blackwell_cts.report.wording import printable
from blackwell_cts.repro.refusal import Refusal
from blackwell_cts.run import run_folder
from blackwell_cts.run.setup import new_seed
from blackwell_cts.version import __version__

_USAGE = """\
blackwell-cts [OPTIONS] [TESTS]     run the conformance suite
blackwell-cts repro CASE -o DIR     write a reproducer of one case, which needs only nvcc
blackwell-cts compare REPORT...     show what differs between runs, or between GPUs
blackwell-cts info                  show the devices and what would be tested on them
blackwell-cts precompile --target T fill the compile cache, with no GPU
blackwell-cts record REPORT         grade the cases that passed on a real GPU as silicon

  --device LIST         gpu (every visible one; the default), gpu:N, a UUID, model or model:TARGET
  -m EXPR, -k EXPR      choose by marker (smoke, screen, tma, tmem, mma, ...) or by name
  --time-limit DURATION end the whole run by then, whatever hangs: 45s, 10m
  --format FORMAT       text (the default), line or json for a program, or pytest's own view
  -n N                  share N worker processes among the devices; the default suits the machine
  --require TARGET      fail unless a real GPU of this target ran
  --expect-gpus N       fail unless exactly N real GPUs ran
  --report DIR          write junit.xml, report.json and report.html
  --metrics FILE        write the result for Prometheus
  --waivers FILE        known failures, in TOML
  --soak DURATION       also keep each device busy for this long: 90s, 10m, 1h30m
  --screen-seed N       replay the screen's operands from an earlier run
  --plant NAME          give one SM a defect in software, to test alerts: fp32-rare, ...
  --exhaustive          add the redundant combinations
  --every-sm            on the model too, run a copy of each case on every SM
  --jit                 have the driver compile the PTX, to test a driver upgrade
  --allow-faults        add the cases that fault a GPU on purpose
  --workers-per-gpu N   the most CUDA contexts on one GPU

Every option of pytest works too: see `blackwell-cts --help --verbose`."""


def main(arguments: Sequence[str] | None = None, started: float | None = None) -> int:
    try:
        exit_code = _dispatch(list(sys.argv[1:] if arguments is None else arguments), started or time.monotonic())
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        discard_output()
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return pytest.ExitCode.INTERRUPTED.value
    return exit_code


def _dispatch(arguments: list[str], started: float) -> int:
    match arguments:
        case ["repro", *rest]:
            return _repro(rest)
        case ["compare", *rest]:
            return _compare(rest)
        case ["info", *rest]:
            return _info(rest)
        case ["precompile", *rest]:
            return _precompile(rest)
        case ["record", *rest]:
            return _record(rest)
        case ["-h" | "--help"]:
            return _show(_USAGE.splitlines(), 0)
        case ["-V" | "--version"]:
            return _show([f"blackwell-cts {__version__}"], 0)
        case rest:
            return _run_suite(rest, [Takeover(rest, _run_suite, started)])


def _run_suite(arguments: list[str], plugins: Sequence[object] = ()) -> int:
    try:
        tempfile.gettempdir()  # without which pytest cannot start
    except OSError as error:
        return _show([f"{Status.UNUSABLE.word}: {error.strerror}. {run_folder.ADVICE}"], Status.UNUSABLE.exit_code)
    pytest_cache = cache.writable_folder("pytest")
    ours = [
        *("--disable-plugin-autoload", "-p", "xdist.plugin"),
        *("-p", "blackwell_cts.plugin", "-p", COMMAND_PLUGIN, "-p", "blackwell_cts.node.bytecode"),
        "--assert=plain",
        f"--config-file={Path(__file__).parent / 'node' / 'command.ini'}",
        f"--rootdir={paths.SUITE_ROOT}",
        f"--confcutdir={paths.SUITE_ROOT}",
        f"--override-ini=testpaths={shlex.quote(glob.escape(str(paths.CONFORMANCE)))}",
        f"--override-ini=cache_dir={pytest_cache}" if pytest_cache else "-pno:cacheprovider",
    ]
    with contextlib.chdir(os.curdir):  # pytest would leave us in the suite's root
        return int(pytest.main([*ours, *arguments], list(plugins)))


class _Parser(argparse.ArgumentParser):
    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        super().exit(status and pytest.ExitCode.USAGE_ERROR.value, message)  # argparse's 2 means Ctrl-C here


def _repro(arguments: list[str]) -> int:
    from blackwell_cts.repro.command import reproduce  # only now, so that a run does not load it

    parser = _Parser(prog="blackwell-cts repro", description="Write one case as a CUDA program that needs no Python.")
    parser.add_argument("case", metavar="CASE", help="its id, from a failure or a report")
    parser.add_argument("--device", type=device_names, metavar="D", help="default: the one in the id, or else gpu:0")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--allow-faults", action="store_true", help="run a case that may fault the GPU")
    seed_help = "for a case of the screen, the seed that its failure gives; default: a new one"
    parser.add_argument("--screen-seed", type=screen_seed, default=new_seed(), metavar="N", help=seed_help)
    options = parser.parse_args(arguments)
    device, *others = options.device or [None]
    if others or device == "gpu":
        parser.error("--device must name one device, such as gpu:0")
    try:
        into = options.output.expanduser()
        return _show(reproduce(options.case, device, into, options.allow_faults, options.screen_seed, _run_suite), 0)
    except (Refusal, OSError) as error:
        return _show(f"No reproducer: {error}".splitlines(), 1)


def _compare(arguments: list[str]) -> int:
    from blackwell_cts.fleet import command  # only now, so that a run does not load it

    return _show(*command.run(_Parser(prog="blackwell-cts compare"), arguments))


def _precompile(arguments: list[str]) -> int:
    from blackwell_cts.precompile import command  # only now, so that a run does not load it

    return _show(*command.run(_Parser(prog="blackwell-cts precompile"), arguments, _run_suite))


def _info(arguments: list[str]) -> int:
    parser = _Parser(prog="blackwell-cts info", description="Show the devices and what would be tested on them.")
    parser.add_argument(
        "--device", type=device_names, action="extend", metavar="LIST", help="as for a run; the default is gpu"
    )
    return _show(*info.describe(parser.parse_args(arguments).device))


def _record(arguments: list[str]) -> int:
    parser = _Parser(
        prog="blackwell-cts record",
        description="Update the stored list of the cases that have passed on each kind of GPU in a report.",
    )
    parser.add_argument("report", type=Path, metavar="REPORT", help="a folder that --report wrote, or its report.json")
    parser.add_argument("--into", type=Path, default=silicon.LISTS, metavar="DIR", help="default: %(default)s")
    options = parser.parse_args(arguments)
    try:
        return _show(silicon.record(options.report, options.into), 0)
    except (ReportError, OSError) as error:
        parser.exit(1, f"blackwell-cts record: {printable(str(error))}\n")


def _show(lines: Sequence[str], exit_code: int) -> int:
    show(lines)
    return exit_code

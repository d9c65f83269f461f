"""How long the suite takes, against its targets. Each run has a cold compile cache unless it says otherwise.

    python benchmarks/suite.py --device gpu:0
    python benchmarks/suite.py --device model

The tile cases are set beside as many empty pytest items, and beside `triton_case.py` where Triton is installed.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TILE_CASES = [f"tests/conformance/tma/test_{name}.py" for name in ("tiled_loads", "tiled_stores")]


@dataclass(frozen=True)
class Run:
    seconds: float  # of the whole command
    peak_gib: float  # of its largest process
    cases: int
    case_seconds: float  # from the first case's body to the last case's end, so without collection and the context


def run_pytest(*arguments: str, cache: str | None = None, folder: Path = HERE.parent) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        log, timings = Path(scratch, "log"), Path(scratch, "timings")
        environment = os.environ | {
            "BLACKWELL_CTS_CACHE": cache or scratch,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # whatever else is installed is not the suite's cost
            "PYTHONPATH": os.pathsep.join([str(HERE), str(HERE.parent / "src")]),
            "STOPWATCH": str(timings),
        }
        command = [sys.executable, "-m", "pytest", "-q", "-p", "xdist", "-p", "stopwatch", *arguments]
        started = time.perf_counter()
        with log.open("w") as output:
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            sys.exit(f"{log.read_text()[-4000:]}\npytest {' '.join(arguments)} did not pass, after {seconds:.1f} s")
        return Run(seconds, usage.ru_maxrss / 2**20, **json.loads(timings.read_text()))


def run_empty_items(count: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        source = f"import pytest\n@pytest.mark.parametrize('n', range({count}))\ndef test_nothing(n): pass\n"
        Path(folder, "test_nothing.py").write_text(source)
        return run_pytest(folder=Path(folder))


def show(what: str, value: float, unit: str, target: float | None = None) -> None:
    verdict = f"target {target:g} {unit}: {'met' if value <= target else 'MISSED'}" if target else ""
    print(f"{what:<62}{value:8.2f} {unit:<4}{verdict}", flush=True)


def smoke(device: str, is_gpu: bool, workers: int) -> None:
    run = run_pytest(f"--device={device}", "-m", "smoke", *(() if is_gpu else (f"-n{workers}",)))
    show(f"-m smoke{'' if is_gpu else f' -n {workers}'}, {run.cases} cases", run.seconds, "s", 10 if is_gpu else 45)


def default(device: str, is_gpu: bool, workers: int) -> None:
    run = run_pytest(f"--device={device}", f"-n{workers}")
    show(f"default run, -n {workers}, {run.cases} cases", run.seconds, "s", 60 if is_gpu else 300)
    show("  its largest process", run.peak_gib, "GiB", None if is_gpu else 2)


def tiles(device: str, is_gpu: bool, workers: int) -> None:
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (run_pytest(f"--device={device}", *TILE_CASES, cache=cache) for _ in range(2))
    empty = run_empty_items(warm.cases)
    ratio, milliseconds = (3, 9) if is_gpu else (None, None)
    print(f"{warm.cases} TMA tile cases in one process")
    for title, measure in ("the cases alone", "case_seconds"), ("the whole command, with start-up", "seconds"):
        each_cold, each_warm, each_empty = (1000 * getattr(run, measure) / run.cases for run in (cold, warm, empty))
        print(f"  {title}")
        show("    a case, cold", each_cold, "ms", milliseconds)
        show("    a case, warm", each_warm, "ms")
        show("    an empty item", each_empty, "ms")
        show("    warm against empty", each_warm / each_empty, "x", ratio)
    if is_gpu and importlib.util.find_spec("triton"):
        command = [sys.executable, HERE / "triton_case.py", device.partition(":")[2] or "0"]
        show("  a Triton case, cold, without start-up", 1000 * float(subprocess.check_output(command)), "ms")


def main() -> None:
    rows = {row.__name__: row for row in (smoke, default, tiles)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="gpu:0", help="one device, as the suite names it (default: gpu:0)")
    parser.add_argument("--only", choices=rows, action="append", help="measure this row; may be repeated")
    options = parser.parse_args()
    is_gpu = options.device.startswith("gpu")
    print(f"{options.device}, {len(os.sched_getaffinity(0))} cores")
    for name in options.only or rows:
        rows[name](options.device, is_gpu, workers=8 if is_gpu else 2)


if __name__ == "__main__":
    main()

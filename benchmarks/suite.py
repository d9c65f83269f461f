"""How long the `blackwell-cts` command takes, as whole processes.

    python benchmarks/suite.py --device gpu:0
    python benchmarks/suite.py --device model --baseline ../older-checkout

With --baseline, another checkout runs the same commands beside this one. The tile cases are also set beside as many
empty pytest items, and beside `triton_case.py` where Triton is installed.
"""

import argparse
import compileall
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TILE_CASES = [f"tests/conformance/tma/test_{name}.py" for name in ("tiled_loads", "tiled_stores")]
SIX_MODELS = ",".join(f"model:sm_{number}a" for number in (90, 100, 103, 110, 120, 121))


@dataclass(frozen=True)
class Run:
    seconds: float  # of the whole command
    cpu_seconds: float  # of all its processes
    pytest_cpu_seconds: float  # without those that hold the GPUs' contexts, which spin while they wait
    controller_cpu_seconds: float  # which no number of workers can shorten
    peak_gib: float  # of its largest process
    cases: int  # that were not skipped
    case_seconds: float  # from the first case's body to the last case's end, so without collection and the context
    output: str


class Checkout:
    """It runs as an installed copy does: with its package's bytecode, and without the unit tests' conftest.py."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder.resolve()
        self.empty_the_cache()
        compileall.compile_dir(self.folder / "src", quiet=1)

    def empty_the_cache(self) -> None:
        self._cache = tempfile.TemporaryDirectory()

    def run(self, *arguments: str, only: list[str] | None = None, as_eight_gpus: bool = False) -> Run:
        path = [HERE, self.folder / "src", *([HERE / "one_gpu_as_eight"] if as_eight_gpus else [])]
        environment = {"BLACKWELL_CTS_CACHE": self._cache.name}
        return timed(["blackwell_cts", "--noconftest", *arguments], path, environment, only)


def timed(command: list[str], path: list[Path], environment: dict[str, str], only: list[str] | None = None) -> Run:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        if only:
            Path(scratch, "only").write_text("\n".join(only))
        environment = os.environ | environment
        environment |= {
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # whatever else is installed is not the suite's cost
            "PYTEST_PLUGINS": "xdist.plugin,stopwatch",
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPATH": os.pathsep.join(filter(None, [*map(str, path), os.environ.get("PYTHONPATH")])),
            "STOPWATCH": scratch,
        }
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", *command, "-q"], cwd=scratch, env=environment, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
        if status:
            sys.exit(f"{output[-4000:]}\n{' '.join(command)} did not pass, after {seconds:.1f} s")
        times = {file.stem: json.loads(file.read_text()) for file in Path(scratch).glob("*.json")}
    return Run(
        seconds,
        usage.ru_utime + usage.ru_stime,
        sum(each["cpu_seconds"] for each in times.values()),
        times["controller"]["cpu_seconds"],
        usage.ru_maxrss / 2**20,
        times["controller"]["cases"],
        times["controller"]["case_seconds"],
        output,
    )


def show(what: str, run: Run) -> None:
    print(
        f"  {what:<38}{run.cases:7,} cases {run.seconds:7.2f} s  CPU {run.cpu_seconds:6.1f} s "
        f"({run.pytest_cpu_seconds:.1f} in pytest, {run.controller_cpu_seconds:.1f} in its controller)  "
        f"{run.peak_gib:.2f} GiB",
        flush=True,
    )


def median_of(runs: list[Run]) -> Run:
    middle = statistics.median_low(run.seconds for run in runs)
    return next(run for run in runs if run.seconds == middle)


def smoke(device: str, checkouts: list[Checkout]) -> None:
    """-m smoke, with a report"""
    for checkout in checkouts:
        checkout.empty_the_cache()
        cold, *warm = (checkout.run(f"--device={device}", "-m", "smoke", "--report=out") for _ in range(4))
        show(f"{checkout.name}, cold", cold)
        show(f"{checkout.name}, warm, median of 3", median_of(warm))


def default(device: str, checkouts: list[Checkout]) -> None:
    """The default run, with a report; -n 8 on a GPU, and -n 2 on the model"""
    arguments = f"--device={device}", "-n8" if device.startswith("gpu") else "-n2", "--report=out"
    for checkout in checkouts:
        checkout.empty_the_cache()
        for cache in "cold", "warm":
            show(f"{checkout.name}, {cache}", checkout.run(*arguments))


def listing(device: str, checkouts: list[Checkout]) -> None:
    """Listing -m smoke on the model, median of 5"""
    for checkout in checkouts:
        one, six = (
            median_of([checkout.run(f"--device={models}", "-m", "smoke", "--collect-only") for _ in range(5)])
            for models in ("model", SIX_MODELS)
        )
        times = f"{one.seconds:.2f} s for one device, {six.seconds:.2f} s for six"
        print(f"  {checkout.name}: {times}: {six.seconds / one.seconds:.2f} times", flush=True)


def eight_gpus(device: str, checkouts: list[Checkout]) -> None:
    """The default run at -n 8, on a fake driver that lists one GPU eight times; no rate cases, which need it alone"""
    if not device.startswith("gpu"):
        print("  needs a GPU")
        return
    checkout, arguments = checkouts[0], ("-n8", "-m", "not rate")
    checkout.run("--device=gpu:0", *arguments)  # fills the cache
    one, eight = (checkout.run(f"--device={gpus}", *arguments, as_eight_gpus=True) for gpus in ("gpu:0", "gpu"))
    show("one GPU", one)
    show("eight GPUs", eight)
    in_all, in_pytest = eight.cpu_seconds / one.cpu_seconds, eight.pytest_cpu_seconds / one.pytest_cpu_seconds
    print(f"  {in_all:.1f} times the CPU time, or {in_pytest:.1f} in pytest", flush=True)


def same_cases(device: str, checkouts: list[Checkout]) -> None:
    """The default run's cases that both checkouts have, at -n 2"""
    if len(checkouts) < 2:
        print("  needs --baseline")
        return
    ours, theirs = (set(each.run(f"--device={device}", "--collect-only").output.splitlines()) for each in checkouts)
    both = [line for line in ours & theirs if "::" in line]
    for checkout in checkouts:
        checkout.empty_the_cache()
    for cache in "cold", "warm":
        runs = [checkout.run(f"--device={device}", "-n2", only=both) for checkout in checkouts]
        for checkout, run in zip(checkouts, runs, strict=True):
            show(f"{checkout.name}, {cache}", run)
        print(f"  {cache}: {runs[0].cpu_seconds / runs[1].cpu_seconds:.2f} of the baseline's CPU time", flush=True)


def tiles(device: str, checkouts: list[Checkout]) -> None:
    """Milliseconds for each TMA tile case, in one process and without start-up"""
    checkouts[0].empty_the_cache()
    cold, warm = (checkouts[0].run(f"--device={device}", "-n0", *TILE_CASES) for _ in range(2))
    with tempfile.TemporaryDirectory() as folder:
        source = f"import pytest\n@pytest.mark.parametrize('n', range({warm.cases}))\ndef test_nothing(n): pass\n"
        Path(folder, "test_nothing.py").write_text(source)
        empty = timed(["pytest", folder], [HERE], {})
    for name, run in ("cold", cold), ("warm", warm), ("an empty pytest item", empty):
        print(f"  {name:<38}{1000 * run.case_seconds / run.cases:7.2f}", flush=True)
    if device.startswith("gpu") and importlib.util.find_spec("triton"):
        command = [sys.executable, HERE / "triton_case.py", device.partition(":")[2] or "0"]
        print(f"  {'a Triton case, cold':<38}{1000 * float(subprocess.check_output(command)):7.2f}")


def main() -> None:
    rows = {row.__name__: row for row in (smoke, default, eight_gpus, listing, same_cases, tiles)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="gpu:0", help="one device, as the suite names it (default: gpu:0)")
    parser.add_argument("--baseline", type=Path, metavar="DIR", help="another checkout of the suite")
    parser.add_argument("--only", choices=rows, action="append", help="measure this row; may be repeated")
    options = parser.parse_args()
    checkouts = [Checkout("this checkout", HERE.parent)]
    if options.baseline:
        checkouts.append(Checkout("baseline", options.baseline))
    print(f"{options.device}, {len(os.sched_getaffinity(0))} cores")
    for name in options.only or rows:
        print(rows[name].__doc__)
        rows[name](options.device, checkouts)


if __name__ == "__main__":
    main()

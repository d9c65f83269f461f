"""How long the `blackwell-cts` command takes, as whole processes.

    python benchmarks/suite.py --device gpu:0
    python benchmarks/suite.py --device model --baseline ../older-checkout

With --baseline, another checkout runs the same commands beside this one. The tile cases are also set beside as many
empty pytest items, and beside `triton_case.py` where Triton is installed.
"""

import argparse
import compileall
import importlib.util
import os
import re
import statistics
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
    cpu_seconds: float  # of all its processes
    first_cpu_seconds: float  # of its first process: the supervisor, or an older release's controller
    peak_gib: float  # of its largest process
    cases: int  # that passed
    case_seconds: float  # from the first case's body to the last case's end, so without collection and the context


class Checkout:
    """It runs as an installed copy does: with its package's bytecode, and without the unit tests' conftest.py."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder.resolve()
        self.empty_the_cache()
        compileall.compile_dir(self.folder / "src", quiet=1)

    def empty_the_cache(self) -> None:
        self._cache = tempfile.TemporaryDirectory()

    @property
    def is_cold(self) -> bool:
        return not os.listdir(self._cache.name)

    def run(self, *arguments: str, cores: int | None = None, repeats_gpu: bool = False) -> Run:
        path = [HERE, self.folder / "src", *([HERE / "repeated_gpu"] if repeats_gpu else [])]
        environment = {"BLACKWELL_CTS_CACHE": self._cache.name}
        return timed(["blackwell_cts", "--noconftest", *arguments], path, environment, cores)


def timed(command: list[str], path: list[Path], environment: dict[str, str], cores: int | None = None) -> Run:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        environment = os.environ | environment
        environment |= {
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # whatever else is installed is not the suite's cost
            "PYTEST_PLUGINS": "xdist.plugin,stopwatch",
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPATH": os.pathsep.join(filter(None, [*map(str, path), os.environ.get("PYTHONPATH")])),
            "STOPWATCH": scratch,
        }
        on_cores = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]
        started = time.perf_counter()
        process = subprocess.Popen(
            [*on_cores, sys.executable, "-m", *command, "-q"], cwd=scratch, env=environment, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
        if status:
            sys.exit(f"{output[-4000:]}\n{' '.join(command)} did not pass, after {seconds:.1f} s")
        first, cases = (float(Path(scratch, name).read_text()) for name in ("first_process", "cases"))
    passed = int(re.findall(r"([0-9,]+) passed", f"0 passed {output}")[-1].replace(",", ""))
    return Run(seconds, usage.ru_utime + usage.ru_stime, first, usage.ru_maxrss / 2**20, passed, cases)


def show(what: str, run: Run) -> None:
    print(
        f"  {what:<44}{run.cases:7,} cases {run.seconds:7.2f} s  CPU {run.cpu_seconds:6.1f} s "
        f"({run.first_cpu_seconds:.2f} in its first process)  {run.peak_gib:.2f} GiB",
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
    for cache in "cold", "warm", "warm", "warm":
        for checkout in checkouts:
            show(f"{checkout.name}, {cache}", checkout.run(*arguments))


def node(device: str, checkouts: list[Checkout]) -> None:
    """Warm runs on a fake driver that repeats one GPU, without the cases that need it alone or keep it busy"""
    for checkout in checkouts:
        # An older release has no marker for the screen.
        has_screen = (checkout.folder / "tests/conformance/screen").exists()
        cases = "-m", "not exclusive and not screen" if has_screen else "not exclusive"
        if checkout.is_cold:
            checkout.run("--device=gpu:0", *cases)
        for gpus, cores in (1, 8), (2, 16), (1, 8), (2, 16), (8, 16):
            names = ",".join(f"gpu:{ordinal}" for ordinal in range(gpus))
            run = checkout.run(f"--device={names}", *cases, cores=cores, repeats_gpu=True)
            show(f"{checkout.name}, {gpus} on {cores} cores", run)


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
    rows = {row.__name__: row for row in (smoke, default, node, tiles)}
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

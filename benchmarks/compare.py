"""Time `blackwell-cts compare` on a fleet's reports, beside only parsing the same files with `json`.

    python benchmarks/compare.py [--reports 1000] [--gpus 8] [--cases 4000]

The reports are made up, by the suite's own writer, in a temporary folder (2.4 MB each).
Each GPU has 300 observations. One node in a hundred has a GPU that fails, and another one that gives other bits.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from blackwell_cts.device import DeviceInfo
from blackwell_cts.report.document import FILE_NAME, to_json
from blackwell_cts.report.results import Case, DeviceResults, Outcome, Run
from blackwell_cts.report.verdict import judge

ONLY_PARSE = "import json, sys\nfor folder in sys.argv[1:]: json.loads(open(folder + '/report.json', 'rb').read())"


def gpu_results(ordinal, count):
    info = DeviceInfo(f"gpu:{ordinal}", "sm_100a", True, "NVIDIA B200", 148, f"GPU-NODE-{ordinal}", "580.178.04")
    cases = []
    for number in range(count):
        name = f"test_swizzle_moves_each_chunk_by_its_row[{info.name}-dtype=bfloat16-span=128-case={number}]"
        digest = hashlib.sha256(str(number).encode()).hexdigest()[:16]
        case = Case(f"tests/conformance/tma/test_file_{number // 50}.py::{name}", info.name, "tma", "witness")
        case.outcome, case.reason, case.digest, case.exact = Outcome.PASSED, "", digest, number % 5 > 0
        case.observations = {"fill": [number, 0x7FF7]} if number < 300 else {}
        cases.append(case)
    return DeviceResults(info, cases)


def node_report(gpus, cases, trouble=None):
    run = Run("0.1.0", "13.0", "NODE", devices=[gpu_results(ordinal, cases) for ordinal in range(gpus)])
    for case in run.devices[-1].cases[::7] if trouble else ():
        case.digest = case.digest[::-1]
        if trouble == "fails":
            case.outcome, case.reason = Outcome.FAILED, "result: 1 of 2048 elements differ"
    return to_json(run, judge(run))


def measure(name, *arguments):
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    cpu, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"{name:<24}{time.perf_counter() - start:6.1f} s{cpu:6.1f} s of CPU{peak:6.0f} MiB")
    return output


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"reports": 1000, "gpus": 8, "cases": 4000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    texts = {trouble: node_report(options.gpus, options.cases, trouble) for trouble in (None, "fails", "differs")}
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, f"node{node:04}") for node in range(options.reports)]
        for node, folder in enumerate(folders):
            folder.mkdir()
            text = texts[{0: "differs", 50: "fails"}.get(node % 100)]
            (folder / FILE_NAME).write_text(text.replace("NODE", folder.name))
        measure("json.loads alone", "-c", ONLY_PARSE, *folders)
        output = measure("blackwell-cts compare", "-m", "blackwell_cts", "compare", *folders)
    print(output.replace(f"{scratch}/", "").splitlines()[-1])


if __name__ == "__main__":
    main()

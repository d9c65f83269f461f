"""How many rare defects the suite names, beside a burn-in GEMM that has the same ones.

Usage: python benchmarks/defects.py --seed N [--draw field|million] [--tools screen soak peer default] [--json FILE]

Each defect flips a bit in one lane of its own SM, and up to 100 share a run. Every SM carries the tests of them all,
which slows the suite and the peer alike. Planted defects show nothing of heat or voltage.
"""

import argparse
import json
import math
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import defects_draw
import defects_peer

from blackwell_cts import open_device
from blackwell_cts.defects.rare import RareDefects

DRAWS = {"field": defects_draw.as_in_the_field, "million": defects_draw.one_in_a_million}
MOST_IN_A_RUN = 100
TOOLS = {
    "screen": "-m screen, which is part of the default run, and compiles in parallel for the soak",
    "default": "the default run",
    "soak": "-m soak",
    "peer": "GEMMs, which share the soak's time",
}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--seed", type=int, required=True, help="of the draw, and of the screen")
    add("--draw", choices=DRAWS, default="field", help="as defects are found, or one result in 2^20 in every unit")
    add("--count", type=int, default=200)
    add("--tools", nargs="+", choices=TOOLS, default=["screen", "soak", "peer"], help=str(TOOLS))
    add("--seconds", type=float, default=60, help="of the soak, and of the peer, in each run")
    add("--gemms", nargs="+", choices=defects_peer.GEMMS, default=["fp32", "fp64", "bf16"])
    add("--runs", nargs="+", type=int, metavar="N", help="only these of the runs that the defects fill, from 1")
    add("--device", default="gpu:0", help="a Hopper, if the peer runs in bf16; model:sm_90a rehearses")
    add("--json", type=Path, metavar="FILE", help="for every defect and who named it; written after each step")
    add("--suite-option", action="append", default=[], metavar="OPTION", help="for the suite, as --suite-option=-n4")
    return parser.parse_args()


def in_runs(drawn, sm_count):
    """Each run's defects, by SM. A fifth of the SMs stay sound. Like triggers share a run, and so their tests."""
    size = math.ceil(len(drawn) / math.ceil(len(drawn) / min(MOST_IN_A_RUN, sm_count * 4 // 5)))
    ordered = sorted(drawn, key=lambda defect: defects_draw.TRIGGERS.index(defect.kind))
    return [
        {index * sm_count // size: defect for index, defect in enumerate(ordered[start : start + size])}
        for start in range(0, len(ordered), size)
    ]


def named_by_the_suite(tool, planted, option):
    selection = {"screen": ["-m", "screen"], "default": [], "soak": ["-m", "soak", f"--soak={option.seconds}s"]}[tool]
    with tempfile.TemporaryDirectory() as folder:
        drawn, report = Path(folder, "drawn"), Path(folder, "report.json")
        drawn.write_bytes(pickle.dumps(planted))
        paths = [str(Path(__file__).resolve().parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {"DRAWN_DEFECTS": str(drawn), "PYTHONPATH": os.pathsep.join(paths)}
        command = [sys.executable, "-m", "blackwell_cts", "-p", "defects_plugin", "--plant=drawn", *selection]
        command += ["--format=pytest"]
        command += [f"--device={option.device}", "--every-sm", f"--screen-seed={option.seed}", f"--report={folder}"]
        done = subprocess.run([*command, *option.suite_option], env=environment, capture_output=True, text=True)
        if done.returncode not in (0, 1) or not report.exists():
            raise SystemExit(f"the suite ended with {done.returncode}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
        (device,) = json.loads(report.read_text())["devices"]
    named = {suspect["sms"][0] for suspect in device["suspect_sms"] if len(suspect["sms"]) == 1}
    counts, screened = done.stdout.strip().splitlines()[-1].strip("= "), sum(device["screened"].values())
    # A defect should only ever change results. Anything else has kept some cases from running, and spoils the count.
    mishaps = sorted(set(re.findall(r"^E +\S*?(?:KernelFault|Error): .{0,200}", done.stdout, re.MULTILINE)))
    mishaps = [line for line in mishaps if "AssertionError" not in line]
    return named, [f"{counts}; {screened:.1e} results screened", *mishaps[:5]]


def seen_by_the_peer(planted, option):
    with open_device(option.device) as device:
        burns = [defects_peer.burn(device, name, planted, option.seconds / len(option.gemms)) for name in option.gemms]
    return set().union(*(sms for sms, _ in burns)), [speed for _, speed in burns]


def print_table(title, groups, found, tools):
    print(f"\n| {title} | planted | {' | '.join(tools)} |\n|---|--:|{'--:|' * len(tools)}")
    for name, defects in groups.items():
        if defects:
            counts = [sum(tool in found[defect] for defect in defects) for tool in tools]
            cells = " | ".join(f"{count} ({count / len(defects):.0%})" for count in counts)
            print(f"| {name} | {len(defects)} | {cells} |")


def print_results(found, false_alarms, tools):
    by_unit = {unit: [defect for defect in found if defect.unit == unit] for unit in defects_draw.UNITS}
    by_trigger = {kind: [defect for defect in found if defect.kind == kind] for kind in defects_draw.TRIGGERS}
    print_table("unit", by_unit | {"all": list(found)}, found, tools)
    print_table("trigger", by_trigger, found, tools)
    print(f"\nSound SMs that were named: {'; '.join(false_alarms) or 'none'}")
    if of_the_suite := set(tools) - {"peer"}:
        print("\nMissed by the suite:")
        for defect in sorted(found, key=str):
            if missed := [tool for tool in tools if tool in of_the_suite - found[defect]]:
                print(f"  {defect} (missed by {', '.join(missed)}{'; the peer saw it' * ('peer' in found[defect])})")


def write_json(option, product, found, false_alarms, notes):
    defects = [
        {"unit": it.unit, "instruction": it.instruction.name, "trigger": it.kind, "when": it.when, "found": sorted(by)}
        for it, by in found.items()
    ]
    settings = {name: getattr(option, name) for name in ("seed", "draw", "count", "tools", "seconds", "gemms")}
    document = settings | {"product": product, "notes": notes, "false_alarms": false_alarms, "defects": defects}
    option.json.write_text(json.dumps(document, indent=1))


def main():
    option = parse_arguments()
    with open_device(option.device) as device:
        info = device.info
    runs = in_runs(DRAWS[option.draw](option.seed, option.count, info.target), info.sm_count)
    found, false_alarms, notes = {}, [], []
    for number, run in enumerate(runs, 1):
        if option.runs and number not in option.runs:
            continue
        planted = RareDefects(tuple(defect.on(sm) for sm, defect in run.items()))
        found |= {defect: set() for defect in run.values()}
        for tool in option.tools:
            started = time.monotonic()
            sms, lines = (
                seen_by_the_peer(planted, option) if tool == "peer" else named_by_the_suite(tool, planted, option)
            )
            for sm in sms & run.keys():
                found[run[sm]].add(tool)
            false_alarms += [f"SM {sm} by {tool} in run {number}" for sm in sorted(sms - run.keys())]
            head = f"Run {number} of {len(runs)}, {tool}: {len(sms & run.keys())} of {len(run)}"
            notes.append("\n  ".join([f"{head}, in {time.monotonic() - started:.0f} s", *lines]))
            print(notes[-1], flush=True)
            if option.json:
                write_json(option, info.product, found, false_alarms, notes)
    print(f"\n{info.product}, seed {option.seed}")
    print_results(found, false_alarms, option.tools)


if __name__ == "__main__":
    main()

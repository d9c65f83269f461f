"""Write docs/coverage.md from the collected cases: `python -m tools.coverage_page`. With `--check`, only compare."""

import contextlib
import io
import sys
from collections import Counter, defaultdict

import pytest

from blackwell_cts import paths, silicon
from blackwell_cts.plugin.traits import TRAITS, options_for
from blackwell_cts.report.results import FAMILIES, GRADES

from .ledger import page as ledger

PAGE = paths.SUITE_ROOT / "docs/coverage.md"
TARGETS = ("sm_100a", "sm_90a")
KINDS = (*GRADES, "observed")

INTRODUCTION = """\
# Coverage

The cases of each test file by evidence grade, and [the instructions that they execute](#instructions).
`python -m tools.coverage_page` writes this page from the tests.

## Cases

| grade | meaning |
|---|---|
{grades}
| observed | it records what the specification leaves open, and never counts as a pass |

[Adding a test](adding-a-test.md#grades) says how each is checked.
The `silicon` cases have passed on these GPUs only: {gpus}.
Of the graded cases that apply to sm_100a, {shares}.

The counts are for the default run on a GPU. "On request" is what `--exhaustive`, `--allow-faults`, `--soak` and
`-m codegen` add on sm_100a.
`-m silicon` selects a grade. To list a file's cases: `blackwell-cts --device model --collect-only -q FILE`.
"""


class Counts:
    def __init__(self):
        self.files = defaultdict(lambda: defaultdict(Counter))  # family, file, (target, kind)

    def pytest_collection_finish(self, session):
        for item in session.items:
            traits = item.stash.get(TRAITS, None)
            if traits and not traits.lacks:
                kind = "observed" if "observed" in traits.markers else traits.grade
                file = item.path.relative_to(paths.CONFORMANCE).as_posix()
                if options_for(traits.markers, on_gpu=True) or "codegen" in traits.markers:
                    kind = "on request"
                self.files[traits.family][file][traits.device.target, kind] += 1


def row(name, counts):
    cells = [
        ", ".join(f"{counts[target, kind]:,} {kind}" for kind in KINDS if counts[target, kind]) for target in TARGETS
    ]
    extra = counts[TARGETS[0], "on request"]
    return f"| {name} | {' | '.join(cell or '-' for cell in cells)} | {f'{extra:,}' if extra else '-'} |"


def introduction(counts):
    graded = sum(counts[TARGETS[0], grade] for grade in GRADES)
    return INTRODUCTION.format(
        grades="\n".join(f"| {grade} | {meaning} |" for grade, meaning in GRADES.items()),
        gpus=", ".join(f"{gpu.product} ({gpu.target})" for gpu in silicon.pass_lists()),
        shares=", ".join(f"{counts[TARGETS[0], grade] / graded:.1%} are `{grade}`" for grade in GRADES),
    )


def page():
    counts = Counts()
    devices = ",".join(f"model:{target}" for target in TARGETS)
    arguments = [str(paths.CONFORMANCE), f"--device={devices}", "--exhaustive", "--soak=1", "--collect-only", "-qq"]
    arguments += ["-m", "codegen or not codegen"]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exit_code = pytest.main([*arguments, "-p", "no:cacheprovider"], plugins=[counts])
    if exit_code:
        sys.exit(output.getvalue())
    lines = [f"| file | {' | '.join(TARGETS)} | on request |", "|---|---|---|--:|"]
    everything = Counter()
    for family in sorted(counts.files, key=list(FAMILIES).index):
        for file, counted in sorted(counts.files[family].items()):
            lines.append(row(f"[{file}](../tests/conformance/{file})", counted))
            everything += counted
    return "\n".join([introduction(everything), *lines, row("**all**", everything), "", *ledger.lines()]) + "\n"


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        sys.exit("docs/coverage.md is out of date: run `python -m tools.coverage_page`")

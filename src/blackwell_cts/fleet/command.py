"""`blackwell-cts compare`: its options, the reports that they name, and the files that it writes."""

import argparse
import gc
from pathlib import Path

from blackwell_cts.files import write_atomically
from blackwell_cts.fleet import document, page, summary
from blackwell_cts.fleet.comparison import compare
from blackwell_cts.fleet.matrices import GivenTwice
from blackwell_cts.fleet.rates import SERIOUS_MARGIN
from blackwell_cts.report.rulings import Status
from blackwell_cts.report.schema import FILE_NAME
from blackwell_cts.report.wording import printable

# These names differ from those of a run's files, so that a mistyped folder loses no report.
_WRITERS = {"compare.json": document.to_json, "compare.html": page.to_html}


def run(parser: argparse.ArgumentParser, arguments: list[str]) -> tuple[list[str], int]:
    """Run the subcommand, and return the lines to show and the exit code."""
    options = _parse(parser, arguments)
    output: Path | None = options.report
    gc.disable()  # reports hold no cycles, and looking for some would take a quarter of the time
    try:
        if output:
            output.mkdir(parents=True, exist_ok=True)
            for name in _WRITERS:  # an earlier answer must not outlive a comparison that fails
                (output / name).unlink(missing_ok=True)
        paths = [path for path in options.reports if not _is_only_output(path, output)]
        reports = [_reports_in(path, output) for path in paths or options.reports]
        comparison = compare(reports, expected_nodes=options.expect_nodes, rate_margin=options.rate_margin / 100)
    except OSError as error:
        parser.error(printable(f"{error.filename}: {error.strerror}"))
    except GivenTwice as error:
        parser.error(printable(str(error)))
    finally:
        gc.enable()

    *lines, ending = summary.lines(comparison, everything=options.all)
    if output:
        try:
            for name, write in _WRITERS.items():
                write_atomically(output / name, write(comparison).encode(errors="backslashreplace"))
        except OSError as error:
            return [*lines, ending, f"UNUSABLE: the report could not be written: {error}"], Status.UNUSABLE.exit_code
        lines += [f"Report: {output / 'compare.html'}", ""]
    return [*lines, ending], comparison.verdict.exit_code


def _parse(parser: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    parser.description = (
        "Show what differs. Two paths with reports of the same devices are read as before and after, by their start "
        "times; otherwise each device is compared with the rest. Exits 1 on a regression or an outlier, and "
        "if any run did not pass, except a run that is read as `before`."
    )
    add = parser.add_argument
    add("reports", nargs="+", type=Path, metavar="REPORT", help="a folder that a run wrote, or a folder of those")
    add("--all", action="store_true", help="list every case, not the first few of each kind")
    add("--expect-nodes", type=int, metavar="N", help="fail unless exactly N nodes reported, each with as many GPUs")
    margin_help = "fail a GPU that is this much slower than identical GPUs, or than before (default: %(default).0f)"
    add("--rate-margin", type=float, default=100 * SERIOUS_MARGIN, metavar="PERCENT", help=margin_help)
    add("--report", type=Path, metavar="DIR", help=f"write {' and '.join(_WRITERS)} to this folder")
    options = parser.parse_intermixed_args(arguments)
    if options.expect_nodes is not None and options.expect_nodes < 1:
        parser.error("--expect-nodes takes a count of 1 or more")
    if not 1 <= options.rate_margin <= 100:
        parser.error("--rate-margin takes a percentage from 1 to 100, such as 15")
    return options


def _reports_in(path: Path, output: Path | None) -> list[Path]:
    """The reports that a path stands for. A folder with no report.json has a folder or a JSON file for each node."""
    if not path.is_dir() or (path / FILE_NAME).exists():
        return [path]
    nodes = [
        child
        for child in sorted(path.iterdir())
        if (child.is_dir() or child.suffix == ".json") and not child.name.startswith(".")
        if not _is_only_output(child, output)
    ]
    return nodes or [path]


def _is_only_output(path: Path, output: Path | None) -> bool:
    """Whether a path holds only this command's output, as when `reports/*` matches `--report reports/summary`."""
    if path.name in _WRITERS:
        return True
    is_output = output is not None and path.resolve() == output.resolve()
    return is_output and not any(path.glob("*.json")) and not any(path.glob(f"*/{FILE_NAME}"))

"""The files of a reproducer."""

import itertools
import shlex
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import jinja2
import numpy as np

from blackwell_cts import paths
from blackwell_cts.device.compiler import nvrtc_version
from blackwell_cts.errors import Miscompile
from blackwell_cts.health import Identity
from blackwell_cts.repro.launches import Code
from blackwell_cts.repro.oracle import Reproducer, described
from blackwell_cts.repro.program import LaunchText, braces, c_string
from blackwell_cts.repro.recording import Recording
from blackwell_cts.repro.refusal import Refusal
from blackwell_cts.version import __version__

BUILD = "nvcc -O3 -o repro repro.cu"
_TEMPLATES = Path(__file__).with_name("templates")
_CAUTION = (
    "The model's result for this case rests on a reading of the specification that no GPU has confirmed. "
    "If every SM gives the same other result, try a second GPU before blaming the first."
)


@dataclass
class _Files:
    contents: dict[str, bytes] = field(default_factory=dict)

    def add(self, path: str, data: bytes) -> str:
        """Add a file and return its path, which gets a number if `path` already holds other data."""
        plain = PurePosixPath(path)
        numbered = (str(plain.with_stem(f"{plain.stem}_{number}")) for number in itertools.count(2))
        return next(each for each in itertools.chain([path], numbered) if self.contents.setdefault(each, data) == data)

    def add_code(self, code: Code, kernel: str) -> str:
        """Add a kernel's PTX, cubin and sources. Returns the path of the PTX and cubin, without the suffix."""
        name = code.source.stem if code.source else kernel
        path = self.add(f"kernels/{name}.cubin", code.binary.cubin).removesuffix(".cubin")
        self.contents[f"{path}.ptx"] = code.binary.ptx.encode()
        if code.source:
            source = paths.KERNELS / code.source
            for file in source, *source.parent.glob("*.cuh"), *paths.KERNELS.glob("include/*.cuh"):
                self.add(f"kernels/{file.relative_to(paths.KERNELS)}", file.read_bytes())
        return path


def files_of(reproducer: Reproducer, identity: Identity | None) -> dict[str, bytes]:
    case, source, files = reproducer.case, reproducer.source, _Files()
    code_paths = {launch.code: files.add_code(launch.code, launch.kernel) for launch in source.expected}
    facts = {
        "version": __version__,
        "nvrtc": nvrtc_version(),
        "build": BUILD,
        "harness": "\n".join(part.read_text(encoding="utf-8") for part in sorted(_TEMPLATES.glob("harness/*.cu"))),
        "case": str(case.id) + ("" if case.screen_seed is None else f" --screen-seed {case.screen_seed}"),
        "specifications": case.specifications,
        "device": case.recording.device,
        "identity": identity,
        "target": source.device.target,
        "seen": what_was_seen(reproducer),
        "checked": what_is_checked(reproducer),
        "caution": caution(reproducer),
        "codes": {path: code for code, path in code_paths.items()},
        "launches": [
            LaunchText(launch, expected, code_paths[launch.code], source.placeholders, source.timed, files.add)
            for launch, expected in source.expected.items()
        ],
    }
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"braces": braces, "c_string": c_string, "shell": shlex.join}
    for name in "repro.cu", "README.md":
        files.add(name, templates.get_template(f"{name}.j2").render(facts).encode())
    return files.contents


def what_was_seen(reproducer: Reproducer) -> str:
    run = reproducer.case.recording.run
    return "\n".join(described(error) for error in (run.disagreement, run.error) if error) or "The case passed."


def what_is_checked(reproducer: Reproducer) -> str:
    source = reproducer.source
    known, compared = _bit_counts(source)
    origin = f"the SMs of {source.device.name} that passed" if source.device.is_hardware else "the suite's CPU model"
    if not known:
        text = "No bit of the result has just one right value, so the SMs are only compared with one another."
    elif known == compared:
        text = f"All {known:,} bits of the results have expected values, from {origin}."
    else:
        text = f"{known:,} of {compared:,} bits have expected values, from {origin}. On the rest the SMs must agree."
    if source.timed:
        text += f" Each SM's cycles must be within {source.timed.margin:.0%} of the median's."
    return text


def caution(reproducer: Reproducer) -> str:
    if isinstance(reproducer.case.recording.rejection, Miscompile):  # no GPU is under suspicion
        return ""
    is_from_model = not reproducer.source.device.is_hardware and _bit_counts(reproducer.source)[0]
    return _CAUTION if is_from_model and reproducer.case.grade == "provisional" else ""


def _bit_counts(source: Recording) -> tuple[int, int]:
    """How many bits have an expected value, and how many are compared."""

    def count(mask: bytes) -> int:
        return int(np.bitwise_count(np.frombuffer(mask, np.uint8)).sum())

    pairs = [pair for launch, wanted in source.expected.items() for pair in zip(launch.outputs, wanted, strict=True)]
    return (
        sum(count(wanted.known) for _, wanted in pairs),
        sum(count(output.compared) if output.compared else 8 * len(wanted.known) for output, wanted in pairs),
    )


def check_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(f"{folder} exists and is not an empty folder: name a new one")


def write(folder: Path, files: dict[str, bytes]) -> None:
    """Write the files, and overwrite none. `repro.cu` comes last, so a folder that has it is complete."""
    for name in sorted(files, key=lambda name: name == "repro.cu"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("xb") as file:
            file.write(files[name])

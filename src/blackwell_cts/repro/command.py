"""The `repro` subcommand: record a case, and write its folder."""

import shlex
from pathlib import Path

from blackwell_cts.device import DeviceInfo
from blackwell_cts.health import Identity
from blackwell_cts.plugin.session import RunSuite
from blackwell_cts.repro import folder, oracle
from blackwell_cts.repro.case_id import find_case
from blackwell_cts.repro.recorder import record_case
from blackwell_cts.run.watch import Watch


def reproduce(
    text: str, device: str | None, into: Path, allow_faults: bool, seed: int, run_suite: RunSuite
) -> list[str]:
    """Write a reproducer of the case that `text` names, and return the lines to show. Raises Refusal or OSError."""
    case = find_case(text)
    folder.check_free(into)
    device = device or case.device or "gpu:0"
    reproducer = oracle.choose(device, lambda name: record_case(case, name, allow_faults, seed, run_suite))
    folder.write(into, folder.files_of(reproducer, _identity(reproducer.case.recording.device)))
    lines = [
        f"On {device}: {folder.what_was_seen(reproducer)}",
        folder.what_is_checked(reproducer),
        folder.caution(reproducer),
        "To build and run the reproducer:",
        f"  cd {shlex.quote(str(into.absolute()))} && {folder.BUILD} && ./repro",
    ]
    return "\n".join(filter(None, lines)).splitlines()


def _identity(info: DeviceInfo) -> Identity | None:
    """The GPU's serial number and place, or None for the model."""
    watch = Watch([info])
    watch.end()
    return watch.health[info.name].identity if info.is_hardware else None

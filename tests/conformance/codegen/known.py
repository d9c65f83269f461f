"""The list of known miscompiles, `known.toml`, whose head says what each member means."""

import functools
import re
from pathlib import Path
from typing import Literal

import msgspec


class Known(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    what: str
    versions: list[str]
    targets: list[str]
    seen_in: Literal["results", "SASS", "PTX"]
    mended: str | None = None
    needs: list[str] = []
    at_every_level: bool = False
    program: str = ""
    patterns: list[str] = []

    def is_expected_on(self, device):
        """It is, unless it has come back on a target where it was seen to be mended."""
        if not self.mended or device.target not in self.targets:
            return True
        return release_numbers(device.assembler_version) < release_numbers(self.mended)

    def describes(self, finding):
        if finding.is_wrong_unoptimised and not self.at_every_level:
            return False
        return any(re.fullmatch(pattern, finding.outline) for pattern in self.patterns)


@functools.cache
def known_miscompiles():
    return msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=dict[str, Known])


def name_of(finding, device):
    """The name of the known miscompile which explains a finding, or None."""
    listed = known_miscompiles().items()
    return next((name for name, known in listed if known.describes(finding) and known.is_expected_on(device)), None)


def release_numbers(release):
    return tuple(map(int, release.split(".")))

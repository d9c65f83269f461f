"""The members of report.json, for writing it and reading it. One that an earlier release lacks has a default.

After a change: python -m blackwell_cts.report.schema > docs/report.schema.json
"""

import json
from datetime import datetime
from typing import Annotated, Any, Final, Literal

import msgspec

from blackwell_cts.device import DeviceInfo
from blackwell_cts.health import Health
from blackwell_cts.report.results import Attempt, Outcome, Selection
from blackwell_cts.wrong_results import WrongResults

FORMAT: Final = "blackwell-cts report"
VERSION = 2
FILE_NAME = "report.json"


class SavedVerdict(msgspec.Struct, frozen=True):
    word: str
    exit_code: int
    summary: str
    reasons: tuple[str, ...] = ()
    cause: str = ""  # empty in a report from before release 0.3.0, like `action`
    action: str = ""


class SavedSources(msgspec.Struct, frozen=True):
    """The kernel sources that one test launched."""

    files: list[str]  # from the suite's root
    hash: str


class SavedRequirements(msgspec.Struct, frozen=True):
    targets: list[str] = []
    gpus: int | None = None


class SavedSuspect(msgspec.Struct, frozen=True):
    sms: list[int]
    cases: int = 0
    units: list[str] = []


class SavedUnit(msgspec.Struct, frozen=True):
    cases: int
    reached: str
    failures: dict[int, int]


class SavedSmMap(msgspec.Struct, frozen=True):
    probe: str
    reached: list[int]
    failed: list[int]


class SavedFailure(msgspec.Struct, frozen=True):
    message: str
    suspect: str
    specs: list[str]
    rerun: str
    cause: str = ""  # empty, like `action`, for a case that was waived or differed
    action: str = ""
    attempts: list[Attempt] = []


class SavedDevice(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    target: str
    is_hardware: bool
    product: str
    sm_count: int
    uuid: str
    driver: str
    is_exclusive: bool = False
    verdict: SavedVerdict
    totals: dict[Outcome, int] = {}
    # These six have an entry for each of the report's cases: None, if it was not selected for this device.
    outcomes: list[Outcome | None]
    grades: list[str | None]
    digests: list[str | None]
    exact: list[bool | None]
    reasons: list[str | None] = []
    ran_on: list[int | None] = []
    observations: dict[str, dict[str, Any]]
    barred: list[str] = []
    rates: dict[str, float] = {}
    screened: dict[str, int] = {}
    wrong_results: list[WrongResults] = []
    health: Health | None = None
    sm_sets: list[str] = []
    suspect_sms: list[SavedSuspect] = []
    units: dict[str, SavedUnit] = {}
    sm_maps: dict[str, list[SavedSmMap]] = {}
    failures: dict[str, SavedFailure] = {}

    @property
    def info(self) -> DeviceInfo:
        return DeviceInfo(self.name, self.target, self.is_hardware, self.product, self.sm_count, self.uuid, self.driver)


class SavedReport(msgspec.Struct, frozen=True, kw_only=True):
    """The report.json of one run of blackwell-cts. docs/reports.md describes each member."""

    format: Literal["blackwell-cts report"]
    version: Annotated[int, msgspec.Meta(ge=1, le=VERSION)]
    verdict: SavedVerdict
    suite: str
    nvrtc: str
    host: str
    started: Annotated[datetime, msgspec.Meta(tz=True)]
    seconds: float
    selection: Selection
    screen_seed: int | None = None
    required: SavedRequirements = msgspec.field(default_factory=SavedRequirements)
    deselected: int = 0
    held_back: dict[str, int] = {}
    waiver_notes: list[str] = []
    sources: dict[str, SavedSources] = {}  # by a test's id, without its parameters
    cases: list[str]
    families: list[str] = []
    devices: list[SavedDevice]


def json_schema() -> str:
    return json.dumps(
        {"$schema": "https://json-schema.org/draft/2020-12/schema"} | msgspec.json.schema(SavedReport), indent=1
    )


if __name__ == "__main__":
    print(json_schema())

"""The files that --report and --junitxml name. Whatever ends a run, they never say more than it showed."""

import contextlib
import errno
import os
from collections.abc import Iterable
from pathlib import Path

import pytest
from _pytest.junitxml import xml_key

from blackwell_cts.report import folder, junit
from blackwell_cts.report.results import Case, Run
from blackwell_cts.report.verdict import Status, Verdict, judge


class ReportFiles:
    def __init__(self, config: pytest.Config, cleanup: contextlib.ExitStack, is_listing: bool) -> None:
        self._config = config
        self._cleanup = cleanup
        self.folder: Path | None = None if is_listing else config.option.report
        self._named_xml: Path | None = None  # by --junitxml
        self._pytest_xml: Path | None = None
        if named := getattr(config.option, "xmlpath", None):
            self._named_xml = Path(os.path.expandvars(named)).expanduser().absolute()  # as pytest reads it
        elif self.folder:
            config.option.xmlpath = str(self.folder / folder.JUNIT)  # turns pytest's JUnit output on

    def claim_folder(self, unfinished: Run) -> None:
        """Replace any earlier report at once, so that no way of ending this run leaves a pass behind."""
        if not self.folder:
            return
        try:
            self._cleanup.enter_context(folder.claimed(self.folder))
        except folder.FolderInUse:
            raise pytest.UsageError(f"--report {self.folder}: another run is writing its report there") from None
        except OSError as error:
            self.discard()
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise pytest.UsageError(
                    f"--report {self.folder}: it cannot be made a folder to write in ({error.strerror})"
                ) from None
        try:
            folder.clear(self.folder)
            self.write_progress(unfinished)
        except OSError as error:
            pytest.exit(f"{Status.UNUSABLE.word}: the report could not be written: {error}", Status.UNUSABLE.exit_code)

    def divert_pytest_xml(self) -> None:
        """pytest writes to memory instead, where there is always room, and `write` adds the verdict."""
        if writer := self._config.stash.get(xml_key, None):
            memory = os.memfd_create("junit.xml")
            self._cleanup.callback(os.close, memory)
            self._pytest_xml = Path(f"/proc/self/fd/{memory}")
            writer.logfile = str(self._pytest_xml)

    def write_progress(self, run: Run, failed: Iterable[Case] = ()) -> None:
        if self.folder:
            verdict = judge(run)
            folder.write_folder(self.folder, run, verdict, junit.completed(junit.EMPTY, failed, verdict))

    def write(self, run: Run, verdict: Verdict, unreported: Iterable[Case]) -> None:
        junit_xml = junit.completed(self._take_pytest_xml(), unreported, verdict)
        if self.folder:
            folder.write_folder(self.folder, run, verdict, junit_xml)
        self._write_named_xml(junit_xml.encode(errors="backslashreplace"))

    def write_without_verdict(self) -> None:
        self._write_named_xml(self._take_pytest_xml())

    def discard(self) -> None:
        """After a failed write, which may have left some files with a verdict that no longer holds."""
        with contextlib.suppress(OSError):
            if self.folder:
                folder.clear(self.folder)
        self.empty_named_xml()

    def empty_named_xml(self) -> None:
        with contextlib.suppress(OSError):  # it is absent, or no regular file
            if self._named_xml:
                os.truncate(self._named_xml, 0)

    def _take_pytest_xml(self) -> bytes:
        if not self._pytest_xml:
            return junit.EMPTY
        destination = self.folder / folder.JUNIT if self.folder and not self._named_xml else self._named_xml
        self._config.stash[xml_key].logfile = str(destination)  # for pytest's closing line
        return self._pytest_xml.read_bytes()

    def _write_named_xml(self, data: bytes) -> None:
        if self._named_xml:
            self._named_xml.parent.mkdir(parents=True, exist_ok=True)
            self._named_xml.write_bytes(data)  # in place, since it may be a device such as /dev/null

"""The files that --report, --metrics and --junitxml name. Whatever ends a run, they never say more than it showed."""

import argparse
import contextlib
import errno
import functools
import os
from collections import defaultdict
from pathlib import Path

import pytest

from blackwell_cts import silicon
from blackwell_cts.files import write_atomically
from blackwell_cts.report import folder, junit
from blackwell_cts.report.results import Run
from blackwell_cts.report.schema import SavedSources
from blackwell_cts.report.verdict import Verdict, judge


class ReportFiles:
    def __init__(self, option: argparse.Namespace, cleanup: contextlib.ExitStack, is_listing: bool = False) -> None:
        self._cleanup = cleanup
        self.folder: Path | None = None if is_listing else option.report
        self._metrics: Path | None = None if is_listing else getattr(option, "metrics", None)  # only the command has it
        self.named_xml: Path | None = None  # by --junitxml
        if named := getattr(option, "xmlpath", None):
            self.named_xml = Path(os.path.abspath(os.path.expanduser(os.path.expandvars(named))))  # as pytest reads it
        self.problem = ""  # why the first report could not be written, in which case no case should run
        self._source_hash = functools.cache(silicon.source_hash)

    @property
    def shows_progress(self) -> bool:
        return bool(self.folder or self._metrics)

    def claim(self, unfinished: Run, log: junit.Log) -> None:
        """Replace any earlier report at once, so that no way of ending this run leaves a pass behind."""
        if self.folder:
            self._claim_folder(self.folder)
        if self._metrics and (
            not self._metrics.parent.is_dir() or (self._metrics.exists() and not self._metrics.is_file())
        ):
            raise pytest.UsageError(f"--metrics {self._metrics}: it must be a regular file, in a folder that exists")
        try:
            if self.folder:
                folder.clear(self.folder)
            self.write_progress(unfinished, log)
        except OSError as error:
            self.problem = str(error)
            self._discard_metrics()

    def _claim_folder(self, path: Path) -> None:
        try:
            self._cleanup.enter_context(folder.claimed(path))
        except folder.FolderInUse:
            raise pytest.UsageError(f"--report {path}: another run is writing its report there") from None
        except OSError as error:
            self.discard()
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                why = f"it cannot be made a folder to write in ({error.strerror})"
                raise pytest.UsageError(f"--report {path}: {why}") from None

    def write_progress(self, run: Run, log: junit.Log) -> None:
        self._replace(run, judge(run), log)

    def write(self, run: Run, verdict: Verdict, log: junit.Log) -> None:
        self._replace(run, verdict, log)
        if self.named_xml:
            self.named_xml.parent.mkdir(parents=True, exist_ok=True)
            # In place, since it may be a device such as /dev/null.
            self.named_xml.write_bytes(junit.to_xml(run, verdict, log).encode())

    def discard(self) -> None:
        """Removes the files. A failed write may have left some with a verdict that no longer holds."""
        with contextlib.suppress(OSError):
            if self.folder:
                folder.clear(self.folder)
        self._discard_metrics()
        self.empty_named_xml()

    def _discard_metrics(self) -> None:
        with contextlib.suppress(OSError):
            if self._metrics:
                self._metrics.unlink()

    def empty_named_xml(self) -> None:
        with contextlib.suppress(OSError):  # it is absent, or no regular file
            if self.named_xml:
                os.truncate(self.named_xml, 0)

    def _replace(self, run: Run, verdict: Verdict, log: junit.Log) -> None:
        if self._metrics:
            from blackwell_cts.report.metrics import to_prometheus  # only now, since its library is slow to load

            write_atomically(self._metrics, to_prometheus(run, verdict).encode(), mode=0o644)  # for node_exporter
        if self.folder:
            folder.write_folder(self.folder, run, verdict, log, self._sources(run))

    def _sources(self, run: Run) -> dict[str, SavedSources]:
        launched: dict[str, set[str]] = defaultdict(set)
        for case in run.cases:
            if case.in_suite:
                launched[case.id.partition("[")[0]].update(case.sources)
        return {
            test: SavedSources(sorted(files), self._source_hash(frozenset(files)))
            for test, files in sorted(launched.items())
        }

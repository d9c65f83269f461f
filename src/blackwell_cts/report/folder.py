"""The folder that --report names."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from blackwell_cts.files import write_atomically
from blackwell_cts.report import document, junit, page
from blackwell_cts.report.results import Run
from blackwell_cts.report.schema import FILE_NAME, SavedSources
from blackwell_cts.report.verdict import Verdict

JUNIT = "junit.xml"
PAGE = "report.html"
_LOCK = ".lock"


class FolderInUse(Exception):
    """Another run is writing its report there."""


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Lock the folder against other runs. The lock is released when this process ends, even if it is killed."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / _LOCK).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FolderInUse from None
        except OSError:  # some cluster file systems have no locks
            pass
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                (folder / _LOCK).unlink()


def clear(folder: Path) -> None:
    """Remove a report, which works on a full disk too. Other files stay."""
    for name in (FILE_NAME, JUNIT, PAGE):
        (folder / name).unlink(missing_ok=True)


def write_folder(folder: Path, run: Run, verdict: Verdict, log: junit.Log, sources: dict[str, SavedSources]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    texts = {
        FILE_NAME: document.to_json(run, verdict, sources),
        JUNIT: junit.to_xml(run, verdict, log),
        PAGE: page.to_html(run, verdict),
    }
    for name, text in texts.items():
        write_atomically(folder / name, text.encode(errors="backslashreplace"))

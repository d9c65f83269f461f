"""The temporary folder of one run. A controller that is killed leaves it behind, and the next run removes it."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

ADVICE = "Set TMPDIR to a folder that has room, and that nothing clears during the run."
_PREFIX = "blackwell-cts-"
_LOCK = "controller.lock"  # held for as long as the controller lives


@contextlib.contextmanager
def new() -> Iterator[Path]:
    """A folder that is the user's alone."""
    _remove_abandoned()
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        with (draft := folder / "draft.lock").open("wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            draft.rename(folder / _LOCK)  # only now, so that no other run finds it free
            yield folder


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # it is a live run's, or no run's
            if folder.lstat().st_uid == os.geteuid():
                with (folder / _LOCK).open("r+b") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)  # which refuses a link

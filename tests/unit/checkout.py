"""Running this checkout's suite in a process of its own."""

import os
import subprocess
import sys

from blackwell_cts.paths import SUITE_ROOT


def run_pytest(*arguments, through="pytest"):
    """`through` may be a tool that runs pytest. The plugins under `tests/unit` can be named with -p."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(str(SUITE_ROOT / part) for part in ("src", "tests"))}
    command = [sys.executable, "-m", through, "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=SUITE_ROOT, env=environment, capture_output=True, text=True)

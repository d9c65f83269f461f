import os
import subprocess
import sys

from blackwell_cts.paths import SUITE_ROOT


def test_the_coverage_page_is_current():
    command = [sys.executable, SUITE_ROOT / "docs/write_coverage.py", "--check"]
    result = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(SUITE_ROOT / "src")}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr

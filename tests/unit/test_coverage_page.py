import os
import subprocess
import sys

from blackwell_cts.paths import SUITE_ROOT


def test_the_coverage_page_is_current():
    command = [sys.executable, "-m", "tools.coverage_page", "--check"]
    environment = os.environ | {"PYTHONPATH": str(SUITE_ROOT / "src")}

    result = subprocess.run(command, cwd=SUITE_ROOT, env=environment, capture_output=True, text=True)

    assert result.returncode == 0, result.stderr

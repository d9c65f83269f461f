"""The `blackwell-cts` command, with the working folder's `suite` in place of the real cases. It is a plugin too."""

import sys
from pathlib import Path

from blackwell_cts import paths
from blackwell_cts.__main__ import main

paths.SUITE_ROOT, paths.CONFORMANCE = Path.cwd(), Path.cwd() / "suite"

if __name__ == "__main__":
    sys.argv += ["-p", "unit.node.suite_here"]  # for the workers
    sys.exit(main())

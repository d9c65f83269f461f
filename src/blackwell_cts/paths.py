"""Where the suite's kernels and cases are, in a checkout or in an installed copy."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = _PACKAGE / "suite"

SUITE_ROOT = _INSTALLED if _INSTALLED.is_dir() else _PACKAGE.parents[1]
KERNELS = (SUITE_ROOT / "kernels").resolve()
CONFORMANCE = SUITE_ROOT / "tests" / "conformance"

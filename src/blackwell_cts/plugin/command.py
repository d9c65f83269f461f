"""What makes pytest the `blackwell-cts` command. xdist's workers load it too.

PYTEST_DONT_REWRITE
"""

import dataclasses
import functools
import sys

import pytest

from blackwell_cts import paths
from blackwell_cts.device import cache


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.prog = "blackwell-cts"


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Test paths are read and shown from the suite's root, and the working folder's conftest.py is never met."""
    early_config.invocation_params = dataclasses.replace(early_config.invocation_params, dir=paths.SUITE_ROOT)


def pytest_configure(config: pytest.Config) -> None:
    # The cases' bytecode goes beside the compiled kernels, since nothing is written into the installed package.
    config.add_cleanup(functools.partial(setattr, sys, "pycache_prefix", sys.pycache_prefix))
    sys.pycache_prefix = sys.pycache_prefix or str(cache.cache_folder().absolute() / "bytecode")
    for name in ("ignore", "ignore_glob"):
        setattr(config.option, name, [str(paths.SUITE_ROOT / path) for path in config.getoption(name) or ()])

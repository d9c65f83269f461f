"""The maintainers' tools. Run each from the root of a checkout, as `python -m tools.NAME`.

rehearsal           runs the suite on a model that poses as a B200
dropped             removes each case's instruction under test, after which no case may pass
coverage_page       writes docs/coverage.md
ledger.assembled    asks the assembler which targets take each instruction and modifier
ledger.executed     records which cases execute them
grades.opposites    gives the model the opposite of a conjecture
grades.witnessed    records the forms that each witness executes
witness             makes the witnesses with Triton, CUTLASS and TileLang

`tests/conftest.py` checks the grade and the ledger entries of every case that runs on the model.
"""

import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for `conformance`, under the name that pytest gives it


def exec_pytest(*plugins):
    """Replace this process with pytest, which gets these plugins and the command's own arguments."""
    options = [word for plugin in plugins for word in ("-p", plugin)]
    os.execv(sys.executable, [sys.executable, "-m", "pytest", *options, *sys.argv[1:]])

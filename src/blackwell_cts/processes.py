"""How the many processes of a run share a machine."""

import ctypes
import os
import signal

FEW_COLLECTIONS = (100_000, 50, 100)  # thresholds for the garbage collector: cases make many objects but few cycles
_PR_SET_PDEATHSIG = 1


def one_blas_thread() -> dict[str, str]:
    """The environment in which a process does not start a thread for every core, unless the user has asked for that."""
    return {name: os.environ.get(name, "1") for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")}


def die_with(parent: int) -> None:
    """Has Linux kill this process when the thread that started it ends. That works inside a driver call too."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:  # it has gone already
        os._exit(1)

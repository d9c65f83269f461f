"""The signals that stop a run."""

import signal
from collections.abc import Callable
from contextlib import ExitStack
from types import FrameType

# Ctrl-C, Slurm or a CI runner, a closed terminal, and a limit on CPU time.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGXCPU)


def stop_on_signals(stop: Callable[[int, FrameType | None], object], cleanup: ExitStack) -> None:
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            cleanup.callback(signal.signal, number, signal.signal(number, stop))

"""The start of the `blackwell-cts` command, and of `python -m blackwell_cts`."""

import os
import signal
import time

from blackwell_cts.processes import one_blas_thread


def main() -> int:
    started = time.monotonic()  # --time-limit counts the imports too
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if a daemon had it ignored, no child would have an exit status
    os.environ |= one_blas_thread()
    from blackwell_cts import cli  # only now, since numpy starts its threads as it is loaded

    return cli.main(started=started)


if __name__ == "__main__":
    raise SystemExit(main())

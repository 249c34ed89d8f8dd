"""Ctrl-C ends the command line at once.

A `KeyboardInterrupt` is lost when it lands in an import or in a callback of the garbage collector.
Nothing needs one: every file is written whole or not at all, as a run can be killed at any point.
"""

import contextlib
import os
import signal

from psrmoe.base import files


def exit_on_interrupt(message: str) -> None:
    def leave(number: int, frame: object) -> None:
        for partial in list(files.unfinished):
            with contextlib.suppress(OSError):
                partial.unlink()
        with contextlib.suppress(OSError):
            os.write(2, f"\n{message}\n".encode())
        os._exit(128 + number)

    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # As it is in a background job
        signal.signal(signal.SIGINT, leave)

"""Messages and progress bars, for a terminal, a notebook or a log file."""

import contextlib
import contextvars
import io
import logging
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any

_wanted = contextvars.ContextVar("wanted", default=False)
_NO_BAR = types.SimpleNamespace(update=lambda count: None, set_postfix=lambda **fields: None)


@contextlib.contextmanager
def showing(wanted: bool = True) -> Iterator[None]:
    """Show bars in this block. Otherwise they show only where psrmoe's log is at INFO."""
    before = _wanted.set(wanted)
    try:
        yield
    finally:
        _wanted.reset(before)


def show_messages(level: int) -> None:
    logger = logging.getLogger("psrmoe")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(level)
    logging.getLogger("absl").setLevel(logging.CRITICAL)  # Orbax and TFDS narrate through it.


def progress_bar(name: str, total: int, unit: str, initial: int = 0) -> Any:
    """A bar with the time left. In a log file it takes a line every half minute."""
    if not (_wanted.get() or logging.getLogger("psrmoe").isEnabledFor(logging.INFO)):
        return contextlib.nullcontext(_NO_BAR)
    with warnings.catch_warnings(action="ignore"):  # It is text in a notebook with no widgets.
        from tqdm.auto import tqdm

    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=name,
        total=total,
        initial=initial,
        unit=unit,
        mininterval=0.2 if watched else 30,
        maxinterval=60,
    )


def quiet_stdout() -> contextlib.AbstractContextManager:
    """Drop what a library prints about its own progress."""
    return contextlib.redirect_stdout(io.StringIO())

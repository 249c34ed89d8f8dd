"""The errors that the command line shows as a message, with no traceback."""

import difflib
import errno
import math
import numbers
import os
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any


class InputError(ValueError):
    """A config, file or argument that cannot be used. The message names the cause."""


class DamagedError(InputError):
    """Something that psrmoe stored is missing, or is no longer as it was written."""


class DivergedError(RuntimeError):
    """Training reached a loss or a weight that is not finite."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`."""
    return InputError(f"Unknown {kind} {name!r}. Choose from: {', '.join(choices)}.")


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choices nearest to `name`, or nothing if none is near."""
    near = difflib.get_close_matches(name, list(choices), n=2)
    return f" Did you mean {' or '.join(near)}?" if near else ""


def brief(error: BaseException) -> str:
    """A library's error in a few words, on one line."""
    text = str(error) or type(error).__name__
    causes = map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS))
    return next((cause for cause in causes if cause in text), textwrap.shorten(text, 200))


def listing(items: Sequence[str], most: int = 20) -> str:
    """The first items, and how many more there are."""
    more = f", and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def whole_number(name: str, value: Any, most: float = math.inf) -> int:
    """`value`, if it is a whole number from 1 to `most`."""
    if (
        isinstance(value, numbers.Integral)
        and not isinstance(value, bool)
        and 1 <= int(value) <= most
    ):
        return int(value)
    bound = "at least 1" if most == math.inf else f"from 1 to {most}"
    raise InputError(f"{name} must be a whole number, {bound}, not {value!r}.")


def explain(error: Exception) -> str | None:
    """What to tell the user, or None for an error that deserves its traceback."""
    if isinstance(error, InputError | DivergedError | OSError):
        return str(error) or type(error).__name__
    exhausted = isinstance(error, RuntimeError) and "RESOURCE_EXHAUSTED" in str(error)
    if exhausted or isinstance(error, MemoryError):
        return f"There is too little memory for this: {brief(error)}"
    return None

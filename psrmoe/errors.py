"""The errors that the command line shows as a message, with no traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A config, file or argument that cannot be used. The message names the cause."""


class DivergedError(RuntimeError):
    """Training reached a loss or a weight that is not finite."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`."""
    return InputError(f"Unknown {kind} {name!r}. Choose from: {', '.join(choices)}.")


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choices nearest to `name`, or nothing if none is near."""
    near = difflib.get_close_matches(name, list(choices), n=2)
    return f" Did you mean {' or '.join(near)}?" if near else ""

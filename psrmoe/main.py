"""The command line. It imports nothing heavy until its arguments have been checked."""

import os
import sys

# `python -m` puts the current folder first, where a `numpy.py` would be run in place of NumPy.
if __name__ == "__main__" and not sys.flags.safe_path and sys.path[0] == os.getcwd():
    del sys.path[0]

import gc
import logging
import re
from collections.abc import Sequence

from absl import flags as absl_flags

from psrmoe.base import interrupts, progress
from psrmoe.base.errors import explain
from psrmoe.cli import commands, flags

_TAKE_CONFIG_KEYS = ("train", "evaluate", "sweep", "inspect")


def _split_overrides(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Take out `--config.KEY=VALUE`, `--config.KEY VALUE`, and the bare `--[no]config.KEY`."""
    rest, overrides, queue = [], {}, list(arguments)
    while queue:
        name, equals, value = (argument := queue.pop(0)).partition("=")
        if name.startswith("--noconfig.") and not equals:
            overrides[name.removeprefix("--noconfig.")] = "False"
        elif name.startswith("--config."):
            if not equals:
                value = queue.pop(0) if queue and not queue[0].startswith("--") else "True"
            overrides[name.removeprefix("--config.")] = value
        elif argument == "--snr" and queue and re.match(r"-\d", queue[0]):
            rest.append(f"--snr={queue.pop(0)}")  # argparse would take -8,-10 for a flag.
        else:
            rest.append(argument)
    return rest, overrides


def main(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status."""
    parser = flags.parser()
    try:
        rest, overrides = _split_overrides(absl_flags.FLAGS.read_flags_from_files(arguments))
    except absl_flags.Error as error:
        parser.error(str(error))
    if rest and rest[0].startswith("-") and rest[0] not in ("-h", "--help", "--version"):
        rest.insert(0, "train")
    options = parser.parse_args(rest or ["train"])
    if overrides and options.command not in _TAKE_CONFIG_KEYS:
        parser.error(f"{options.command} takes no --config.{next(iter(overrides))}")
    options.overrides = overrides
    progress.show_messages(logging.INFO)
    try:
        return getattr(commands, options.command)(options)
    except Exception as error:
        if not (cause := explain(error)):
            raise
        print(f"error: {cause}", file=sys.stderr)
        return 1


def run() -> None:
    interrupts.exit_on_interrupt("Interrupted. The same command resumes a run or a sweep.")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Imports make millions of objects that live to the end. Scanning them takes about a second.
    gc.set_threshold(100_000)
    status = main(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run()

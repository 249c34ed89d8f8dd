"""The run folder: its format, its identity, and the model stored in it."""

from psrmoe.runs.folder import RunFolder
from psrmoe.runs.identity import default_workdir, describe_run
from psrmoe.runs.upgrade import FORMAT_VERSION

__all__ = ["FORMAT_VERSION", "RunFolder", "default_workdir", "describe_run"]

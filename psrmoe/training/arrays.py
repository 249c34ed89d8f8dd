"""Named arrays on disk, through Orbax, with a checksum."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from psrmoe.base.errors import DamagedError, brief

# It is stored as one more array, so that it is written and lost together with the others.
_CHECKSUM = "sha256"


def _local_options() -> ocp.options.MultiprocessingOptions:
    """Options under which Orbax waits for no other process: all hold the same weights."""
    me = jax.process_index()
    return ocp.options.MultiprocessingOptions(
        primary_host=me, active_processes={me}, barrier_sync_key_prefix=f"process{me}"
    )


def _checkpointer() -> ocp.Checkpointer:
    options = _local_options()
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=options)
    return ocp.Checkpointer(handler, multiprocessing_options=options)


def _checksum(arrays: Mapping[str, np.ndarray], facts: Any) -> np.ndarray:
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def _sealed(arrays: Mapping[str, Any], facts: Any = None) -> dict[str, np.ndarray]:
    """`arrays` with their checksum, which also covers the JSON `facts` that are stored beside."""
    arrays = {name: np.asarray(value) for name, value in arrays.items()}
    return {**arrays, _CHECKSUM: _checksum(arrays, facts)}


def save(path: Path, arrays: Mapping[str, Any], facts: Any = None) -> None:
    try:
        _checkpointer().save(path, _sealed(arrays, facts), force=True)
    except Exception as error:
        raise unwritable(path, error) from None


def unwritable(path: object, error: BaseException) -> OSError:
    """Orbax and TensorStore have no common error type, and their messages run to pages."""
    return OSError(f"Cannot write {path}: {brief(error)}. The same command resumes the run.")


def load(path: Path, facts: Any = None) -> dict[str, np.ndarray]:
    """The arrays, if they are as they were saved. The first release stored no checksum."""
    try:
        arrays = {name: np.asarray(value) for name, value in _checkpointer().restore(path).items()}
    except Exception as error:
        raise DamagedError(f"{path} is damaged ({brief(error)}).") from None
    expected = arrays.pop(_CHECKSUM, None)
    if expected is not None and not np.array_equal(expected, _checksum(arrays, facts)):
        raise DamagedError(f"{path} is damaged: its content does not match its checksum.")
    return arrays

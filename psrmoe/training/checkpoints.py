"""All that a run needs to go on exactly where it stopped, saved with Orbax."""

import concurrent.futures
import dataclasses
import json
import logging
import os
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np

from psrmoe.base.errors import DamagedError, brief
from psrmoe.training import arrays

log = logging.getLogger(__name__)

_PROGRESS = "progress/metadata"


@dataclasses.dataclass
class Progress:
    stage: int = 0
    step: int = 0  # within the stage
    total_steps: int = 0
    best_loss: float | None = None
    best_step: int = 0
    stale: int = 0  # Validations since the best one
    seconds: float = 0.0
    finished: list[dict[str, Any]] = dataclasses.field(default_factory=list)  # One entry a stage


@dataclasses.dataclass
class Checkpoint:
    progress: Progress
    best_weights: np.ndarray  # At the start of a stage, those that it starts from
    state_leaves: list[np.ndarray]  # Of the `TrainState`. Empty at the start of a stage.


def _read(path: Path) -> Checkpoint:
    try:
        facts = json.loads((path / _PROGRESS).read_bytes())
        stored = arrays.load(path / "arrays", facts)
        leaves = [stored[f"state_{i}"] for i in range(len(stored) - 1)]
        return Checkpoint(Progress(**facts), stored["best_weights"], leaves)
    except DamagedError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DamagedError(f"{path} is damaged ({brief(error)}).") from None


def _saved(folder: Path) -> list[Path]:
    """The newest first."""
    return sorted((p for p in folder.glob("*") if p.name.isdecimal()), key=lambda p: -int(p.name))


def newest(folder: Path) -> Checkpoint | None:
    """The newest whole checkpoint. Later ones are set aside, as their steps are saved anew."""
    for path in _saved(folder):
        try:
            return _read(path)
        except DamagedError as error:
            log.warning(f"{error} Going back to before it.")
            if jax.process_index() == 0:
                (aside := folder / "damaged").mkdir(exist_ok=True)
                path.rename(aside / f"{path.name}-{os.urandom(4).hex()}")
    return None


class Checkpoints:
    """Keeps the two newest checkpoints of a run. Only the first process writes, in the background.

    Orbax's manager cannot open a folder in which one checkpoint is damaged, and its threads print
    their tracebacks when a disk is full. Here a failed save is raised by the next call.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._thread = folder, concurrent.futures.ThreadPoolExecutor(1)
        self._pending: concurrent.futures.Future | None = None

    def _write(
        self, folder: Path, step: int, stored: dict[str, np.ndarray], facts: dict[str, Any]
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for unfinished in folder.glob(".*.partial"):
            shutil.rmtree(unfinished)
        partial = folder / f".{step}.partial"
        (partial / _PROGRESS).parent.mkdir(parents=True)
        (partial / _PROGRESS).write_text(json.dumps(facts), encoding="utf-8")
        arrays.save(partial / "arrays", stored, facts)
        partial.rename(folder / str(step))
        for old in _saved(folder)[2:]:
            shutil.rmtree(old.rename(old.with_name(f".{old.name}.partial")))

    def _wait(self) -> None:
        pending, self._pending = self._pending, None
        if pending and (error := pending.exception()):
            raise arrays.unwritable(self._folder, error) from None

    def save(self, checkpoint: Checkpoint) -> None:
        if jax.process_index() > 0 or not self._folder:
            return
        self._wait()
        stored = {"best_weights": checkpoint.best_weights}
        stored |= {f"state_{i}": leaf for i, leaf in enumerate(checkpoint.state_leaves)}
        facts = dataclasses.asdict(checkpoint.progress)
        self._pending = self._thread.submit(
            self._write, self._folder, checkpoint.progress.total_steps, stored, facts
        )

    def close(self) -> None:
        self._thread.shutdown()
        self._wait()

"""All that a run needs to go on exactly where it stopped, saved with Orbax."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from psrmoe import runs
from psrmoe.errors import InputError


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


class Checkpoints:
    """The two newest checkpoints of a run. Only the first process writes, in the background."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._writes = folder, jax.process_index() == 0
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2,
            create=False,
            cleanup_tmp_directories=self._writes,
            multiprocessing_options=runs.local_orbax(),
        )
        folder.mkdir(parents=True, exist_ok=True)
        self._manager = ocp.CheckpointManager(folder, options=options)

    def save(self, checkpoint: Checkpoint) -> None:
        if not self._writes:
            return
        arrays = {"best_weights": checkpoint.best_weights}
        arrays |= {f"state_{i}": leaf for i, leaf in enumerate(checkpoint.state_leaves)}
        items = ocp.args.Composite(
            arrays=ocp.args.StandardSave(arrays),
            progress=ocp.args.JsonSave(dataclasses.asdict(checkpoint.progress)),
        )
        self._manager.save(checkpoint.progress.total_steps, args=items, force=True)

    def latest(self) -> Checkpoint | None:
        if (step := self._manager.latest_step()) is None:
            return None
        items = ocp.args.Composite(
            arrays=ocp.args.StandardRestore(), progress=ocp.args.JsonRestore()
        )
        try:
            restored = self._manager.restore(step, args=items)
            arrays = restored["arrays"]
            leaves = [arrays[f"state_{i}"] for i in range(len(arrays) - 1)]
            progress = Progress(**restored["progress"])
            return Checkpoint(progress, arrays["best_weights"], leaves)
        except Exception as error:  # Orbax and TensorStore have no common error type.
            raise InputError(
                f"The checkpoint {self._folder / str(step)} is damaged ({error}). "
                "Delete it to resume from the one before."
            ) from None

    def close(self) -> None:
        self._manager.close()

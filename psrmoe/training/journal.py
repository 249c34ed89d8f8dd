"""One run's side of the loop: its progress, its best weights, its checkpoints and its events."""

import dataclasses
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from psrmoe.base.errors import DivergedError
from psrmoe.models.recipe import Scores, Stage
from psrmoe.training import parallel
from psrmoe.training.checkpoints import Checkpoint, Checkpoints, Progress, newest
from psrmoe.training.events import Events

log = logging.getLogger(__name__)

_LOG_EVERY = 25


@dataclasses.dataclass(frozen=True)
class Learner:
    """All in which runs that train together can differ."""

    seed: int
    rate: float
    initial_weights: Callable[[], np.ndarray]
    validation: Callable[[Stage, np.ndarray], Scores]  # Of a stage's weights
    checkpoints: Path | None = None
    events: Path | None = None


class Journal:
    def __init__(self, learner: Learner) -> None:
        self.learner, checkpoints = learner, learner.checkpoints
        self._found = checkpoints and newest(checkpoints)
        self.progress = self._found.progress if self._found else Progress()
        self.resumed_from_step = self._saved_step = self.progress.total_steps
        self.earlier_seconds = self.progress.seconds
        parallel.require_agreement("checkpoint", self._saved_step)
        self._checkpoints, self._pending = Checkpoints(checkpoints), list[Mapping[str, float]]()
        self._origin = time.monotonic() - self.earlier_seconds
        self._writer = Events(learner.events, self.resumed_from_step)
        self.loss = np.nan  # The latest mean

    def start(self, stages: Sequence[Stage]) -> None:
        if self.resumed_from_step:
            log.info(f"Resuming from step {self.resumed_from_step}.")
        found = self._found or Checkpoint(self.progress, self.learner.initial_weights(), [])
        self.best_weights, self.state_leaves = found.best_weights, found.state_leaves
        # Other devices, or another release's validation windows, would not give the stored loss.
        if self.progress.best_loss is not None:
            scores = self.learner.validation(stages[self.progress.stage], self.best_weights)
            self.progress.best_loss = _mean(scores["loss"])

    def _require_finite(self, what: str, arrays: Sequence[np.ndarray]) -> None:
        if not all(np.isfinite(array).all() for array in arrays):
            kept = f"The last good checkpoint, of step {self._saved_step}, is kept."
            raise DivergedError(
                f"The {what} became NaN or infinite by step {self.progress.total_steps}. "
                f"{kept if self._saved_step else 'No checkpoint had been saved.'} "
                "Try a lower train.learning_rate."
            )

    def stepped(self, stage: Stage, terms: Mapping[str, float]) -> None:
        self._pending.append(terms)
        self.progress.step += 1
        self.progress.total_steps += 1
        if self.progress.step % _LOG_EVERY == 0:
            self.log(stage)

    def log(self, stage: Stage) -> None:
        """Write the mean of the steps since the last entry."""
        if pending := self._pending:
            means = {name: _mean(np.array([own[name] for own in pending])) for name in pending[0]}
            self._require_finite("loss", [np.array(list(means.values()))])
            self._writer.add(f"{stage.name}/train", means, self.progress.total_steps)
            self._pending, self.loss = [], means["loss"]

    def validate(self, stage: Stage, weights: np.ndarray) -> None:
        scores = self.learner.validation(stage, weights)
        means, progress = {name: _mean(values) for name, values in scores.items()}, self.progress
        self._require_finite("validation loss", [np.array(means["loss"])])
        self._writer.add(f"{stage.name}/validation", means, progress.total_steps)
        progress.stale += 1
        if progress.best_loss is None or means["loss"] < progress.best_loss:
            progress.best_loss, progress.best_step, progress.stale = means["loss"], progress.step, 0
            self.best_weights = weights

    def save(self, state_leaves: list[np.ndarray]) -> None:
        self._require_finite("weights", [self.best_weights, *state_leaves])
        self.state_leaves, self.progress.seconds = state_leaves, time.monotonic() - self._origin
        self._checkpoints.save(Checkpoint(self.progress, self.best_weights, state_leaves))
        self._saved_step = self.progress.total_steps

    def end_stage(self, stage: Stage) -> None:
        progress = self.progress
        if progress.step < stage.steps:
            log.info(f"Stopped early: validation was best at step {progress.best_step}.")
        summary = {
            "name": stage.name,
            "steps": progress.step,
            "best_step": progress.best_step,
            "validation_loss": progress.best_loss,
        }
        self.progress = Progress(
            stage=progress.stage + 1,
            total_steps=progress.total_steps,
            finished=[*progress.finished, summary],
        )
        self.save([])

    def close(self) -> None:
        self._writer.close()
        self._checkpoints.close()


def _mean(values: np.ndarray) -> float:
    """The mean along the first axis, and the least of any alternatives."""
    with np.errstate(invalid="ignore"):
        return float(values.mean(axis=0, dtype=np.float64).min())

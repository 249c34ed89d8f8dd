"""The training loop: steps, validation, early stopping and checkpoints, stage after stage."""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np

from psrmoe.base.errors import DivergedError
from psrmoe.base.progress import progress_bar
from psrmoe.models.network import Network
from psrmoe.models.recipe import Stage
from psrmoe.training import parallel
from psrmoe.training.batches import Draw, Sampler
from psrmoe.training.checkpoints import Checkpoint, Checkpoints, Progress, newest
from psrmoe.training.events import Events
from psrmoe.training.stages import TrainState, initial_state, make_scorer, make_step

log = logging.getLogger(__name__)

# An accelerator is waited for only this often.
_LOG_EVERY = 25
# A profile leaves out the first steps, which compile and warm up.
_UNTRACED, _TRACED = 3, 10
_TRAINING = 1  # Sets these random streams apart from the validation's.


@dataclasses.dataclass(frozen=True)
class LoopSettings:
    seed: int
    batch_size: int
    validate_every: int
    patience: int  # Validations with no new best before a stage stops; 0 never stops.
    checkpoint_every: int
    profile: bool = False


class Trainer:
    def __init__(
        self,
        network: Network,
        sampler: Sampler,
        validation: Sequence[Draw],
        settings: LoopSettings,
        initial_weights: Callable[[], np.ndarray],
        folder: Path | None,
    ) -> None:
        """Checkpoints and events go into `folder`. With None, nothing is kept."""
        checkpoints, events = folder and folder / "checkpoints", folder and folder / "events"
        self._devices = parallel.devices_for(settings.batch_size)
        self._network, self._sampler, self._validation = network, sampler, validation
        self._settings, self._events = settings, events
        self._checkpoints = Checkpoints(checkpoints)
        self._now = (checkpoints and newest(checkpoints)) or Checkpoint(
            Progress(), initial_weights(), []
        )
        self.resumed_from_step = self._now.progress.total_steps
        self.earlier_seconds = self._now.progress.seconds
        self._saved_step = self.resumed_from_step
        parallel.require_agreement("checkpoint", self._saved_step)

    def train(self, stages: Sequence[Stage]) -> tuple[np.ndarray, Progress]:
        """Go on from the newest checkpoint to the end, and return the last stage's best weights."""
        if self.resumed_from_step:
            log.info(f"Resuming from step {self.resumed_from_step}.")
        self._origin = time.monotonic() - self.earlier_seconds
        self._writer = Events(self._events, self.resumed_from_step)
        with contextlib.closing(self._checkpoints), contextlib.closing(self._writer):
            for stage in stages[self._now.progress.stage :]:
                self._run_stage(stage)
        return self._now.best_weights, self._now.progress

    def _restore_state(self, stage: Stage) -> TrainState:
        state = initial_state(self._network, stage, self._now.best_weights)
        if leaves := self._now.state_leaves:
            state = jax.tree.unflatten(jax.tree.structure(state), leaves)
        return parallel.replicate(state, self._devices)

    def _run_stage(self, stage: Stage) -> None:
        settings, progress = self._settings, self._now.progress
        step, scorer = (
            make(self._network, stage, self._devices) for make in (make_step, make_scorer)
        )
        state, pending = self._restore_state(stage), []
        traced = range(progress.step + _UNTRACED, progress.step + _UNTRACED + _TRACED)
        with (
            progress_bar(stage.name, stage.steps, "step", progress.step) as bar,
            contextlib.ExitStack() as tracing,
        ):
            while True:
                if settings.profile and progress.step in (traced.start, traced.stop):
                    jax.block_until_ready(state)
                    tracing.close()
                    if self._events and progress.step == traced.start:
                        tracing.enter_context(jax.profiler.trace(self._events / stage.name))
                seeds = (settings.seed, _TRAINING, progress.stage, progress.step)
                state, terms = step(state, self._sampler.draw(settings.batch_size, *seeds))
                pending.append(terms)
                progress.step += 1
                progress.total_steps += 1
                last = progress.step == stage.steps
                validate = last or progress.step % settings.validate_every == 0
                save = progress.total_steps % settings.checkpoint_every == 0
                if validate or save or progress.step % _LOG_EVERY == 0:
                    bar.set_postfix(loss=self._log_training(stage, pending), refresh=False)
                    bar.update(len(pending))
                    pending = []
                if validate:
                    self._validate(stage, scorer, state)
                if last or 0 < settings.patience <= progress.stale:
                    break
                if save:
                    self._now.state_leaves = [np.array(leaf) for leaf in jax.tree.leaves(state)]
                    self._save()
        self._finish(stage)

    def _finish(self, stage: Stage) -> None:
        progress, best = self._now.progress, self._now.best_weights
        if progress.step < stage.steps:
            log.info(f"Stopped early: validation was best at step {progress.best_step}.")
        summary = {
            "name": stage.name,
            "steps": progress.step,
            "best_step": progress.best_step,
            "validation_loss": progress.best_loss,
        }
        following = Progress(
            stage=progress.stage + 1,
            total_steps=progress.total_steps,
            finished=[*progress.finished, summary],
        )
        self._now = Checkpoint(following, best, [])
        self._save()

    def _require_finite(self, what: str, arrays: Sequence[np.ndarray]) -> None:
        if not all(np.isfinite(array).all() for array in arrays):
            kept = f"The last good checkpoint, of step {self._saved_step}, is kept."
            raise DivergedError(
                f"The {what} became NaN or infinite by step {self._now.progress.total_steps}. "
                f"{kept if self._saved_step else 'No checkpoint had been saved.'} "
                "Try a lower train.learning_rate."
            )

    def _log_training(self, stage: Stage, pending: list[dict[str, jax.Array]]) -> float:
        means = _means(pending)
        self._require_finite("loss", [np.array(list(means.values()))])
        self._writer.add(f"{stage.name}/train", means, self._now.progress.total_steps)
        return means["loss"]

    def _validate(self, stage: Stage, scorer: parallel.Parallel, state: TrainState) -> None:
        means = _means([scorer(state.average, draw) for draw in self._validation])
        self._require_finite("validation loss", [np.array(means["loss"])])
        self._writer.add(f"{stage.name}/validation", means, self._now.progress.total_steps)
        progress = self._now.progress
        progress.stale += 1
        if progress.best_loss is None or means["loss"] < progress.best_loss:
            progress.best_loss, progress.best_step, progress.stale = means["loss"], progress.step, 0
            self._now.best_weights = np.array(state.average)

    def _save(self) -> None:
        self._require_finite("weights", [self._now.best_weights, *self._now.state_leaves])
        self._now.progress.seconds = time.monotonic() - self._origin
        self._checkpoints.save(self._now)
        self._saved_step = self._now.progress.total_steps


def _means(results: list[dict[str, jax.Array]]) -> dict[str, float]:
    """The mean over calls and windows of each value, and the least of any alternatives."""
    host, means = jax.device_get(results), {}
    for name in host[0]:
        values = np.concatenate([np.atleast_1d(result[name]) for result in host])
        with np.errstate(invalid="ignore"):
            means[name] = float(values.mean(axis=0, dtype=np.float64).min())
    return means

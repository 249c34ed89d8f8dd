"""The training loop: steps, validation, early stopping and checkpoints, stage after stage.

It trains one run, or several that differ only as `Learner`s do.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from psrmoe.base.progress import progress_bar
from psrmoe.models.network import Network
from psrmoe.models.recipe import Stage
from psrmoe.training import pace, parallel, programs
from psrmoe.training.batches import Draw
from psrmoe.training.checkpoints import Progress
from psrmoe.training.journal import Journal, Learner
from psrmoe.training.sampling import Sampler
from psrmoe.training.stages import TrainState, initial_state

# A profile leaves out the first steps, which warm up.
_UNTRACED, _TRACED = 3, 10


@dataclasses.dataclass(frozen=True)
class LoopSettings:
    batch_size: int
    validate_every: int
    patience: int  # Validations with no new best before a stage stops; 0 never stops.
    checkpoint_every: int
    profile: bool = False


class Trainer:
    def __init__(
        self,
        network: Network,
        stages: Sequence[Stage],
        sampler: Sampler,
        settings: LoopSettings,
    ) -> None:
        self._devices = parallel.devices_for(settings.batch_size)
        self._network, self._stages, self._sampler = network, stages, sampler
        self._settings = settings

    def train(
        self, learners: Sequence[Learner], meanwhile: Callable[[], None] = lambda: None
    ) -> list[Journal]:
        """Go on from each run's newest checkpoint to the end of the last stage.

        `meanwhile` is called while the programs compile.
        """
        samples = len(learners) * self._settings.batch_size * self._sampler.windows.length
        self._length = min(pace.current(samples).steps, self._settings.validate_every)
        with contextlib.ExitStack() as stack:
            self._journals = [stack.enter_context(contextlib.closing(Journal(x))) for x in learners]
            rates = np.array([learner.rate for learner in learners], np.float32)
            self._rates = parallel.replicate(rates, self._devices)
            left = range(min(j.progress.stage for j in self._journals), len(self._stages))
            for journal in self._journals:
                journal.start(self._stages)
            # A small program would wait behind a large one, so the arguments are made first.
            examples = {number: self._arguments(number) for number in left}
            self._programs = {
                number: programs.make_steps(self._network, self._stages[number], self._devices)
                for number in left
            }
            for number in left:
                self._programs[number].compile(*examples.pop(number))
            meanwhile()
            for number in left:
                self._run_stage(number)
        return self._journals

    def _state(self, stage: Stage, starts: list[tuple[np.ndarray, list[np.ndarray]]]) -> TrainState:
        """From each run's weights, or from the leaves of its state if it has saved them."""
        states = []
        for weights, leaves in starts:
            fresh = initial_state(self._network, stage, weights)
            states.append(
                jax.tree.unflatten(jax.tree.structure(fresh), leaves) if leaves else fresh
            )
        return parallel.replicate(jax.tree.map(lambda *x: np.stack(x), *states), self._devices)

    def _draws(self, number: int, firsts: np.ndarray) -> Draw:
        seeds = [journal.learner.seed for journal in self._journals]
        steps = firsts[None] + np.arange(self._length)[:, None]
        return self._sampler.draws(self._settings.batch_size, seeds, number, steps)

    def _arguments(self, number: int) -> tuple:
        """Like those of a stage's program."""
        zeros = np.zeros(len(self._journals), np.int32)
        state = self._state(self._stages[number], [(j.best_weights, []) for j in self._journals])
        return state, self._draws(number, zeros), self._rates, zeros

    def _count(self, progress: Progress, number: int) -> int:
        """The steps that a run takes next: at most to a validation, a checkpoint or the end."""
        if progress.stage != number:
            return 0
        validate, save = self._settings.validate_every, self._settings.checkpoint_every
        return min(
            self._length,
            self._stages[number].steps - progress.step,
            validate - progress.step % validate,
            save - progress.total_steps % save,
        )

    def _dispatches(self, number: int) -> Iterator[tuple[TrainState, np.ndarray, dict[str, Any]]]:
        """Train while any run is in this stage. It gives the state, counts and loss terms."""
        journals, steps = self._journals, self._programs[number]
        state = self._state(
            self._stages[number],
            [(j.best_weights, j.state_leaves * (j.progress.stage == number)) for j in journals],
        )
        firsts = np.array([journal.progress.step for journal in journals])
        draws = self._draws(number, firsts)
        while (
            counts := np.array([self._count(j.progress, number) for j in journals], np.int32)
        ).any():
            state, terms = steps(state, draws, self._rates, counts)
            draws = self._draws(number, firsts := firsts + counts)  # While the devices work
            yield state, counts, jax.device_get(terms)

    def _run_stage(self, number: int) -> None:
        stage, journals = self._stages[number], self._journals
        done = first = min(j.progress.step for j in journals if j.progress.stage <= number)
        events = self._settings.profile and journals[0].learner.events
        with (
            progress_bar(stage.name, stage.steps, "step", done) as bar,
            contextlib.ExitStack() as tracing,
        ):
            for state, counts, terms in self._dispatches(number):
                for run, (journal, count) in enumerate(zip(journals, counts, strict=True)):
                    for i in range(count):
                        journal.stepped(stage, {name: x[i, run] for name, x in terms.items()})
                self._validate_and_save(number, state, np.flatnonzero(counts).tolist())
                if not np.isnan(loss := journals[counts.argmax()].loss):  # NaN until its first mean
                    bar.set_postfix(loss=loss, refresh=False)
                bar.update(taken := int(counts.max()))
                if (done := done + taken) >= first + _UNTRACED + _TRACED:
                    tracing.close()
                if events and done >= first + _UNTRACED:
                    tracing.enter_context(jax.profiler.trace(events / stage.name))
                    events, first = None, done - _UNTRACED

    def _validate_and_save(self, number: int, state: TrainState, moved: list[int]) -> None:
        """Do what is due for each of the runs that have `moved`."""
        stage, settings = self._stages[number], self._settings
        for run in moved:
            progress = (journal := self._journals[run]).progress
            last = progress.step == stage.steps
            validate = last or progress.step % settings.validate_every == 0
            save = progress.total_steps % settings.checkpoint_every == 0
            if validate or save:
                journal.log(stage)
            if validate:
                journal.validate(stage, np.array(np.asarray(state.average)[run]))
            if last or 0 < settings.patience <= progress.stale:
                journal.end_stage(stage)
            elif save:
                journal.save([np.array(np.asarray(leaf)[run]) for leaf in jax.tree.leaves(state)])

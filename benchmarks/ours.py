"""psrmoe's side of the cases: its own steps, loop and predictor, on made-up recordings."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np

from benchmarks import jobs
from benchmarks.jobs import CLASSES, SNRS_DB, Job
from psrmoe.data.dataset import Dataset, Example
from psrmoe.data.dealing import Segment
from psrmoe.data.windows import Windows
from psrmoe.dsp.noise import Noise
from psrmoe.models.batch import Augmentation
from psrmoe.models.net import method
from psrmoe.models.network import Network
from psrmoe.models.paednet.sizes import DenoiserSizes, MapView
from psrmoe.models.recipe import Recipe, Scores, Stage
from psrmoe.models.spec import ModelSpec
from psrmoe.serving.model import Model
from psrmoe.training import pace, parallel, programs, sampling, stages
from psrmoe.training.conditions import Condition
from psrmoe.training.evaluation import Evaluator
from psrmoe.training.journal import Learner
from psrmoe.training.loop import LoopSettings, Trainer
from psrmoe.training.validation import Validation

_LABELS = tuple(map(str, range(CLASSES)))


class Setup:
    def __init__(self, job: Job) -> None:
        self.job, recordings = job, job.recordings()
        view = MapView(job.view, job.delay, job.dimension, job.rows, job.lags)
        denoiser = None if job.denoiser == "none" else DenoiserSizes()
        spec = ModelSpec(
            job.model, CLASSES, job.window, view=view, denoiser=denoiser, test_views=job.test_views
        )
        self.network = Network(spec)
        examples = tuple(Example(c, x, c, c) for c, x in zip(_LABELS, recordings, strict=True))
        self.data = Dataset("made up", _LABELS, 12_000, examples)
        self._parts = [[Segment(i, *x) for i, x in enumerate(p)] for p in jobs.in_time(recordings)]
        self.sampler = self._sampler(0, Augmentation(job.mixup, job.max_shift, job.flip))
        names = [field.name for field in dataclasses.fields(Recipe)]
        recipe = Recipe(
            **{
                name: getattr(job, name)
                for name in names
                if hasattr(Job, name) and name != "optimizer"
            },
            joint_steps=0,
            optimizer_name=job.optimizer,
            route_balance_weight=1.0,
            stable_share=0.5,
            class_weights=None,
            augmentation=self.sampler.augmentation,
        )
        self.stages: list[Stage] = method(model := self.network.abstract.model, "stages")(
            model, recipe
        )
        self.stage = next(stage for stage in self.stages if stage.name == job.stage)

    def _sampler(self, part: int, augmentation: Augmentation) -> sampling.Sampler:
        windows = Windows(self.data, self._parts[part], self.job.window, 1)
        return sampling.Sampler(windows, SNRS_DB, self.job.clean_share, True, augmentation)

    def model(self, weights: np.ndarray) -> Model:
        """What `psrmoe.load` returns."""
        return Model(self.network, self.network.layout.unpack(weights), [*_LABELS], 12_000, {})

    def run(
        self, seeds: Sequence[int], folder: Path, watch: Callable[[Stage], None]
    ) -> list[tuple[np.ndarray, float, int]]:
        """Train, calibrate and test as `psrmoe train` does.

        It gives each seed's weights, its lowest score, and the step that it resumed from. `watch`
        is called at each validation.
        """
        job, every = self.job, self.job.steps // 3
        evaluator, held_out = (
            Evaluator(self.network, job.batch_size),
            self._sampler(1, Augmentation()),
        )
        draw = functools.partial(held_out.draw, 32 * job.batch_size, stream=sampling.VALIDATION)
        validations = [
            Validation(evaluator, functools.partial(draw, seed), Noise()) for seed in seeds
        ]

        def learner(seed: int, validation: Validation) -> Learner:
            def scores(stage: Stage, weights: np.ndarray) -> Scores:
                watch(stage)
                return validation.scores(stage, weights)

            return Learner(
                seed,
                job.learning_rate,
                functools.partial(self.network.initial_weights, seed),
                scores,
                folder / str(seed),
            )

        settings = LoopSettings(job.batch_size, every, 0, every)
        trainer = Trainer(self.network, self.stages, self.sampler, settings)
        journals = trainer.train([*map(learner, seeds, validations)], evaluator.compile)
        results, windows = [], Windows(self.data, self._parts[2], job.window, job.window)
        for seed, validation, journal in zip(seeds, validations, journals, strict=True):
            weights = validation.calibrated(journal.best_weights)
            conditions = [Condition("white", db, jobs.TEST_DRAWS, seed) for db in SNRS_DB]
            rows = evaluator.test(weights, self.data, windows, conditions)
            results.append(
                (weights, min(row["accuracy"] for row in rows), journal.resumed_from_step)
            )
        return results


class Steps:
    """A call is one dispatch of the loop: it draws `length` batches a run, and trains on them."""

    def __init__(self, job: Job, runs: int = 1, length: int | None = None) -> None:
        self._setup = setup = Setup(job)
        network, self.length = setup.network, length or pace.current().steps
        vector = network.initial_weights(0)
        self.weights, self._runs, self._done = network.layout.unpack(vector), runs, 0
        state = stages.initial_state(network, setup.stage, vector)
        self._state = parallel.replicate(jax.tree.map(lambda x: np.stack([x] * runs), state))
        self._rates = parallel.replicate(np.full(runs, job.learning_rate, np.float32))
        self._steps = programs.make_steps(network, setup.stage)

    def _arguments(self) -> tuple:
        steps = self._done + np.arange(self.length)[:, None].repeat(self._runs, axis=1)
        draws = self._setup.sampler.draws(self._setup.job.batch_size, range(self._runs), 0, steps)
        return self._state, draws, self._rates, np.full(self._runs, self.length, np.int32)

    def __call__(self) -> dict[str, np.ndarray]:
        self._state, terms = self._steps(*self._arguments())
        self._done += self.length
        return jax.device_get(terms)

    def planned_bytes(self) -> int:
        """The scratch memory that XLA sets aside for a dispatch."""
        plan = self._steps.compile(*self._arguments()).result().memory_analysis()
        return plan.temp_size_in_bytes if plan else 0

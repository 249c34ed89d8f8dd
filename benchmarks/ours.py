"""psrmoe's side of the cases: the product's own step and predictor, on random windows."""

import dataclasses

import jax
import numpy as np

from psrmoe.data.dataset import Dataset, Example
from psrmoe.data.dealing import Segment
from psrmoe.data.windows import Windows
from psrmoe.models.batch import Augmentation
from psrmoe.models.net import method
from psrmoe.models.network import Network
from psrmoe.models.recipe import Recipe, Stage
from psrmoe.models.spec import ModelSpec
from psrmoe.serving.model import Model
from psrmoe.training import parallel, stages
from psrmoe.training.batches import Draw, Sampler

CLASSES = 10
SNRS_DB = (0.0, -2.0, -4.0, -6.0)


@dataclasses.dataclass(frozen=True)
class Job:
    """The first training stage of a model, at its default batch size."""

    spec: ModelSpec
    batch_size: int
    augmentation: Augmentation = dataclasses.field(default_factory=Augmentation)
    samples_a_class: int = 120_000

    def sampler(self) -> Sampler:
        rng, labels = np.random.default_rng(0), tuple(map(str, range(CLASSES)))
        length = self.samples_a_class
        examples = tuple(Example(c, rng.standard_normal(length, np.float32), c, c) for c in labels)
        segments = [Segment(i, 0, length) for i in range(CLASSES)]
        windows = Windows(
            Dataset("random", labels, 12_000, examples), segments, self.spec.window, 1
        )
        return Sampler(windows, SNRS_DB, 0.0, True, self.augmentation)

    def stage(self, network: Network) -> Stage:
        recipe = Recipe(
            steps=10_000,
            denoiser_steps=10_000,
            joint_steps=0,
            learning_rate=1e-3,
            warmup_share=0.1,
            weight_decay=0.0,
            entropy_weight=0.01,
            route_balance_weight=1.0,
            stable_share=0.5,
            class_weights=None,
            augmentation=self.augmentation,
        )
        return method(model := network.abstract.model, "stages")(model, recipe)[0]


PAEDNET = ModelSpec("paednet", CLASSES, 1024)
RGAFNET = ModelSpec("rgafnet", CLASSES, 2048)
DENOISER_JOB = Job(PAEDNET, 32)
DENSENET_JOB = Job(dataclasses.replace(PAEDNET, denoiser=None), 32)
RGAFNET_JOB = Job(RGAFNET, 64, Augmentation(mixup=0.2, max_shift=16, flip=True))


class Step:
    """Each call draws a batch and trains on it. With `steps`, one dispatch scans that many."""

    def __init__(self, job: Job, steps: int = 1) -> None:
        network = Network(job.spec)
        stage, weights = job.stage(network), network.initial_weights(0)
        self.weights = network.layout.unpack(weights)
        self._job, self._sampler, self._steps, self._count = job, job.sampler(), steps, 0
        self._state = parallel.replicate(stages.initial_state(network, stage, weights))
        step = stages.step_function(network, stage)

        def scanned(state: stages.TrainState, draws: Draw) -> tuple:
            return jax.lax.scan(step, state, jax.tree.map(lambda x: x.swapaxes(0, 1), draws))

        self._step = parallel.Parallel(step if steps == 1 else scanned, donate=True)

    def _draw(self) -> Draw:
        self._count += 1
        draws = [
            self._sampler.draw(self._job.batch_size, self._count, i) for i in range(self._steps)
        ]
        return draws[0] if self._steps == 1 else jax.tree.map(lambda *x: np.stack(x, 1), *draws)

    def __call__(self) -> dict[str, jax.Array]:
        self._state, terms = jax.block_until_ready(self._step(self._state, self._draw()))
        return terms

    def planned_bytes(self) -> int:
        """The scratch memory that XLA sets aside for the step."""
        plan = self._step.lower(self._state, self._draw()).compile().memory_analysis()
        return plan.temp_size_in_bytes if plan else 0


def untrained_model(spec: ModelSpec) -> tuple[Model, dict]:
    """What `psrmoe.load` returns, with fresh weights, and those weights."""
    network = Network(spec)
    weights = network.layout.unpack(network.initial_weights(0))
    return Model(network, weights, list(map(str, range(spec.classes))), 12_000, {}), weights

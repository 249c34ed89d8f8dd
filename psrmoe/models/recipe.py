"""How a model is trained: the settings that it is given, and the stages that it makes of them."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from scipy import special

from psrmoe.base.shapes import Array
from psrmoe.models import losses, optimizers
from psrmoe.models.batch import Augmentation, Batch

Terms = dict[str, Array]  # Named scalars for the log. "loss" is minimised.
Scores = dict[str, np.ndarray]  # Named values for each window
# The kept weights get calibrated, so candidates are compared each at its own best temperature.
_TEMPERATURES = 2 ** np.linspace(-1.5, 1.5, 13, dtype=np.float32)


@dataclasses.dataclass(frozen=True)
class Update:
    """One optimiser step on one part of the model. The rest is frozen, in inference mode."""

    part: tuple[str, ...]  # Attributes that lead from the model to it. With none, it is the model.
    loss: Callable[[Any, Batch], Terms]
    optimizer: optax.GradientTransformation

    def filter(self, path: tuple, variable: object) -> bool:
        return path[: len(self.part) + 1] == ("model", *self.part)


@dataclasses.dataclass(frozen=True)
class Stage:
    name: str
    steps: int
    updates: tuple[Update, ...]
    # From the validation windows' logits, diagnostics and labels. The weights with the least mean
    # "loss" are kept. Of a last axis of alternatives, the least mean counts.
    score: Callable[[np.ndarray, Scores, np.ndarray], Scores]
    augmentation: Augmentation = dataclasses.field(default_factory=Augmentation)


def _classifier_score(logits: np.ndarray, diagnostics: Scores, labels: np.ndarray) -> Scores:
    with np.errstate(invalid="ignore"):
        tempered = special.log_softmax(logits[..., None] / _TEMPERATURES[None, None], axis=1)
    loss = -tempered[np.arange(len(labels)), labels]
    return {"loss": loss, "accuracy": logits.argmax(axis=-1) == labels}


def inverse_frequency(counts: np.ndarray) -> tuple[float, ...]:
    """Class weights under which every class counts the same, and whose mean over windows is 1."""
    return tuple(counts.sum() / (len(counts) * counts))


@dataclasses.dataclass(frozen=True)
class Recipe:
    """The config's `train` keys of the same names, and what follows from the data."""

    steps: int
    denoiser_steps: int
    joint_steps: int
    optimizer_name: str
    warmup_share: float
    weight_decay: float
    entropy_weight: float
    route_balance_weight: float
    stable_share: float
    class_weights: tuple[float, ...] | None
    augmentation: Augmentation

    def optimizer(
        self, steps: int, rate_factor: float = 1.0, momentum: float = 0.9
    ) -> optax.GradientTransformation:
        """With a linear warm-up and a cosine decay to zero. Each step gives it the run's rate."""
        warmup = min(int(self.warmup_share * steps), steps - 1)
        schedule = optax.warmup_cosine_decay_schedule(
            rate_factor / (warmup + 1), rate_factor, warmup, steps
        )
        return optimizers.build(self.optimizer_name, schedule, momentum, self.weight_decay)

    def classification(self, logits: Array, batch: Batch) -> Terms:
        """The cross-entropy as `loss`, with Mixup's targets and any class weights; `accuracy`."""
        weights = None if self.class_weights is None else jnp.asarray(self.class_weights)
        loss = losses.cross_entropy(logits, batch.target, weights).mean()
        return {"loss": loss, "accuracy": jnp.mean(logits.argmax(axis=-1) == batch.label)}

    def update(
        self, part: tuple[str, ...], loss: Callable, steps: int, **optimizer: float
    ) -> Update:
        """`loss(model, batch, recipe)` gives `Terms`, or the loss alone."""

        def terms(model: Any, batch: Batch) -> Terms:
            given = loss(model, batch, self)
            return given if isinstance(given, dict) else {"loss": given}

        return Update(part, terms, self.optimizer(steps, **optimizer))

    def stage(
        self, name: str, steps: int, *updates: Update, score: Callable = _classifier_score
    ) -> Stage:
        return Stage(name, steps, updates, score, self.augmentation)

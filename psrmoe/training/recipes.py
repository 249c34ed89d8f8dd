"""The stages that train each model."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax

from psrmoe.models.paednet import PaEDNet
from psrmoe.models.rgafnet import RGAFNet
from psrmoe.shapes import Array
from psrmoe.training import losses
from psrmoe.training.batches import Augmentation, Batch
from psrmoe.training.stages import Stage, Update

Terms = dict[str, Array]
# The joint stage only fine-tunes.
_JOINT_RATE = 0.1
# The kept weights get calibrated, so candidates are compared each at its own best temperature.
_TEMPERATURES = 2 ** np.linspace(-1.5, 1.5, 13, dtype=np.float32)


@dataclasses.dataclass(frozen=True)
class Recipe:
    steps: int
    learning_rate: float
    warmup_share: float = 0.1
    weight_decay: float = 0.0
    denoiser_steps: int = 0
    joint_steps: int = 0
    entropy_weight: float = 0.01
    route_balance_weight: float = 1.0
    stable_share: float = 0.5
    class_weights: tuple[float, ...] | None = None
    augmentation: Augmentation = dataclasses.field(default_factory=Augmentation)

    def optimizer(self, steps: int, rate_factor: float = 1.0) -> optax.GradientTransformation:
        """AdamW, with a linear warm-up and a cosine decay to zero."""
        peak, warmup = (
            self.learning_rate * rate_factor,
            min(int(self.warmup_share * steps), steps - 1),
        )
        schedule = optax.warmup_cosine_decay_schedule(peak / (warmup + 1), peak, warmup, steps)
        return optax.adamw(schedule, weight_decay=self.weight_decay)

    def classification(self, logits: Array, batch: Batch) -> Terms:
        weights = None if self.class_weights is None else jnp.asarray(self.class_weights)
        loss = losses.cross_entropy(logits, batch.target, weights).mean()
        return {"loss": loss, "accuracy": jnp.mean(logits.argmax(axis=-1) == batch.label)}

    def classifier_loss(self, model: Any, batch: Batch) -> Terms:
        return self.classification(model(batch.noisy), batch)

    def restoration(self, model: Any, batch: Batch) -> tuple[Array, Terms]:
        """The restored maps, and the residual loss less the routers' entropy (PaEDNet Eq. 37)."""
        restored, routing = model.denoiser(model.view(batch.noisy))
        error = losses.squared_error(restored, model.view(batch.clean)).mean()
        entropy = sum(map(losses.entropy, routing), jnp.zeros(()))
        loss = error - self.entropy_weight * entropy
        return restored, {"loss": loss, "squared_error": error, "entropy": entropy}

    def joint_loss(self, model: Any, batch: Batch) -> Terms:
        restored, restoration = self.restoration(model, batch)
        terms = self.classification(model.classifier(restored), batch)
        # By the pixel, so that the size of the map does not weigh on the classification.
        return terms | {"loss": terms["loss"] + restoration["loss"] / restored[0].size}

    def rgafnet_loss(self, model: RGAFNet, batch: Batch) -> Terms:
        """Eq. 20, but entropy is rewarded as the paper's prose says, not penalised as printed."""
        routed = model.route(batch.noisy)
        terms = self.classification(routed.logits, batch)
        balance = losses.route_balance(routed.weights, self.stable_share)
        entropy = losses.entropy(routed.weights)
        loss = terms["loss"] + self.route_balance_weight * balance - self.entropy_weight * entropy
        return terms | {"loss": loss, "balance": balance, "entropy": entropy}


def _classifier_score(model: Any, batch: Batch) -> Terms:
    logits = model(batch.noisy)
    correct = logits.argmax(axis=-1) == batch.label
    tempered = [losses.cross_entropy(logits / t, batch.target) for t in _TEMPERATURES]
    return {"loss": jnp.stack(tempered, axis=-1), "accuracy": correct}


def _denoiser_score(model: Any, batch: Batch) -> Terms:
    restored, _ = model.denoiser(model.view(batch.noisy))
    return {"loss": losses.squared_error(restored, model.view(batch.clean))}


def inverse_frequency(counts: np.ndarray) -> tuple[float, ...]:
    """Class weights under which every class counts the same, and whose mean over windows is 1."""
    return tuple(counts.sum() / (len(counts) * counts))


def stages_for(model: Any, recipe: Recipe) -> list[Stage]:
    def stage(
        name: str, steps: int, part: str | None, loss: Callable, rate_factor: float = 1.0
    ) -> list[Stage]:
        if not steps:
            return []
        score = _denoiser_score if name == "denoiser" else _classifier_score
        update = Update(part, loss, recipe.optimizer(steps, rate_factor))
        return [Stage(name, steps, (update,), score, recipe.augmentation)]

    def denoiser_loss(model: PaEDNet, batch: Batch) -> Terms:
        return recipe.restoration(model, batch)[1]

    if isinstance(model, PaEDNet) and model.denoiser is not None:
        return [
            *stage("denoiser", recipe.denoiser_steps, "denoiser", denoiser_loss),
            *stage("classifier", recipe.steps, "classifier", recipe.classifier_loss),
            *stage("joint", recipe.joint_steps, None, recipe.joint_loss, _JOINT_RATE),
        ]
    loss = recipe.rgafnet_loss if isinstance(model, RGAFNet) else recipe.classifier_loss
    return stage("classifier", recipe.steps, None, loss)

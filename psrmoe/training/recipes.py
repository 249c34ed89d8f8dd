"""The stages that train each model."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax

from psrmoe.models.baselines.cyclegan import CycleGAN
from psrmoe.models.baselines.darm import DARM
from psrmoe.models.baselines.mdcae_cacnn import MDCAECACNN
from psrmoe.models.paednet import PaEDNet
from psrmoe.models.rgafnet import RGAFNet
from psrmoe.shapes import Array
from psrmoe.training import adversarial, losses
from psrmoe.training.batches import Augmentation, Batch
from psrmoe.training.stages import Stage, Update

Terms = dict[str, Array]
# The joint stage only fine-tunes.
_JOINT_RATE = 0.1
# The kept weights get calibrated, so candidates are compared each at its own best temperature.
_TEMPERATURES = 2 ** np.linspace(-1.5, 1.5, 13, dtype=np.float32)


@dataclasses.dataclass(frozen=True)
class Recipe:
    """The config's `train` keys of the same names, and what follows from the data."""

    steps: int
    denoiser_steps: int
    joint_steps: int
    learning_rate: float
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
        """AdamW, with a linear warm-up and a cosine decay to zero."""
        peak, warmup = (
            self.learning_rate * rate_factor,
            min(int(self.warmup_share * steps), steps - 1),
        )
        schedule = optax.warmup_cosine_decay_schedule(peak / (warmup + 1), peak, warmup, steps)
        return optax.adamw(schedule, momentum, weight_decay=self.weight_decay)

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
        terms = self.classification(model.head(routed.fused), batch)
        balance = losses.route_balance(routed.weights, self.stable_share)
        entropy = losses.entropy(routed.weights)
        loss = terms["loss"] + self.route_balance_weight * balance - self.entropy_weight * entropy
        return terms | {"loss": loss, "balance": balance, "entropy": entropy}

    def darm_loss(self, model: DARM, batch: Batch) -> Terms:
        features = model.features(batch.noisy)
        terms = self.classification(model.head(features), batch)
        contrast = losses.cross_domain_contrast(features, batch.label, batch.snr_db)
        crowding = losses.prototype_crowding(model.head.points[...])
        loss = terms["loss"] + contrast + crowding
        return terms | {"loss": loss, "contrast": contrast, "crowding": crowding}

    def autoencoder_loss(self, model: MDCAECACNN, batch: Batch) -> Terms:
        restored = model.restore(batch.noisy)
        terms = self.classification(model.head(model.encode(restored)), batch)
        error = jnp.mean((restored - batch.clean) ** 2)
        return terms | {"loss": terms["loss"] + error, "squared_error": error}

    def denoiser_updates(self, denoiser: Any) -> tuple[Update, ...]:
        if isinstance(denoiser, CycleGAN):
            optimizer = self.optimizer(self.denoiser_steps, adversarial.RATE, adversarial.MOMENTUM)
            return (
                Update(("denoiser", "generators"), adversarial.generator_loss, optimizer),
                Update(("denoiser", "critics"), adversarial.critic_loss, optimizer),
            )
        optimizer = self.optimizer(self.denoiser_steps)
        return (Update(("denoiser",), lambda *both: self.restoration(*both)[1], optimizer),)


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
    def classifying(
        name: str, steps: int, part: tuple[str, ...], loss: Callable, rate_factor: float = 1.0
    ) -> Stage:
        update = Update(part, loss, recipe.optimizer(steps, rate_factor))
        return Stage(name, steps, (update,), _classifier_score, recipe.augmentation)

    if not isinstance(model, PaEDNet) or model.denoiser is None:
        own: dict[type, Callable] = {
            RGAFNet: recipe.rgafnet_loss,
            DARM: recipe.darm_loss,
            MDCAECACNN: recipe.autoencoder_loss,
        }
        loss = next((own[k] for k in own if isinstance(model, k)), recipe.classifier_loss)
        return [classifying("classifier", recipe.steps, (), loss)]
    stages = [classifying("classifier", recipe.steps, ("classifier",), recipe.classifier_loss)]
    if steps := recipe.denoiser_steps:
        updates = recipe.denoiser_updates(model.denoiser)
        stages.insert(0, Stage("denoiser", steps, updates, _denoiser_score, recipe.augmentation))
    if recipe.joint_steps:
        stages.append(classifying("joint", recipe.joint_steps, (), recipe.joint_loss, _JOINT_RATE))
    return stages

"""PaEDNet: a phase-space map, restored by a CoPaMoE-DnCNN, classified by a DenseNet."""

from typing import Any

import jax.numpy as jnp
from flax import nnx

from psrmoe.base.errors import InputError
from psrmoe.base.shapes import Array, Float
from psrmoe.models.batch import Batch
from psrmoe.models.net import Internals, Net, method
from psrmoe.models.paednet.densenet import DenseNet, DenseNetSizes
from psrmoe.models.paednet.restoration import Denoiser, residual_loss, restore
from psrmoe.models.recipe import Recipe, Scores, Stage, Terms
from psrmoe.models.spec import ModelSpec
from psrmoe.models.table import DENOISERS

_JOINT_RATE = 0.1  # The joint stage only fine-tunes.
# Floats that a training step holds for each pixel of a map, as XLA plans it on a CPU.
_FLOATS_A_DENOISER_CHANNEL = 24
_FLOATS_WITHOUT_DENOISER = 200


class PaEDNet(Net):
    def __init__(self, spec: ModelSpec, *, rngs: nnx.Rngs) -> None:
        self.view, self.window = spec.view, spec.window
        sizes = DenseNetSizes(two_maps=spec.noisy_map and spec.denoiser is not None)
        self.classifier = DenseNet(spec.classes, sizes, spec.dtype, rngs=rngs)
        entry = spec.denoiser and DENOISERS[spec.denoiser.kind]
        self.denoiser = entry.load().from_spec(spec, rngs) if entry else None

    @classmethod
    def from_spec(cls, spec: ModelSpec, rngs: nnx.Rngs) -> "PaEDNet":
        return cls(spec, rngs=rngs)

    @classmethod
    def check_fits(cls, spec: ModelSpec, windows_a_device: int, memory: int) -> None:
        floats = _FLOATS_WITHOUT_DENOISER
        if spec.denoiser:
            DENOISERS[spec.denoiser.kind].load().check_batch(windows_a_device)
            floats = max(floats, _FLOATS_A_DENOISER_CHANNEL * spec.denoiser.channels)
        each = 4 * floats * spec.view.pixels(spec.window, DenseNetSizes().stem_stride)
        if (needed := each * windows_a_device) > memory:
            fewer = f", or at most {memory // each} windows a device" if memory >= 2 * each else ""
            raise InputError(
                f"The {spec.view.view} view cannot fit in memory: {windows_a_device} windows a "
                f"device need about {needed / 1e9:,.1f} GB, of {memory / 1e9:.1f} GB free. "
                f"Use a smaller map, such as the default psr.view=lag{fewer} (train.batch_size)."
            )

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        noisy = self.view(windows)
        restored = noisy if self.denoiser is None else restore(self.denoiser, noisy)[0]
        return self.classifier.features(restored, noisy)

    def __call__(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch classes"]:
        return self.classifier.head(self.features(windows))

    def joint_loss(self, batch: Batch, recipe: Recipe) -> Terms:
        restored, restoration = residual_loss(self, batch, recipe)
        features = self.classifier.features(restored, self.view(batch.noisy))
        terms = recipe.classification(self.classifier.head(features), batch)
        # By the pixel, so that the size of the map does not weigh on the classification.
        return terms | {"loss": terms["loss"] + restoration["loss"] / restored[0].size}

    def _restoration_score(self, logits: Any, diagnostics: Scores, labels: Any) -> Scores:
        return {"loss": diagnostics["restored_map_mse"] * self.view.pixels(self.window, 1)}

    def stages(self, recipe: Recipe) -> list[Stage]:
        if self.denoiser is None:
            return super().stages(recipe)
        stages = []
        if steps := recipe.denoiser_steps:
            updates = method(self.denoiser, "updates", Denoiser)(self.denoiser, recipe)
            stages.append(recipe.stage("denoiser", steps, *updates, score=self._restoration_score))
        behind_it = recipe.update(("classifier",), PaEDNet.loss, recipe.steps)
        stages.append(recipe.stage("classifier", recipe.steps, behind_it))
        if steps := recipe.joint_steps:
            both = recipe.update((), PaEDNet.joint_loss, steps, rate_factor=_JOINT_RATE)
            stages.append(recipe.stage("joint", steps, both))
        return stages

    def internals(self, noisy: Array, clean: Array) -> Internals:
        if self.denoiser is None:
            features = self.features(noisy)
            return Internals(self.classifier.head(features), {}, {"features": features})
        truth, before = self.view(clean), self.view(noisy)
        after, routing = restore(self.denoiser, before)
        features = self.classifier.features(after, before)
        errors = {
            f"{name}_map_mse": jnp.mean((maps[: len(truth)] - truth) ** 2, axis=(1, 2))
            for name, maps in (("noisy", before), ("restored", after))
        }
        experts = {"experts": jnp.stack(routing, axis=1)} if routing else {}
        maps = jnp.stack([truth[:1], before[:1], after[:1]], axis=1)
        return Internals(
            self.classifier.head(features), errors, {"features": features} | experts, maps
        )

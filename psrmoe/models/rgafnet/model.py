"""RGAF-Net (Eq. 1-15), and the two rungs below it in the paper's ablation."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.dsp.descriptors import DESCRIPTORS, describe
from psrmoe.layers.basic import MLP
from psrmoe.layers.norm import BatchNorm
from psrmoe.models import losses
from psrmoe.models.batch import AXIS, Batch
from psrmoe.models.net import Internals, Net
from psrmoe.models.recipe import Recipe, Terms
from psrmoe.models.rgafnet import paths
from psrmoe.models.spec import ModelSpec

_HEAD = 128
_QUALITY = 32
_ROUTER = 160


class ImprovedWDCNN(Net):
    """The stable path alone."""

    shortest_window = max(p.shortest_window for p in (paths.STABLE, *paths.ADAPTIVE.values()))

    def __init__(self, classes: int, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        self.stable = paths.Path(paths.STABLE, dtype, rngs=rngs)
        self.head = MLP(self.stable.features, _HEAD, classes, rngs=rngs)

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        return self.stable(windows)


class DUFNet(ImprovedWDCNN):
    """Both paths, fused with equal weights."""

    def __init__(
        self, classes: int, dtype: str = "float32", adaptive: str = "filter", *, rngs: nnx.Rngs
    ) -> None:
        super().__init__(classes, dtype, rngs=rngs)
        self.adaptive = paths.Path(paths.ADAPTIVE[adaptive], dtype, rngs=rngs)

    @classmethod
    def from_spec(cls, spec: ModelSpec, rngs: nnx.Rngs) -> "DUFNet":
        return cls(spec.classes, spec.dtype, spec.adaptive_path, rngs=rngs)

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        return (self.stable(windows) + self.adaptive(windows)) / 2

    def internals(self, noisy: Array, clean: Array) -> Internals:
        both = {"stable": self.stable(noisy), "adaptive": self.adaptive(noisy)}
        seen = super().internals(noisy, clean)
        return seen._replace(activations=seen.activations | both)


def route_balance(weights: Float[Array, "batch 2"], stable_share: float) -> Float[Array, ""]:
    """(mean alpha_s - rho)^2, with the mean over the global batch (RGAF-Net Eq. 17-18)."""
    return (jax.lax.pmean(weights[:, 0].mean(), AXIS) - stable_share) ** 2


class Routed(NamedTuple):
    fused: Float[Array, "batch features"]
    weights: Float[Array, "batch 2"]  # alpha: of the stable path, then of the adaptive one
    u: Float[Array, " batch"]


class RGAFNet(DUFNet):
    """Both paths, fused with weights that a router gives each window."""

    def __init__(
        self, classes: int, dtype: str = "float32", adaptive: str = "filter", *, rngs: nnx.Rngs
    ) -> None:
        super().__init__(classes, dtype, adaptive, rngs=rngs)
        # The descriptors differ in size by orders of magnitude.
        self.descriptor_norm = BatchNorm(DESCRIPTORS)
        self.quality = MLP(DESCRIPTORS, 2 * _QUALITY, _QUALITY, rngs=rngs)
        self.uncertainty = MLP(_QUALITY, _QUALITY, 1, rngs=rngs)
        self.router = MLP(2 * self.stable.features + _QUALITY + 1, _ROUTER, 2, rngs=rngs)

    def route(self, windows: Float[Array, "batch samples"]) -> Routed:
        """The fused features, with the router's weights and the uncertainty (Eq. 8-15)."""
        stable, adaptive = self.stable(windows), self.adaptive(windows)
        q = self.quality(self.descriptor_norm(describe(windows)))
        u = jax.nn.sigmoid(self.uncertainty(q))
        weights = jax.nn.softmax(self.router(jnp.concatenate([stable, adaptive, q, u], axis=-1)))
        fused = weights[:, :1] * stable + weights[:, 1:] * adaptive
        return Routed(fused, weights, u[:, 0])

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        return self.route(windows).fused

    def loss(self, batch: Batch, recipe: Recipe) -> Terms:
        """Eq. 20, but entropy is rewarded as the paper's prose says, not penalised as printed."""
        routed = self.route(batch.noisy)
        terms = recipe.classification(self.head(routed.fused), batch)
        balance = route_balance(routed.weights, recipe.stable_share)
        entropy = losses.entropy(routed.weights)
        loss = (
            terms["loss"] + recipe.route_balance_weight * balance - recipe.entropy_weight * entropy
        )
        return terms | {"loss": loss, "balance": balance, "entropy": entropy}

    def internals(self, noisy: Array, clean: Array) -> Internals:
        routed = self.route(noisy)
        diagnostics = {"stable_weight": routed.weights[:, 0], "u": routed.u}
        return super().internals(noisy, clean)._replace(diagnostics=diagnostics)

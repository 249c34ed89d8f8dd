"""RGAF-Net (Eq. 1-15), and the two rungs below it in the paper's ablation."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.dsp.descriptors import DESCRIPTORS, describe
from psrmoe.models import paths
from psrmoe.models.layers import MLP, Classifier
from psrmoe.models.norm import BatchNorm
from psrmoe.shapes import Array, Float

_HEAD = 128
_QUALITY = 32
_ROUTER = 160


class ImprovedWDCNN(Classifier):
    """The stable path alone."""

    def __init__(self, classes: int, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        self.stable = paths.Path(paths.STABLE, dtype, rngs=rngs)
        self.head = MLP(self.stable.features, _HEAD, classes, rngs=rngs)

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        return self.stable(windows)


class DUFNet(ImprovedWDCNN):
    """Both paths, fused with equal weights."""

    def __init__(self, classes: int, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        super().__init__(classes, dtype, rngs=rngs)
        self.adaptive = paths.Path(paths.ADAPTIVE, dtype, rngs=rngs)

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        return (self.stable(windows) + self.adaptive(windows)) / 2


class Routed(NamedTuple):
    fused: Float[Array, "batch features"]
    weights: Float[Array, "batch 2"]  # alpha: of the stable path, then of the adaptive one
    u: Float[Array, " batch"]


class RGAFNet(DUFNet):
    """Both paths, fused with weights that a router gives each window."""

    def __init__(self, classes: int, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        super().__init__(classes, dtype, rngs=rngs)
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

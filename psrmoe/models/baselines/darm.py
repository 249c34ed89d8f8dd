"""DARM, faithful to "Distance Aware Risk Minimization", IEEE IoT Journal, 2024.

It is mostly an objective, which is in `training/losses.py`. The domains are the training SNRs.
"""

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.models.layers import MLP, Classifier, ConvNorm, normal
from psrmoe.models.pooling import max_pool
from psrmoe.shapes import Array, Float

_POOLED_STEPS = 25
SHORTEST_WINDOW = 2 * _POOLED_STEPS


def distances(a: Float[Array, "m features"], b: Float[Array, "n features"]) -> Float[Array, "m n"]:
    """Euclidean. The floor keeps the gradient finite where two points coincide."""
    return jnp.sqrt(jnp.maximum(jnp.sum((a[:, None] - b[None]) ** 2, axis=-1), 1e-12))


class Prototypes(nnx.Module):
    """Logits that are minus the distance to one learned point a class."""

    def __init__(self, features: int, classes: int, *, rngs: nnx.Rngs) -> None:
        self.points = nnx.Param(normal(rngs, (classes, features), 0.1))

    def __call__(self, features: Array) -> Array:
        return -distances(features, self.points[...])


class DARM(Classifier):
    head: Prototypes

    def __init__(self, classes: int, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        self.first = ConvNorm((5,), 1, 6, rngs=rngs)
        self.second = ConvNorm((5,), 6, 16, rngs=rngs)
        self.embedding = MLP(16 * _POOLED_STEPS, 120, 84, rngs=rngs)
        self.head = Prototypes(84, classes, rngs=rngs)
        self.dtype = dtype

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        x = jax.nn.relu(max_pool(self.first(windows[..., None].astype(self.dtype))))
        x = self.second(x)
        size = x.shape[1] // _POOLED_STEPS
        x = x[:, : size * _POOLED_STEPS].reshape(-1, _POOLED_STEPS, size, 16).max(axis=2)
        return self.embedding(jax.nn.relu(x).reshape(-1, 16 * _POOLED_STEPS).astype(jnp.float32))

"""DARM, faithful to "Distance Aware Risk Minimization", IEEE IoT Journal, 2024.

It is mostly an objective. The domains are the training SNRs.
"""

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float, Integer
from psrmoe.layers.basic import MLP, ConvNorm, normal
from psrmoe.layers.pooling import max_pool
from psrmoe.models.batch import AXIS, Batch, gather
from psrmoe.models.net import Net
from psrmoe.models.recipe import Recipe, Terms

_POOLED_STEPS = 25


def distances(a: Float[Array, "m features"], b: Float[Array, "n features"]) -> Float[Array, "m n"]:
    """Euclidean. The floor keeps the gradient finite where two points coincide."""
    return jnp.sqrt(jnp.maximum(jnp.sum((a[:, None] - b[None]) ** 2, axis=-1), 1e-12))


def cross_domain_contrast(
    features: Float[Array, "batch features"],
    label: Integer[Array, " batch"],
    domain: Float[Array, " batch"],
) -> Float[Array, ""]:
    """The supervised contrastive loss on minus the distance, against the global batch.

    A window's positives share its class and come from another domain. One with none is left out.
    """
    positive = (label[:, None] == gather(label)[None]) & (domain[:, None] != gather(domain)[None])
    own = jax.lax.axis_index(AXIS) * len(label) + jnp.arange(len(label))
    other = own[:, None] != jnp.arange(positive.shape[1])[None]
    closeness = jax.nn.log_softmax(-distances(features, gather(features)), where=other)
    each = -jnp.where(positive, closeness, 0).sum(axis=1) / jnp.maximum(positive.sum(axis=1), 1)
    anchors = jax.lax.psum(positive.any(axis=1).sum(), AXIS)
    return jax.lax.psum(each.sum(), AXIS) / jnp.maximum(anchors, 1)


def prototype_crowding(prototypes: Float[Array, "classes features"]) -> Float[Array, ""]:
    """log(1 + the mean over prototypes of the summed exp(-distance) to the others)."""
    others = ~jnp.eye(len(prototypes), dtype=bool)
    return jnp.log1p(jnp.exp(-distances(prototypes, prototypes)).sum(axis=1, where=others).mean())


class Prototypes(nnx.Module):
    """Logits that are minus the distance to one learned point a class."""

    def __init__(self, features: int, classes: int, *, rngs: nnx.Rngs) -> None:
        self.points = nnx.Param(normal(rngs, (classes, features), 0.1))

    def __call__(self, features: Array) -> Array:
        return -distances(features, self.points[...])


class DARM(Net):
    head: Prototypes

    shortest_window = 2 * _POOLED_STEPS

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

    def loss(self, batch: Batch, recipe: Recipe) -> Terms:
        features = self.features(batch.noisy)
        terms = recipe.classification(self.head(features), batch)
        contrast = cross_domain_contrast(features, batch.label, batch.snr_db)
        crowding = prototype_crowding(self.head.points[...])
        loss = terms["loss"] + contrast + crowding
        return terms | {"loss": loss, "contrast": contrast, "crowding": crowding}

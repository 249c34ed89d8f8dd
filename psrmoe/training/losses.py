"""The models' loss terms. Each is a mean over one device's windows, unless it says otherwise."""

import jax
import jax.numpy as jnp

from psrmoe.models.baselines.darm import distances
from psrmoe.shapes import Array, Float, Integer
from psrmoe.training.parallel import AXIS, gather


def cross_entropy(
    logits: Float[Array, "batch classes"],
    target: Float[Array, "batch classes"],
    class_weights: Float[Array, " classes"] | None = None,
) -> Float[Array, " batch"]:
    """-sum_c w_c y_c log p_c for each window (PaEDNet Eq. 42, RGAF-Net Eq. 16)."""
    weighted = target if class_weights is None else target * class_weights[None]
    return -jnp.sum(weighted * jax.nn.log_softmax(logits), axis=-1)


def squared_error(
    restored: Float[Array, "batch height width"], clean: Float[Array, "batch height width"]
) -> Float[Array, " batch"]:
    """Each map's sum of squared errors, which is also its residual's (PaEDNet Eq. 25)."""
    return jnp.sum((restored - clean) ** 2, axis=(1, 2))


def entropy(probabilities: Float[Array, "batch choices"]) -> Float[Array, ""]:
    """A router's mean entropy, in nats (PaEDNet Eq. 35, RGAF-Net Eq. 19)."""
    return -jnp.mean(jnp.sum(probabilities * jnp.log(probabilities + 1e-12), axis=-1))


def route_balance(weights: Float[Array, "batch 2"], stable_share: float) -> Float[Array, ""]:
    """(mean alpha_s - rho)^2, with the mean over the global batch (RGAF-Net Eq. 17-18)."""
    return (jax.lax.pmean(weights[:, 0].mean(), AXIS) - stable_share) ** 2


def cross_domain_contrast(
    features: Float[Array, "batch features"],
    label: Integer[Array, " batch"],
    domain: Float[Array, " batch"],
) -> Float[Array, ""]:
    """DARM's supervised contrastive loss on minus the distance, against the global batch.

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
    """DARM's log(1 + the mean over prototypes of the summed exp(-distance) to the others)."""
    others = ~jnp.eye(len(prototypes), dtype=bool)
    return jnp.log1p(jnp.exp(-distances(prototypes, prototypes)).sum(axis=1, where=others).mean())

"""Loss terms that several models share. Each is over one device's windows."""

import jax
import jax.numpy as jnp

from psrmoe.base.shapes import Array, Float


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

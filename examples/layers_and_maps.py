"""psrmoe's map and its CoPaMoE layer inside a function of your own, under JAX's transforms."""

import jax
import jax.numpy as jnp
from flax import nnx

import psrmoe
from psrmoe.layers import CoPaMoEConv

layer = CoPaMoEConv(1, 8, experts=4, active_experts=2, rngs=nnx.Rngs(0))


def response(window: jax.Array) -> jax.Array:
    image = psrmoe.lag_map(window, delay=3, dimension=8, rows=4, lags=16)
    return jnp.mean(layer(image[None, ..., None]) ** 2)


windows = jnp.stack([jnp.sin(0.3 * jnp.arange(128.0)), jnp.zeros(128)])
saliency = jax.jit(jax.vmap(jax.grad(response)))(windows)
print("Finite, on silence too:", bool(jnp.isfinite(saliency).all()))

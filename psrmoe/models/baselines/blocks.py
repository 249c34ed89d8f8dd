"""Layers that several comparison models share."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import MLP, Dense, initial_variance, normal
from psrmoe.layers.norm import BatchNorm
from psrmoe.layers.pooling import global_mean


def _over_space(values: Float[Array, "batch channels"], x: Array) -> Array:
    return jnp.expand_dims(values.astype(x.dtype), range(1, x.ndim - 1))


class SqueezeExcite(nnx.Module):
    """Channel attention: each channel is scaled by a gate on the channels' means."""

    def __init__(self, channels: int, hidden: int, *, rngs: nnx.Rngs) -> None:
        self.gate = MLP(channels, hidden, channels, rngs=rngs)

    def __call__(self, x: Array) -> Array:
        return x * _over_space(jax.nn.sigmoid(self.gate(global_mean(x))), x)


class SoftThreshold(nnx.Module):
    """Shrink each channel towards zero by a learned share of its mean absolute value."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.hidden = Dense(channels, channels, rngs=rngs)
        self.norm = BatchNorm(channels)
        self.output = Dense(channels, channels, rngs=rngs)

    def __call__(self, x: Array) -> Array:
        size = global_mean(jnp.abs(x))
        share = jax.nn.sigmoid(self.output(jax.nn.relu(self.norm(self.hidden(size)))))
        threshold = _over_space(size * share, x)
        return jnp.where(jnp.abs(x) > threshold, x - jnp.sign(x) * threshold, 0)


class LSTM(nnx.Module):
    """Unlike `nnx.RNN`, it projects the inputs of all steps at once, outside the loop."""

    def __init__(self, inputs: int, units: int, *, rngs: nnx.Rngs) -> None:
        self.inputs = Dense(inputs, 4 * units, rngs=rngs)
        self.recurrent = nnx.Param(normal(rngs, (units, 4 * units), initial_variance(units)))

    def __call__(self, x: Float[Array, "batch steps inputs"]) -> Float[Array, "batch steps units"]:
        recurrent = self.recurrent[...].astype(x.dtype)

        def step(state: tuple[Array, Array], projected: Array) -> tuple[tuple, Array]:
            hidden, cell = state
            keep, write, read, new = jnp.split(projected + hidden @ recurrent, 4, axis=-1)
            # The 1 opens the forget gate at the start of training.
            cell = jax.nn.sigmoid(keep + 1) * cell + jax.nn.sigmoid(write) * jnp.tanh(new)
            hidden = jax.nn.sigmoid(read) * jnp.tanh(cell)
            return (hidden, cell), hidden

        start = jnp.zeros((x.shape[0], len(recurrent)), x.dtype)
        return lax.scan(step, (start, start), self.inputs(x.swapaxes(0, 1)))[1].swapaxes(0, 1)

"""BatchNorm across devices, with a gradient that reads the activations as seldom as it can."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax

from psrmoe.base.shapes import Array

# PyTorch's. Flax's 0.99 leaves stale statistics after a short run.
_MOMENTUM = 0.9
_EPSILON = 1e-5


def filled(size: int, value: float) -> Array:
    """An initial vector. `jnp.full` would compile a program for each size."""
    return jax.device_put(np.full(size, value, np.float32))


def along_channels(values: Array, x: Array) -> Array:
    """One value a channel, shaped to broadcast against `x`."""
    return values.astype(x.dtype).reshape((1,) * (x.ndim - 1) + (-1,))


def _affine(x: Array, scale: Array, bias: Array) -> Array:
    wide = x.astype(jnp.float32)
    return (wide * along_channels(scale, wide) + along_channels(bias, wide)).astype(x.dtype)


def _means(a: Array, b: Array) -> Array:
    """Each channel's mean of `a` and of `a * b` on this device, in float32."""
    a, b = (v.astype(jnp.float32).reshape(-1, v.shape[-1]) for v in (a, b))
    return jnp.stack([a.sum(axis=0), (a * b).sum(axis=0)]) / len(a)


def _across(means: Array, axis_name: str | None) -> Array:
    return lax.pmean(means, axis_name) if axis_name else means


def _forward(x: Array, scale: Array, bias: Array, axis_name: str | None) -> tuple[tuple, tuple]:
    mean, square = _across(_means(x, x), axis_name)
    variance = jnp.maximum(square - mean * mean, 0)
    inverse = lax.rsqrt(variance + _EPSILON)
    y = _affine(x, scale * inverse, bias - mean * scale * inverse)
    return (y, mean, variance), (x, scale, mean, inverse)


def _backward(axis_name: str | None, saved: tuple, cotangents: tuple) -> tuple[Array, Array, Array]:
    (x, scale, mean, inverse), g = saved, cotangents[0]
    g_mean, gx_mean = _means(g, x)
    local = jnp.stack([g_mean, (gx_mean - mean * g_mean) * inverse])
    shift, stretch = _across(local, axis_name)
    gain = scale * inverse
    slope = -gain * stretch * inverse
    dx = _affine(g, gain, -gain * shift - slope * mean) + x * along_channels(slope, x)
    d_bias, d_scale = local * (x.size // x.shape[-1])
    return dx, d_scale, d_bias


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def _normalize(
    x: Array, scale: Array, bias: Array, axis_name: str | None
) -> tuple[Array, Array, Array]:
    """The output, and the batch's mean and variance, through which no gradient passes."""
    return _forward(x, scale, bias, axis_name)[0]


_normalize.defvjp(_forward, _backward)


class Affine(nnx.Module):
    """The learned half of a BatchNorm: a scale and a bias for each channel."""

    def __init__(self, channels: int) -> None:
        self.scale = nnx.Param(filled(channels, 1))
        self.bias = nnx.Param(filled(channels, 0))

    def __call__(self, x: Array) -> Array:
        return _affine(x, self.scale[...], self.bias[...])


class BatchNorm(nnx.Module):
    """It has the attributes of `nnx.BatchNorm`, so `train()` and `eval()` switch it too."""

    def __init__(self, channels: int, *, affine: bool = True) -> None:
        self.scale = nnx.Param(filled(channels, 1)) if affine else None
        self.bias = nnx.Param(filled(channels, 0)) if affine else None
        self.mean = nnx.BatchStat(filled(channels, 0))
        self.var = nnx.BatchStat(filled(channels, 1))
        self.use_running_average = False
        self.axis_name: str | None = None

    def __call__(self, x: Array) -> Array:
        scale = jnp.ones(x.shape[-1]) if self.scale is None else self.scale[...]
        bias = jnp.zeros(x.shape[-1]) if self.bias is None else self.bias[...]
        if self.use_running_average:
            gain = scale * lax.rsqrt(self.var[...] + _EPSILON)
            return _affine(x, gain, bias - self.mean[...] * gain)
        y, mean, variance = _normalize(x, scale, bias, self.axis_name)
        for running, batch in (self.mean, mean), (self.var, variance):
            running[...] = _MOMENTUM * running[...] + (1 - _MOMENTUM) * lax.stop_gradient(batch)
        return y

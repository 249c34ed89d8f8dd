"""The layers that the networks share. Each computes in its input's dtype, from float32 weights."""

import math

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from psrmoe.models.conv import convolve


def normal(rngs: nnx.Rngs, shape: tuple[int, ...], variance: float) -> Array:
    """Initial weights from N(0, variance)."""
    return jax.random.normal(rngs.params(), shape) * math.sqrt(variance)


def initial_variance(fan_in: int) -> float:
    """PyTorch's default. Before a BatchNorm, these small weights learn faster than He's."""
    return 1 / (3 * fan_in)


def _kernel(rngs: nnx.Rngs, *shape: int) -> nnx.Param:
    return nnx.Param(normal(rngs, shape, initial_variance(math.prod(shape[:-1]))))


class Dense(nnx.Module):
    """An affine map of the last axis."""

    def __init__(self, inputs: int, outputs: int, *, rngs: nnx.Rngs) -> None:
        self.kernel = _kernel(rngs, inputs, outputs)
        self.bias = nnx.Param(jnp.zeros(outputs))

    def __call__(self, x: Array) -> Array:
        y = x @ self.kernel[...].astype(x.dtype)
        return y + _along_channels(self.bias[...], y)


class MLP(nnx.Module):
    """Dense, ReLU, dense."""

    def __init__(self, inputs: int, hidden: int, outputs: int, *, rngs: nnx.Rngs) -> None:
        self.hidden = Dense(inputs, hidden, rngs=rngs)
        self.output = Dense(hidden, outputs, rngs=rngs)

    def __call__(self, x: Array) -> Array:
        return self.output(jax.nn.relu(self.hidden(x)))


class Conv(nnx.Module):
    """A stride-1 convolution that keeps the size. It has no bias: a BatchNorm follows."""

    def __init__(self, taps: tuple[int, ...], inputs: int, outputs: int, *, rngs: nnx.Rngs) -> None:
        self.kernel = _kernel(rngs, *taps, inputs, outputs)

    def __call__(self, x: Array) -> Array:
        kernel = self.kernel[...].astype(x.dtype)
        *taps, inputs, outputs = kernel.shape
        if math.prod(taps) == 1:
            return (x.reshape(-1, inputs) @ kernel.reshape(inputs, outputs)).reshape(
                *x.shape[:-1], outputs
            )
        return convolve(x, kernel)


class WideConv(nnx.Module):
    """Strided convolutions of one channel along its last axis, by kernels of several widths.

    The branches are centred on each other and concatenated. All of them together are one matmul
    with the signal's frames. There are `samples // stride` outputs.
    """

    def __init__(
        self, widths: tuple[int, ...], channels: int, stride: int, *, rngs: nnx.Rngs
    ) -> None:
        self.kernels = nnx.List([_kernel(rngs, width, channels) for width in widths])
        self.stride = stride

    def __call__(self, x: Float[Array, "*batch samples"]) -> Float[Array, "*batch steps channels"]:
        widest = max(k.shape[0] for k in self.kernels)
        hops, steps = -(-widest // self.stride), x.shape[-1] // self.stride
        span = hops * self.stride
        branches = []
        for kernel in self.kernels:
            before = (widest - kernel.shape[0]) // 2
            after = span - kernel.shape[0] - before
            branches.append(jnp.pad(kernel[...], ((before, after), (0, 0))))
        lead = max(0, widest - self.stride) // 2
        padded = jnp.pad(x.reshape(-1, x.shape[-1]), ((0, 0), (lead, span)))
        pieces = padded[:, : (steps + hops - 1) * self.stride]
        pieces = pieces.reshape(-1, steps + hops - 1, self.stride)
        frames = jnp.concatenate([pieces[:, i : i + steps] for i in range(hops)], axis=-1)
        y = frames.reshape(-1, span) @ jnp.concatenate(branches, axis=-1).astype(x.dtype)
        return y.reshape(*x.shape[:-1], steps, y.shape[-1])


def _along_channels(values: Array, x: Array) -> Array:
    return jnp.broadcast_to(values.astype(x.dtype), x.shape)


class BatchNorm(nnx.BatchNorm):
    """Flax's BatchNorm, with PyTorch's momentum: 0.99 leaves stale statistics after a short run."""

    def __init__(self, channels: int, *, affine: bool = True, rngs: nnx.Rngs) -> None:
        super().__init__(channels, momentum=0.9, use_scale=affine, use_bias=affine, rngs=rngs)

    def __call__(self, x: Array) -> Array:  # type: ignore[override]
        return super().__call__(x).astype(x.dtype)


class Affine(nnx.Module):
    """The learned half of a BatchNorm: a scale and a bias for each channel."""

    def __init__(self, channels: int) -> None:
        self.scale = nnx.Param(jnp.ones(channels))
        self.bias = nnx.Param(jnp.zeros(channels))

    def __call__(self, x: Array) -> Array:
        return x * _along_channels(self.scale[...], x) + _along_channels(self.bias[...], x)


def max_pool(
    x: Float[Array, "batch steps channels"], size: int = 2
) -> Float[Array, "batch fewer channels"]:
    """The maximum of each `size` steps, where `size` is a power of two. A remainder is dropped.

    Selecting between halves has a gradient four times faster on a CPU than `reduce_window`'s.
    """
    for _ in range(size.bit_length() - 1):
        batch, steps, channels = x.shape
        pairs = x[:, : steps - steps % 2].reshape(batch, steps // 2, 2 * channels)
        first, second = pairs[..., :channels], pairs[..., channels:]
        x = jnp.where(first >= second, first, second)
    return x


def average_pool(x: Float[Array, "batch *space channels"]) -> Float[Array, "batch *half channels"]:
    """Halve each spatial axis that is longer than 1, by averaging pairs."""
    for axis in range(1, x.ndim - 1):
        if half := x.shape[axis] // 2:
            pairs = jax.lax.slice_in_dim(x, 0, 2 * half, axis=axis)
            x = pairs.reshape(*x.shape[:axis], half, 2, *x.shape[axis + 1 :]).mean(axis + 1)
    return x

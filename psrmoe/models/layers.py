"""The layers that the networks share. Each computes in its input's dtype, from float32 weights."""

import math

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax

from psrmoe.models.conv import convolve
from psrmoe.models.norm import along_channels
from psrmoe.shapes import Array, Float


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
        return y + along_channels(self.bias[...], y)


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

    The branches are centred on each other and concatenated. They run as one convolution, with
    the narrower kernels padded. There are `samples // stride` outputs.
    """

    def __init__(
        self, widths: tuple[int, ...], channels: int, stride: int, *, rngs: nnx.Rngs
    ) -> None:
        self.kernels = nnx.List([_kernel(rngs, width, channels) for width in widths])
        self.stride = stride

    def __call__(self, x: Float[Array, "*batch samples"]) -> Float[Array, "*batch steps channels"]:
        widest = max(kernel.shape[0] for kernel in self.kernels)
        branches = []
        for kernel in self.kernels:
            spare = widest - kernel.shape[0]
            branches.append(jnp.pad(kernel[...], ((spare // 2, spare - spare // 2), (0, 0))))
        margin = widest - self.stride
        y = lax.conv_general_dilated(
            x.reshape(-1, x.shape[-1], 1),
            jnp.concatenate(branches, axis=-1)[:, None].astype(x.dtype),
            window_strides=(self.stride,),
            padding=[(margin // 2, margin - margin // 2)],
            dimension_numbers=("NWC", "WIO", "NWC"),
        )
        return y.reshape(*x.shape[:-1], *y.shape[1:])

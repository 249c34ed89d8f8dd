"""Dense and convolutional layers. Each computes in its input's dtype, from float32 weights."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax

from psrmoe.base.shapes import Array, Float
from psrmoe.dsp.platforms import by_platform
from psrmoe.layers.conv import convolve, convolve_wide, plain_convolve
from psrmoe.layers.norm import BatchNorm, along_channels, filled


class HostRngs(nnx.Rngs):
    """With these, `normal` draws in NumPy. JAX would take seconds to compile a model's draws."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.generator = np.random.default_rng(seed)


def normal(rngs: nnx.Rngs, shape: tuple[int, ...], variance: float) -> Array:
    """Initial weights from N(0, variance)."""
    if isinstance(rngs, HostRngs):
        return jax.device_put(np.float32(rngs.generator.normal(0, math.sqrt(variance), shape)))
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
        self.bias = nnx.Param(filled(outputs, 0))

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


class Dropout(nnx.Module):
    """It draws each window's mask from that window's key, so the device count changes no mask.

    The training step sets `window_keys`. Without them, nothing is dropped.
    """

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self.window_keys: Array | None = nnx.data(None)

    def __call__(self, x: Array) -> Array:
        if self.window_keys is None:
            return x
        draws = jax.vmap(lambda key: jax.random.uniform(key, x.shape[1:]))(self.window_keys)
        return jnp.where(draws < self.rate, 0, x / (1 - self.rate))


class Conv(nnx.Module):
    """A padded convolution. By default it has no bias, which a BatchNorm would cancel."""

    def __init__(
        self,
        taps: tuple[int, ...],
        inputs: int,
        outputs: int,
        stride: int = 1,
        *,
        bias: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        self.kernel = _kernel(rngs, *taps, inputs, outputs)
        self.bias = nnx.Param(filled(outputs, 0)) if bias else None
        self.stride = stride

    def __call__(self, x: Array) -> Array:
        kernel = self.kernel[...].astype(x.dtype)
        *taps, inputs, outputs = kernel.shape
        if math.prod(taps) == 1:
            if self.stride > 1:
                x = lax.slice(x, (0,) * x.ndim, x.shape, (1, *(self.stride for _ in taps), 1))
                # XLA's GPU compiler aborts when it fuses a strided slice into a matmul (JAX 0.11).
                x = by_platform(x, cpu=jnp.asarray, gpu=lax.optimization_barrier, plain=jnp.asarray)
            y = x.reshape(-1, inputs) @ kernel.reshape(inputs, outputs)
            y = y.reshape(*x.shape[:-1], outputs)
        elif self.stride == 1 and all(n % 2 for n in taps):
            y = convolve(x, kernel)
        else:
            y = plain_convolve(x, kernel, self.stride)
        return y if self.bias is None else y + along_channels(self.bias[...], y)


class ConvNorm(nnx.Module):
    """A convolution, then BatchNorm."""

    def __init__(
        self, taps: tuple[int, ...], inputs: int, outputs: int, stride: int = 1, *, rngs: nnx.Rngs
    ) -> None:
        self.conv = Conv(taps, inputs, outputs, stride, rngs=rngs)
        self.norm = BatchNorm(outputs)

    def __call__(self, x: Array) -> Array:
        return self.norm(self.conv(x))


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
        joined = jnp.concatenate(branches, axis=-1).astype(x.dtype)
        y = convolve_wide(x.reshape(-1, x.shape[-1]), joined, self.stride)
        return y.reshape(*x.shape[:-1], *y.shape[1:])

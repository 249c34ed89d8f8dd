"""A stand-in for CWT-AttentionEfficientNet (Hu et al., Sensors 22:6570), not the authors' model.

A Morlet scalogram goes into EfficientNet-B0, whose blocks have channel attention.
"""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import ConvNorm, Dense, initial_variance, normal
from psrmoe.layers.norm import BatchNorm, along_channels
from psrmoe.layers.pooling import global_mean
from psrmoe.models.baselines.blocks import SqueezeExcite
from psrmoe.models.net import Net

# Channels, taps, repeats, expansion, stride
_B0 = (
    (16, 3, 1, 1, 1),
    (24, 3, 2, 6, 2),
    (40, 5, 2, 6, 2),
    (80, 3, 3, 6, 2),
    (112, 5, 3, 6, 1),
    (192, 5, 4, 6, 2),
    (320, 3, 1, 6, 1),
)
_SCALES, _COLUMNS = 64, 16
_TAPS, _HOP = 256, 16
_OMEGA = 48  # The wavelet's centre frequency, in radians for each standard deviation of its bell


def _wavelets() -> Array:
    """`[taps, 1, 2 * scales]`: real parts, then imaginary. The longest are cut to fit the taps."""
    frequency = np.pi * (np.arange(_SCALES) + 0.5) / _SCALES
    time = np.arange(_TAPS)[:, None] - (_TAPS - 1) / 2
    bell = np.exp(-0.5 * (time / np.minimum(_OMEGA / frequency, _TAPS / 6)) ** 2)
    wavelets = bell * np.exp(1j * frequency * time) / np.linalg.norm(bell, axis=0)
    return jnp.asarray(np.hstack([wavelets.real, wavelets.imag])[:, None], jnp.float32)


def scalogram(windows: Float[Array, "batch samples"]) -> Float[Array, "batch columns scales"]:
    """The wavelet transform's magnitude, at evenly spaced frequencies. White noise gives 1."""
    parts = lax.conv_general_dilated(
        windows[..., None], _wavelets(), (_HOP,), "SAME", dimension_numbers=("NWC", "WIO", "NWC")
    )
    power = parts[..., :_SCALES] ** 2 + parts[..., _SCALES:] ** 2
    hops = power.shape[1] // _COLUMNS
    return jnp.sqrt(power[:, : hops * _COLUMNS].reshape(-1, _COLUMNS, hops, _SCALES).mean(axis=2))


class Depthwise(nnx.Module):
    """A sum of shifted copies, as XLA's CPU back end is slow at a depthwise kernel's gradient."""

    def __init__(self, taps: int, channels: int, stride: int, *, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(normal(rngs, (taps, taps, channels), initial_variance(taps**2)))
        self.stride = stride

    def __call__(self, x: Array) -> Array:
        margin, (_, height, width, _) = self.kernel.shape[0] // 2, x.shape
        padded = jnp.pad(x, ((0, 0), (margin, margin), (margin, margin), (0, 0)))
        # On a small map, the outer taps see only padding.
        taps = ([i for i in range(2 * margin + 1) if abs(i - margin) < n] for n in (height, width))
        terms = (
            padded[:, i : i + height : self.stride, j : j + width : self.stride]
            * along_channels(self.kernel[i, j], x)
            for i, j in itertools.product(*taps)
        )
        return functools.reduce(jnp.add, terms)


class MBConv(nnx.Module):
    def __init__(
        self, inputs: int, outputs: int, taps: int, expansion: int, stride: int, *, rngs: nnx.Rngs
    ) -> None:
        wide = inputs * expansion
        self.expand = ConvNorm((1, 1), inputs, wide, rngs=rngs) if expansion > 1 else None
        self.depthwise, self.norm = Depthwise(taps, wide, stride, rngs=rngs), BatchNorm(wide)
        self.attention = SqueezeExcite(wide, inputs // 4, rngs=rngs)
        self.project = ConvNorm((1, 1), wide, outputs, rngs=rngs)
        self.residual = stride == 1 and inputs == outputs
        if self.residual:  # The block starts near the identity, which speeds up a short run.
            self.project.norm.scale[...] *= 0.1  # type: ignore[index]

    def __call__(self, x: Array) -> Array:
        y = x if self.expand is None else jax.nn.silu(self.expand(x))
        y = self.project(self.attention(jax.nn.silu(self.norm(self.depthwise(y)))))
        return x + y if self.residual else y


class CWTEfficientNet(Net):
    shortest_window = _COLUMNS * _HOP

    def __init__(self, classes: int, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        blocks, channels = [], 32
        self.stem = ConvNorm((3, 3), 1, channels, 2, rngs=rngs)
        for outputs, taps, repeats, expansion, stride in _B0:
            for i in range(repeats):
                blocks.append(
                    MBConv(channels, outputs, taps, expansion, 1 if i else stride, rngs=rngs)
                )
                channels = outputs
        self.blocks = nnx.List(blocks)
        self.last = ConvNorm((1, 1), channels, 1280, rngs=rngs)
        self.head = Dense(1280, classes, rngs=rngs)
        self.dtype = dtype

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        x = jax.nn.silu(self.stem((scalogram(windows) - 1)[..., None].astype(self.dtype)))
        for block in self.blocks:
            x = block(x)
        return global_mean(jax.nn.silu(self.last(x)))

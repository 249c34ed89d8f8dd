"""CNN-LSTM, from a likely source: Chen et al., doi:10.1007/s10845-020-01600-2.

The original reads 250 samples. For longer windows the convolutions are padded, so that both
branches have an eighth of the steps, and the head reads the mean of the LSTM's outputs.
"""

import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import Conv, Dense, Dropout
from psrmoe.layers.pooling import global_mean, max_pool
from psrmoe.models.baselines.blocks import LSTM
from psrmoe.models.net import Net

_UNITS = 60


class Branch(nnx.Module):
    """Convolutions of (channels, taps, stride), each with tanh. Every second one is pooled."""

    def __init__(self, *layers: tuple[int, int, int], rngs: nnx.Rngs) -> None:
        convs, inputs = [], 1
        for channels, taps, stride in layers:
            convs.append(Conv((taps,), inputs, channels, stride, bias=True, rngs=rngs))
            inputs = channels
        self.convs = nnx.List(convs)

    def __call__(self, x: Array) -> Array:
        for i, conv in enumerate(self.convs):
            x = jnp.tanh(max_pool(conv(x)) if i % 2 else conv(x))
        return x


class CNNLSTM(Net):
    shortest_window = 16

    def __init__(self, classes: int, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        self.wide = Branch((50, 20, 2), (30, 10, 2), rngs=rngs)
        self.narrow = Branch((50, 6, 1), (40, 6, 1), (30, 6, 1), (30, 6, 2), rngs=rngs)
        self.first, self.second = LSTM(30, _UNITS, rngs=rngs), LSTM(_UNITS, _UNITS, rngs=rngs)
        self.dropout = Dropout(0.5)
        self.head = Dense(_UNITS, classes, rngs=rngs)
        self.dtype = dtype

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        x = windows[:, : windows.shape[1] // 8 * 8, None].astype(self.dtype)
        return self.dropout(global_mean(self.second(self.first(self.wide(x) * self.narrow(x)))))

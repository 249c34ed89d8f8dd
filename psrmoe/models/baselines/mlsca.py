"""A stand-in for MLSCA (Scientific Reports 15:977), not the authors' model.

It has the parts that the abstract names: multi-scale extraction, soft-threshold filtering,
multi-scale self-activation, and attention over the layers.
"""

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import MLP, Conv, Dense, WideConv
from psrmoe.layers.norm import BatchNorm
from psrmoe.layers.pooling import global_mean, max_pool
from psrmoe.models.baselines.blocks import SoftThreshold
from psrmoe.models.net import Net

_BRANCH, _LAYERS = 16, 3
_CHANNELS = 3 * _BRANCH


class SelfActivation(nnx.Module):
    """Convolutions of three widths, gated by a sigmoid of themselves, beside a shortcut."""

    def __init__(self, *, rngs: nnx.Rngs) -> None:
        self.convs = nnx.List([Conv((n,), _CHANNELS, _BRANCH, rngs=rngs) for n in (3, 5, 7)])
        self.norm = BatchNorm(_CHANNELS)
        self.gate = Conv((1,), _CHANNELS, _CHANNELS, bias=True, rngs=rngs)

    def __call__(self, x: Array) -> Array:
        y = self.norm(jnp.concatenate([conv(x) for conv in self.convs], axis=-1))
        return jax.nn.relu(x + y * jax.nn.sigmoid(self.gate(y)))


class MLSCA(Net):
    shortest_window = 128

    def __init__(self, classes: int, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        self.scales = WideConv((128, 64, 32), _BRANCH, 8, rngs=rngs)
        self.norm = BatchNorm(_CHANNELS)
        self.threshold = SoftThreshold(_CHANNELS, rngs=rngs)
        self.layers = nnx.List([SelfActivation(rngs=rngs) for _ in range(_LAYERS)])
        self.attention = MLP(_CHANNELS, _BRANCH, _CHANNELS, rngs=rngs)
        self.head = Dense(_CHANNELS, classes, rngs=rngs)
        self.dtype = dtype

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        x = self.threshold(self.norm(self.scales(windows.astype(self.dtype))))
        summaries = []
        for layer in self.layers:
            x = layer(max_pool(x))
            summaries.append(global_mean(x))
        layers = jnp.stack(summaries, axis=1)
        return jnp.sum(jax.nn.softmax(self.attention(layers), axis=1) * layers, axis=1)

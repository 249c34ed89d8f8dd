"""A multi-scale CNN. The paper gives no layer table, so this is the usual family."""

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import MLP, ConvNorm, WideConv
from psrmoe.layers.norm import BatchNorm
from psrmoe.layers.pooling import global_mean, max_pool
from psrmoe.models.net import Net

_SCALES = (1, 2, 3)
_STRIDE, _POOL = 4, 4


class Scale(nnx.Module):
    """Two stages of conv, ReLU and pooling, on the means of each `scale` samples."""

    def __init__(self, scale: int, *, rngs: nnx.Rngs) -> None:
        self.first, self.norm = WideConv((64,), 16, _STRIDE, rngs=rngs), BatchNorm(16)
        self.second = ConvNorm((9,), 16, 32, rngs=rngs)
        self.scale = scale

    def __call__(self, windows: Array) -> Array:
        steps = windows.shape[1] // self.scale
        coarse = windows[:, : steps * self.scale].reshape(-1, steps, self.scale).mean(axis=-1)
        x = jax.nn.relu(max_pool(self.norm(self.first(coarse)), _POOL))
        return global_mean(jax.nn.relu(self.second(x)))


class MSCNN(Net):
    shortest_window = max(_SCALES) * _STRIDE * _POOL

    def __init__(self, classes: int, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        self.scales = nnx.List([Scale(scale, rngs=rngs) for scale in _SCALES])
        self.head = MLP(32 * len(_SCALES), 128, classes, rngs=rngs)
        self.dtype = dtype

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        return jnp.concatenate([scale(windows.astype(self.dtype)) for scale in self.scales], -1)

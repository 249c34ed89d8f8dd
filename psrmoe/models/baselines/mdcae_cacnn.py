"""A stand-in for MDCAE-CACNN, built from its name alone.

A multi-scale denoising autoencoder feeds a CNN with channel attention, and both train together.
"""

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import Conv, ConvNorm, Dense, WideConv
from psrmoe.layers.norm import BatchNorm
from psrmoe.layers.pooling import global_mean, max_pool
from psrmoe.models.baselines.blocks import SqueezeExcite
from psrmoe.models.batch import Batch
from psrmoe.models.net import Net
from psrmoe.models.recipe import Recipe, Terms

_STRIDE = 8


class Autoencoder(nnx.Module):
    """Its decoder is a transposed convolution: each step gives `_STRIDE` samples."""

    def __init__(self, *, rngs: nnx.Rngs) -> None:
        self.scales, self.norm = WideConv((128, 64, 32), 16, _STRIDE, rngs=rngs), BatchNorm(48)
        self.code = ConvNorm((3,), 48, 32, rngs=rngs)
        self.decoder = Conv((9,), 32, _STRIDE, rngs=rngs)

    def __call__(self, windows: Array) -> Array:
        samples = windows.shape[1]
        x = self.scales(jnp.pad(windows, ((0, 0), (0, -samples % _STRIDE))))
        x = self.decoder(jax.nn.relu(self.code(jax.nn.relu(self.norm(x)))))
        return x.reshape(-1, x.shape[1] * _STRIDE)[:, :samples]


class MDCAECACNN(Net):
    shortest_window = 128

    def __init__(self, classes: int, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        self.autoencoder = Autoencoder(rngs=rngs)
        self.stem, self.norm = WideConv((64,), 32, 8, rngs=rngs), BatchNorm(32)
        self.convs = nnx.List([ConvNorm((3,), n, 64, rngs=rngs) for n in (32, 64, 64)])
        self.attentions = nnx.List([SqueezeExcite(64, 16, rngs=rngs) for _ in self.convs])
        self.head = Dense(64, classes, rngs=rngs)
        self.dtype = dtype

    def restore(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch samples"]:
        return self.autoencoder(windows.astype(self.dtype))

    def encode(self, restored: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        x = jax.nn.relu(self.norm(self.stem(restored)))
        for conv, attention in zip(self.convs, self.attentions, strict=True):
            x = attention(jax.nn.relu(conv(max_pool(x))))
        return global_mean(x)

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        return self.encode(self.restore(windows))

    def loss(self, batch: Batch, recipe: Recipe) -> Terms:
        restored = self.restore(batch.noisy)
        terms = recipe.classification(self.head(self.encode(restored)), batch)
        error = jnp.mean((restored - batch.clean) ** 2)
        return terms | {"loss": terms["loss"] + error, "squared_error": error}

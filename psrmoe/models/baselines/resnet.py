"""One-dimensional ResNets. Neither paper gives a layer table, so these are the usual family."""

import dataclasses

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import ConvNorm, Dense
from psrmoe.layers.pooling import global_mean
from psrmoe.models.net import Net


@dataclasses.dataclass(frozen=True)
class ResNetSizes:
    stages: tuple[int, ...]  # Channels. Each stage but the first halves the length.
    blocks: int


def _overlapping_max_pool(x: Array) -> Array:
    """Size 3 and stride 2, after a ReLU, so that zeros can pad."""
    steps, padded = x.shape[1], jnp.pad(x, ((0, 0), (1, 1), (0, 0)))
    before, at, after = (padded[:, i : i + steps : 2] for i in range(3))
    return jnp.maximum(jnp.maximum(before, at), after)


class BasicBlock(nnx.Module):
    def __init__(self, inputs: int, outputs: int, *, rngs: nnx.Rngs) -> None:
        stride = 1 if inputs == outputs else 2
        self.first = ConvNorm((3,), inputs, outputs, stride, rngs=rngs)
        self.second = ConvNorm((3,), outputs, outputs, rngs=rngs)
        self.shortcut = ConvNorm((1,), inputs, outputs, stride, rngs=rngs) if stride > 1 else None

    def __call__(self, x: Array) -> Array:
        y = self.second(jax.nn.relu(self.first(x)))
        return jax.nn.relu(y + (x if self.shortcut is None else self.shortcut(x)))


class ResNet(Net):
    sizes = ResNetSizes((64, 128, 256, 512), blocks=2)

    def __init__(self, classes: int, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        sizes = self.sizes
        channels = [sizes.stages[0], *(n for n in sizes.stages for _ in range(sizes.blocks))]
        self.stem = ConvNorm((7,), 1, channels[0], 2, rngs=rngs)
        self.blocks = nnx.List(
            [BasicBlock(channels[i], n, rngs=rngs) for i, n in enumerate(channels[1:])]
        )
        self.head = Dense(channels[-1], classes, rngs=rngs)
        self.dtype = dtype

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        x = _overlapping_max_pool(jax.nn.relu(self.stem(windows[..., None].astype(self.dtype))))
        for block in self.blocks:
            x = block(x)
        return global_mean(x)


class SmallResNet(ResNet):
    sizes = ResNetSizes((16, 32, 64), blocks=1)

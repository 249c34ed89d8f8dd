"""The DenseNet that classifies maps (PaEDNet Eq. 38-40), or in one dimension the raw window."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import Conv, Dense, WideConv
from psrmoe.layers.norm import Affine, BatchNorm
from psrmoe.layers.pooling import average_pool, global_mean
from psrmoe.models.net import Net
from psrmoe.models.spec import ModelSpec


@dataclasses.dataclass(frozen=True)
class DenseNetSizes:
    stem_channels: int = 32
    stem_width: int = 33  # Wide along the lags, to span several of the map's stripes.
    stem_stride: int = 4
    blocks: int = 3
    layers: int = 3
    growth: int = 16
    taps: tuple[int, ...] = (3, 3)
    two_maps: bool = False  # Whether the stem reads a second channel


class DenseBlock(nnx.Module):
    """Layers of BatchNorm, ReLU and conv, each fed all earlier features; then BatchNorm, ReLU.

    A feature has the same batch statistics in every layer that reads it. So it is normalised
    once, and each layer keeps only its own scale and bias.
    """

    def __init__(self, inputs: int, sizes: DenseNetSizes, *, rngs: nnx.Rngs) -> None:
        layers, growth = sizes.layers, sizes.growth
        widths = [inputs + i * growth for i in range(layers + 1)]
        self.norms = nnx.List([BatchNorm(n, affine=False) for n in [inputs] + [growth] * layers])
        self.affines = nnx.List([Affine(n) for n in widths])
        self.convs = nnx.List([Conv(sizes.taps, n, growth, rngs=rngs) for n in widths[:-1]])
        self.outputs = widths[-1]

    def __call__(self, x: Array) -> Array:
        features = []
        for i, (norm, affine) in enumerate(zip(self.norms, self.affines, strict=True)):
            features.append(norm(x))
            x = jax.nn.relu(affine(jnp.concatenate(features, axis=-1)))
            if i < len(self.convs):
                x = self.convs[i](x)
        return x


class DenseNet(Net):
    """A stem, dense blocks with transitions that halve them, global pooling and a dense head."""

    shortest_window = 16

    def __init__(
        self, classes: int, sizes: DenseNetSizes, dtype: str = "float32", *, rngs: nnx.Rngs
    ) -> None:
        channels = sizes.stem_channels
        stem = functools.partial(
            WideConv, (sizes.stem_width,), channels, sizes.stem_stride, rngs=rngs
        )
        self.stem = stem()
        blocks, transitions = [], []
        for i in range(sizes.blocks):
            if i:
                transitions.append(Conv((1,) * len(sizes.taps), channels, channels // 2, rngs=rngs))
                channels //= 2
            blocks.append(DenseBlock(channels, sizes, rngs=rngs))
            channels = blocks[-1].outputs
        self.blocks, self.transitions = nnx.List(blocks), nnx.List(transitions)
        self.head = Dense(channels, classes, rngs=rngs)
        self.dtype = dtype
        self.second_stem = stem() if sizes.two_maps else None

    @classmethod
    def from_spec(cls, spec: ModelSpec, rngs: nnx.Rngs) -> "DenseNet":
        """In one dimension, on the raw window: the paper's ablation with no map."""
        return cls(spec.classes, DenseNetSizes(taps=(3,)), spec.dtype, rngs=rngs)

    def features(
        self, inputs: Float[Array, "batch *space"], second: Array | None = None
    ) -> Float[Array, "batch features"]:
        """The `second` map counts only where the sizes have two."""

        def centred(x: Array) -> Array:
            return (2 * x - 1 if x.ndim == 3 else x).astype(self.dtype)

        x = self.stem(centred(inputs))
        if self.second_stem is not None and second is not None:
            x += self.second_stem(centred(second))
        x = self.blocks[0](x)
        for i, transition in enumerate(self.transitions):
            # Eq. 38 pools after the 1 x 1 conv. The two commute, and this order costs a quarter.
            x = self.blocks[i + 1](transition(average_pool(x)))
        return global_mean(x)

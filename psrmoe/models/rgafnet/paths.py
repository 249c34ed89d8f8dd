"""RGAF-Net's two feature paths (RGAF-Net Eq. 1-2 and 4-7)."""

import dataclasses

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import Conv, WideConv
from psrmoe.layers.norm import BatchNorm
from psrmoe.layers.pooling import max_pool

BRANCH_WIDTHS = (64, 32, 16)


@dataclasses.dataclass(frozen=True)
class PathSizes:
    branch_channels: int
    stride: int
    interaction: str | None  # With none, pooling follows the branches at once.
    pool: int
    blocks: tuple[int, ...]  # Each residual block's channels. Each but the first halves the length.

    @property
    def shortest_window(self) -> int:
        return self.stride * self.pool * 2 ** (len(self.blocks) - 1)


STABLE = PathSizes(branch_channels=16, stride=8, interaction=None, pool=4, blocks=(48, 128, 192))
ADAPTIVE = {
    # The paper's: it interacts at twice the stable path's resolution, and only then pools to the
    # same shape (its Table 1).
    "local": PathSizes(16, stride=4, interaction="local", pool=8, blocks=(136, 192)),
    # Ours: long filters pick out narrow bands, and a coarse grid makes them cheap.
    "filter": PathSizes(16, stride=16, interaction="filter", pool=8, blocks=(112, 192)),
}
_FILTER_TAPS = 65


class ResidualBlock(nnx.Module):
    """Twice conv 3 and BatchNorm, plus a shortcut that is projected if the channels change."""

    def __init__(self, inputs: int, outputs: int, *, rngs: nnx.Rngs) -> None:
        self.first = Conv((3,), inputs, outputs, rngs=rngs)
        self.first_norm = BatchNorm(outputs)
        self.second = Conv((3,), outputs, outputs, rngs=rngs)
        self.second_norm = BatchNorm(outputs)
        self.shortcut = Conv((1,), inputs, outputs, rngs=rngs) if inputs != outputs else None

    def __call__(self, x: Array) -> Array:
        y = self.second_norm(self.second(jax.nn.relu(self.first_norm(self.first(x)))))
        return jax.nn.relu(y + (x if self.shortcut is None else self.shortcut(x)))


class Interaction(nnx.Module):
    """A residual convolution on each branch, and their concatenation with equal weights.

    A `local` one has three taps, behind BatchNorm and ReLU. A `filter` is long and linear.
    """

    def __init__(self, channels: int, kind: str, *, rngs: nnx.Rngs) -> None:
        taps = 3 if kind == "local" else _FILTER_TAPS
        self.convs = nnx.List([Conv((taps,), channels, channels, rngs=rngs) for _ in BRANCH_WIDTHS])
        self.norm = BatchNorm(channels * len(BRANCH_WIDTHS)) if kind == "local" else None

    def __call__(self, x: Array) -> Array:
        active = x if self.norm is None else jax.nn.relu(self.norm(x))
        branches = jnp.split(active, len(self.convs), axis=-1)
        return x + jnp.concatenate(
            [conv(branch) for conv, branch in zip(self.convs, branches, strict=True)], axis=-1
        )


class Path(nnx.Module):
    """Three wide branches, pooling, residual blocks and global average pooling.

    The stable path pools right after the branches. The adaptive path first passes each branch
    through a residual interaction module, at full resolution.
    """

    def __init__(self, sizes: PathSizes, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        channels = (len(BRANCH_WIDTHS) * sizes.branch_channels, *sizes.blocks)
        self.branches = WideConv(BRANCH_WIDTHS, sizes.branch_channels, sizes.stride, rngs=rngs)
        self.interaction = (
            Interaction(sizes.branch_channels, sizes.interaction, rngs=rngs)
            if sizes.interaction
            else None
        )
        self.norm = BatchNorm(channels[0])
        self.blocks = nnx.List(
            [ResidualBlock(channels[i], n, rngs=rngs) for i, n in enumerate(sizes.blocks)]
        )
        self.pool, self.features, self.dtype = sizes.pool, channels[-1], dtype

    def __call__(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        x = self.branches(windows.astype(self.dtype))
        if self.interaction is not None:
            x = self.interaction(x)
        # ReLU commutes with the maximum, and costs less after it.
        x = jax.nn.relu(max_pool(self.norm(x), self.pool))
        for i, block in enumerate(self.blocks):
            x = block(max_pool(x) if i else x)
        return x.mean(axis=1, dtype=jnp.float32)

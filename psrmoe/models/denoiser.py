"""DnCNN, with plain or CoPaMoE middle blocks (PaEDNet Eq. 22-27)."""

import dataclasses

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from psrmoe.models.conv import plain_convolve
from psrmoe.models.copamoe import CoPaMoEConv, MPOConv
from psrmoe.models.layers import BatchNorm, Conv, initial_variance, normal


@dataclasses.dataclass(frozen=True)
class DenoiserSizes:
    kind: str = "copamoe"  # or "dncnn", with plain kernels
    channels: int = 16
    blocks: int = 4
    experts: int = 3
    active_experts: int = 2
    static_conv: bool = False
    perturbation: bool = True


def _middle_conv(sizes: DenoiserSizes, rngs: nnx.Rngs) -> nnx.Module:
    if sizes.kind == "dncnn":
        return Conv((3, 3), sizes.channels, sizes.channels, rngs=rngs)
    if sizes.static_conv:
        return MPOConv(sizes.channels, rngs=rngs)
    return CoPaMoEConv(
        sizes.channels,
        sizes.experts,
        sizes.active_experts,
        perturbation=sizes.perturbation,
        rngs=rngs,
    )


class Denoiser(nnx.Module):
    """Conv and ReLU; blocks of conv, BatchNorm and ReLU; a bare conv that predicts the noise."""

    def __init__(self, sizes: DenoiserSizes, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        self.first = nnx.Param(normal(rngs, (3, 3, 1, sizes.channels), initial_variance(9)))
        self.first_bias = nnx.Param(jnp.zeros((1, 1, 1, sizes.channels)))
        self.convs = nnx.List([_middle_conv(sizes, rngs) for _ in range(sizes.blocks)])
        self.norms = nnx.List([BatchNorm(sizes.channels, rngs=rngs) for _ in range(sizes.blocks)])
        self.last = Conv((3, 3), sizes.channels, 1, rngs=rngs)
        # The noise in a map is a few hundredths, so the first guess at it should be small too.
        self.last.kernel[...] *= 0.1
        self.dtype = dtype

    def __call__(
        self, maps: Float[Array, "batch height width"]
    ) -> tuple[Float[Array, "batch height width"], list[Float[Array, "batch experts"]]]:
        """The restored maps, I - R(I) (Eq. 22), and each router's probabilities."""
        x = (2 * maps - 1)[..., None].astype(self.dtype)
        x = plain_convolve(x, self.first[...].astype(x.dtype))
        x = jax.nn.relu(x + self.first_bias[...].astype(x.dtype))
        routing = []
        for conv, norm in zip(self.convs, self.norms, strict=True):
            if isinstance(conv, CoPaMoEConv):
                x, probabilities = conv(x)
                routing.append(probabilities)
            else:
                x = conv(x)
            x = jax.nn.relu(norm(x))
        return maps - self.last(x)[..., 0], routing

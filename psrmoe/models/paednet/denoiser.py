"""DnCNN, with plain or CoPaMoE middle blocks (PaEDNet Eq. 22-27)."""

import jax
from flax import nnx
from jax import lax

from psrmoe.base.shapes import Array, Float
from psrmoe.dsp.platforms import by_platform
from psrmoe.layers.basic import Conv
from psrmoe.layers.copamoe import CoPaMoEConv, MPOConv
from psrmoe.layers.norm import BatchNorm
from psrmoe.models.paednet.restoration import Denoiser
from psrmoe.models.paednet.sizes import DenoiserSizes


def _middle_conv(sizes: DenoiserSizes, rngs: nnx.Rngs) -> nnx.Module:
    if sizes.kind == "dncnn":
        return Conv((3, 3), sizes.channels, sizes.channels, rngs=rngs)
    if sizes.static_conv:
        return MPOConv(sizes.channels, reverse_only=True, rngs=rngs)
    return CoPaMoEConv(
        sizes.channels,
        experts=sizes.experts,
        active_experts=sizes.active_experts,
        perturbation=sizes.perturbation,
        reverse_only=True,
        rngs=rngs,
    )


class DnCNN(Denoiser):
    """Conv and ReLU; blocks of conv, BatchNorm and ReLU; a bare conv that predicts the noise."""

    def __init__(self, sizes: DenoiserSizes, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        self.first = Conv((3, 3), 1, sizes.channels, bias=True, rngs=rngs)
        self.convs = nnx.List([_middle_conv(sizes, rngs) for _ in range(sizes.blocks)])
        self.norms = nnx.List([BatchNorm(sizes.channels) for _ in range(sizes.blocks)])
        self.last = Conv((3, 3), sizes.channels, 1, rngs=rngs)
        # The noise in a map is a few hundredths, so the first guess at it should be small too.
        self.last.kernel[...] *= 0.1
        self.dtype = dtype

    def __call__(
        self, maps: Float[Array, "batch height width"]
    ) -> tuple[Float[Array, "batch height width"], list[Float[Array, "batch experts"]]]:
        """The restored maps, I - R(I) (Eq. 22), and each router's probabilities."""
        experts = [c.expert_kernels() if isinstance(c, CoPaMoEConv) else None for c in self.convs]

        def restore(maps: Array) -> tuple[Array, list[Array]]:
            x = jax.nn.relu(self.first((2 * maps - 1)[..., None].astype(self.dtype)))
            routing = []
            for conv, kernels, norm in zip(self.convs, experts, self.norms, strict=True):
                if isinstance(conv, CoPaMoEConv):
                    x, probabilities = conv.route(x, kernels)
                    routing.append(probabilities)
                else:
                    x = conv(x)
                x = jax.nn.relu(norm(x))
            return maps - self.last(x)[..., 0], routing

        def one_by_one(maps: Array) -> tuple[Array, list[Array]]:
            return jax.tree.map(lambda y: y[:, 0], lax.map(restore, maps[:, None]))

        if not self.norms[0].use_running_average:
            return restore(maps)
        # With fixed statistics, one map at a time passes all the layers within a CPU's cache.
        return by_platform(maps, cpu=one_by_one, plain=restore)

"""FFDNet, faithful to the original but for its size, which matches the DnCNN's cost."""

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import Conv, ConvNorm
from psrmoe.models.paednet.restoration import Denoiser
from psrmoe.models.paednet.sizes import DenoiserSizes

# The noise-level plane is constant: in use, the SNR is not known.
_NOISE_LEVEL = 0.1


class FFDNet(Denoiser):
    """It works on a quarter of the pixels with twice the channels, and predicts the clean map."""

    def __init__(self, sizes: DenoiserSizes, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        channels = 2 * sizes.channels
        self.first = Conv((3, 3), 5, channels, bias=True, rngs=rngs)
        self.convs = nnx.List(
            [ConvNorm((3, 3), channels, channels, rngs=rngs) for _ in range(sizes.blocks)]
        )
        self.last = Conv((3, 3), channels, 4, bias=True, rngs=rngs)
        self.last.kernel[...] *= 0.1
        self.dtype = dtype

    def __call__(
        self, maps: Float[Array, "batch height width"]
    ) -> tuple[Float[Array, "batch height width"], list[Array]]:
        _, height, width = maps.shape
        x = jnp.pad(2 * maps - 1, ((0, 0), (0, height % 2), (0, width % 2))).astype(self.dtype)
        half = x.shape[1] // 2, x.shape[2] // 2
        x = x.reshape(-1, half[0], 2, half[1], 2).swapaxes(2, 3).reshape(-1, *half, 4)
        x = jnp.concatenate([x, jnp.full_like(x[..., :1], _NOISE_LEVEL)], axis=-1)
        x = jax.nn.relu(self.first(x))
        for conv in self.convs:
            x = jax.nn.relu(conv(x))
        x = self.last(x).reshape(-1, *half, 2, 2).swapaxes(2, 3)
        x = x.reshape(-1, 2 * half[0], 2 * half[1])[:, :height, :width]
        return (x.astype(jnp.float32) + 1) / 2, []

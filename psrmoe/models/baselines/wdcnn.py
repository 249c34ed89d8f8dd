"""WDCNN, faithful to the original: Zhang et al., Sensors 17:425."""

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import Conv, Dense, WideConv
from psrmoe.layers.norm import BatchNorm
from psrmoe.layers.pooling import max_pool
from psrmoe.models.net import Net
from psrmoe.models.spec import ModelSpec


class WDCNN(Net):
    shortest_window = 1024

    def __init__(
        self, classes: int, window: int, dtype: str = "float32", *, rngs: nnx.Rngs
    ) -> None:
        channels = (16, 32, 64, 64, 64)
        self.convs = nnx.List(
            [WideConv((64,), channels[0], 16, rngs=rngs)]
            + [Conv((3,), channels[i], n, rngs=rngs) for i, n in enumerate(channels[1:])]
        )
        self.norms = nnx.List([BatchNorm(n) for n in channels])
        steps = (window // 256 - 2) // 2
        self.hidden = Dense(steps * channels[-1], 100, rngs=rngs)
        self.head = Dense(100, classes, rngs=rngs)
        self.dtype = dtype

    @classmethod
    def from_spec(cls, spec: ModelSpec, rngs: nnx.Rngs) -> "WDCNN":
        return cls(spec.classes, spec.window, spec.dtype, rngs=rngs)

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        x = windows.astype(self.dtype)
        for i, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True)):
            x = conv(x)
            if i == len(self.convs) - 1:
                x = x[:, 1:-1]  # The last convolution is unpadded.
            x = jax.nn.relu(max_pool(norm(x)))
        x = x.reshape(x.shape[0], -1).astype(jnp.float32)
        return jax.nn.relu(self.hidden(x))

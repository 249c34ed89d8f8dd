"""DRSN with a threshold a channel, faithful to Zhao et al., doi:10.1109/TII.2019.2943898."""

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import Conv, Dense
from psrmoe.layers.norm import BatchNorm
from psrmoe.layers.pooling import global_mean
from psrmoe.models.baselines.blocks import SoftThreshold
from psrmoe.models.net import Net
from psrmoe.models.spec import ModelSpec

_STAGES = (4, 8, 16)
_UNITS = 4


class ShrinkageUnit(nnx.Module):
    """Twice BatchNorm, ReLU and conv 3; a soft threshold; and the shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int, *, rngs: nnx.Rngs) -> None:
        self.first_norm, self.first = (
            BatchNorm(inputs),
            Conv((3,), inputs, outputs, stride, rngs=rngs),
        )
        self.second_norm, self.second = BatchNorm(outputs), Conv((3,), outputs, outputs, rngs=rngs)
        self.threshold = SoftThreshold(outputs, rngs=rngs)

    def __call__(self, x: Array) -> Array:
        y = self.first(jax.nn.relu(self.first_norm(x)))
        y = self.threshold(self.second(jax.nn.relu(self.second_norm(y))))
        new_channels = y.shape[-1] - x.shape[-1]
        return y + jnp.pad(x[:, :: self.first.stride], ((0, 0), (0, 0), (0, new_channels)))


class DRSN(Net):
    """`width` multiplies every layer's channels."""

    def __init__(self, classes: int, width: int, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        channels = width * _STAGES[0]
        self.stem = Conv((3,), 1, channels, 2, rngs=rngs)
        units = []
        for stage in _STAGES:
            for i in range(_UNITS):
                units.append(ShrinkageUnit(channels, width * stage, 1 if i else 2, rngs=rngs))
                channels = width * stage
        self.units = nnx.List(units)
        self.norm = BatchNorm(channels)
        self.head = Dense(channels, classes, rngs=rngs)
        self.dtype = dtype

    @classmethod
    def from_spec(cls, spec: ModelSpec, rngs: nnx.Rngs) -> "DRSN":
        return cls(spec.classes, spec.width, spec.dtype, rngs=rngs)

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        x = self.stem(windows[..., None].astype(self.dtype))
        for unit in self.units:
            x = unit(x)
        return global_mean(jax.nn.relu(self.norm(x)))

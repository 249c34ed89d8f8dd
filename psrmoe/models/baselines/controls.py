"""Two controls that neither paper has. A network is worth its cost where it beats them."""

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.dsp.spectra import power_spectrum
from psrmoe.layers.basic import MLP, Dense
from psrmoe.layers.norm import BatchNorm
from psrmoe.models.net import Net
from psrmoe.models.spec import ModelSpec

# The mean magnitude of white noise of variance 1. Centring on it speeds up Adam.
NOISE_MAGNITUDE = 0.886


class Spectrum(Net):
    """Logistic regression on the window's FFT magnitude."""

    def __init__(self, classes: int, window: int, *, rngs: nnx.Rngs) -> None:
        self.head = Dense(window // 2 + 1, classes, rngs=rngs)

    @classmethod
    def from_spec(cls, spec: ModelSpec, rngs: nnx.Rngs) -> "Spectrum":
        return cls(spec.classes, spec.window, rngs=rngs)

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        return jnp.sqrt(power_spectrum(windows)) - NOISE_MAGNITUDE


class RMS(Net):
    """A classifier of the window's loudness alone. It needs `data.standardize=False`."""

    def __init__(self, classes: int, *, rngs: nnx.Rngs) -> None:
        self.norm = BatchNorm(1)
        self.head = MLP(1, 64, classes, rngs=rngs)

    @classmethod
    def from_spec(cls, spec: ModelSpec, rngs: nnx.Rngs) -> "RMS":
        return cls(spec.classes, rngs=rngs)

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        variance = jnp.maximum(windows.var(axis=-1, keepdims=True), jnp.finfo(jnp.float32).tiny)
        loudness = self.norm(jnp.log(variance))
        return jax.nn.soft_sign(loudness / 4) * 16

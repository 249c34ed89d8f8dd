"""`best`: three classifiers that read a window in different ways, and add up their logits."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import MLP, ConvNorm
from psrmoe.layers.conv import convolve_wide
from psrmoe.layers.pooling import max_pool
from psrmoe.models.baselines.controls import NOISE_MAGNITUDE, Spectrum
from psrmoe.models.batch import Batch
from psrmoe.models.net import Net
from psrmoe.models.recipe import Recipe, Terms
from psrmoe.models.rgafnet import paths
from psrmoe.models.spec import ModelSpec
from psrmoe.models.table import SHORTEST_CROP

_FRAME, _HOP = 64, 16  # Short enough to tell one strike from the next
_CHANNELS, _FEATURES, _HEAD = 96, 192, 128


def spectrogram(windows: Float[Array, "batch samples"]) -> Float[Array, "batch frames bands"]:
    """Short-time magnitudes under a sine window. White noise of variance 1 has a power of 1."""
    times, bands = np.arange(_FRAME), np.arange(_FRAME // 2) + 0.5
    taper = np.sin(np.pi * (times + 0.5) / _FRAME)[:, None] / np.sqrt(_FRAME / 2)
    waves = taper * np.exp(2j * np.pi * np.outer(times, bands) / _FRAME)
    kernel = jnp.asarray(np.hstack([waves.real, waves.imag]), windows.dtype)
    real, imaginary = jnp.split(convolve_wide(windows, kernel, _HOP), 2, axis=-1)
    return jnp.sqrt(real**2 + imaginary**2)


class Rhythm(nnx.Module):
    """Residual blocks along the spectrogram's time, which see how a band's loudness repeats."""

    def __init__(self, dtype: str, *, rngs: nnx.Rngs) -> None:
        self.first = ConvNorm((3,), _FRAME // 2, _CHANNELS, rngs=rngs)
        self.blocks = nnx.List(
            [paths.ResidualBlock(_CHANNELS, n, rngs=rngs) for n in (_CHANNELS, _FEATURES)]
        )
        self.dtype = dtype

    def __call__(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        x = jax.nn.relu(self.first(spectrogram(windows.astype(self.dtype)) - NOISE_MAGNITUDE))
        for block in self.blocks:
            x = block(max_pool(x))
        return x.mean(axis=1, dtype=jnp.float32)


class Best(Net):
    """RGAF-Net's filtering path, a network on the spectrogram, and the `spectrum` control."""

    shortest_window = paths.ADAPTIVE["filter"].shortest_window

    def __init__(self, spec: ModelSpec, *, rngs: nnx.Rngs) -> None:
        self.filters = paths.Path(paths.ADAPTIVE["filter"], spec.dtype, rngs=rngs)
        self.filters_head = MLP(self.filters.features, _HEAD, spec.classes, rngs=rngs)
        self.rhythm = Rhythm(spec.dtype, rngs=rngs)
        self.rhythm_head = MLP(_FEATURES, _HEAD, spec.classes, rngs=rngs)
        # A long window is read in pieces, so that the model can train on crops of it.
        self.piece = min(spec.window, SHORTEST_CROP)
        self.spectrum = Spectrum(spec.classes, self.piece, rngs=rngs)
        self.classes = spec.classes

    @classmethod
    def from_spec(cls, spec: ModelSpec, rngs: nnx.Rngs) -> "Best":
        return cls(spec, rngs=rngs)

    def votes(self, windows: Float[Array, "batch samples"]) -> list[Float[Array, "batch classes"]]:
        """Each member's logits."""
        count = windows.shape[1] // self.piece
        pieces = self.spectrum(windows[:, : count * self.piece].reshape(-1, self.piece))
        return [
            self.filters_head(self.filters(windows)),
            self.rhythm_head(self.rhythm(windows)),
            pieces.reshape(-1, count, self.classes).mean(axis=1),
        ]

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        return jnp.concatenate(self.votes(windows), axis=-1)

    def head(self, features: Array) -> Array:  # type: ignore[override]
        return features.reshape(-1, features.shape[1] // self.classes, self.classes).sum(axis=1)

    def loss(self, batch: Batch, recipe: Recipe) -> Terms:
        """Each member has its own loss. Under one for the sum, each leans on the others."""
        votes = self.votes(batch.noisy)
        own = jnp.stack([recipe.classification(logits, batch)["loss"] for logits in votes])
        return recipe.classification(jnp.stack(votes).sum(axis=0), batch) | {"loss": own.sum()}

"""From raw windows to class probabilities. Testing and `psrmoe.load` both use it."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.dsp.noise import standardize
from psrmoe.models.net import Internals, method
from psrmoe.models.spec import ModelSpec

# Coprime to the strides of the first layers, so that each view meets them in another phase.
_VIEW_SHIFT = 5


class Temperature(nnx.Variable):
    """Set by calibration, not by gradients."""


class Predictor(nnx.Module):
    """Standardise, classify each view of each piece, average the logits, temper, softmax."""

    def __init__(self, spec: ModelSpec, *, rngs: nnx.Rngs) -> None:
        self.model = spec.build(rngs)
        self.temperature = Temperature(jnp.ones(()))
        self.standardize, self.views = spec.standardize, spec.test_views
        # The fewest pieces that cover a window, evenly spread
        piece = spec.of_piece.window
        starts = np.linspace(0, spec.window - piece, -(-spec.window // piece)).astype(int)
        self.pieces = tuple((start, start + piece) for start in starts.tolist())

    def prepare(self, windows: Array) -> Array:
        """Raw windows as the model takes them."""
        return standardize(windows) if self.standardize else windows

    def _pieces(self, windows: Array) -> list[Array]:
        return [self.prepare(windows[:, start:end]) for start, end in self.pieces]

    def _views(self, windows: Array) -> Array:
        pieces = jnp.concatenate(self._pieces(windows))
        views = [jnp.roll(pieces, _VIEW_SHIFT * i, axis=-1) * (-1) ** i for i in range(self.views)]
        return jnp.concatenate(views)

    def _combined(self, logits: Array) -> Array:
        logits = logits.reshape(self.views * len(self.pieces), -1, logits.shape[-1])
        return logits.mean(axis=0) / self.temperature[...]

    def logits(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch classes"]:
        return self._combined(self.model(self._views(windows)))

    def examine(self, windows: Array, clean: Array) -> Internals:
        """`logits`, and from the same pass what the model's parts do with the first piece."""
        seen = method(self.model, "internals")(
            self.model, self._views(windows), self._pieces(clean)[0]
        )
        first = jax.tree.map(lambda each: each[: len(windows)], seen)
        return first._replace(logits=self._combined(seen.logits))

    def __call__(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch classes"]:
        return jax.nn.softmax(self.logits(windows))

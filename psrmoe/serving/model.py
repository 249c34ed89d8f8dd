"""A finished run as a function from raw windows to probabilities."""

import jax
import jax.numpy as jnp
import numpy as np

from psrmoe.errors import InputError
from psrmoe.models.network import Network
from psrmoe.shapes import Array, ArrayLike

_CHUNK = 64


class Model:
    """A trained model. It takes `window` samples at `rate_hz`, and scores each of `labels`."""

    def __init__(
        self, network: Network, weights: dict[str, np.ndarray], labels: list[str], rate_hz: float
    ) -> None:
        self.labels, self.rate_hz, self.window = labels, rate_hz, network.spec.window
        self._devices = jax.local_devices()

        # As constants, the weights let XLA fold BatchNorm's statistics and contract the MPO
        # cores once, when it compiles.
        def predict(windows: Array) -> Array:
            return network.bind(jax.tree.map(jnp.asarray, weights))(windows)

        self._one = jax.jit(predict)
        self._many = jax.pmap(predict, "devices", devices=self._devices)

    def probabilities(self, windows: ArrayLike) -> np.ndarray:
        """Calibrated `[batch, classes]` probabilities for raw `[batch, window]` samples."""
        x = np.asarray(windows, np.float32)
        if x.ndim != 2 or x.shape[1] != self.window:
            raise InputError(f"Expected windows of shape [batch, {self.window}], not {x.shape}.")
        if not np.isfinite(x).all():
            raise InputError("The windows hold samples that are not finite.")
        # Two programs serve every batch size.
        if len(x) == 1:
            return np.array(self._one(x))
        shape = (len(self._devices), _CHUNK, self.window)
        padded = np.pad(x, ((0, -len(x) % (shape[0] * _CHUNK)), (0, 0)))
        chunks = [self._many(chunk) for chunk in padded.reshape(-1, *shape)]
        return np.array(jax.device_get(chunks), np.float32).reshape(-1, len(self.labels))[: len(x)]

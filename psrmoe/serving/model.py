"""A finished run as a function from raw windows to probabilities."""

import os

import jax
import numpy as np
from jaxtyping import Array, ArrayLike

from psrmoe import runs
from psrmoe.errors import InputError
from psrmoe.models.network import Network, Weights

_CHUNK = 32


class Model:
    """A trained model. It takes `window` samples at `rate_hz`, and scores each of `labels`."""

    def __init__(
        self, network: Network, weights: Weights, labels: list[str], rate_hz: float
    ) -> None:
        self.labels, self.rate_hz, self.window = labels, rate_hz, network.spec.window
        self._weights = jax.device_put(weights)

        def predict(weights: Weights, windows: Array) -> Array:
            return network.bind(weights)(windows)

        self._predict = jax.jit(predict)

    def probabilities(self, windows: ArrayLike) -> np.ndarray:
        """Calibrated `[batch, classes]` probabilities for raw `[batch, window]` samples."""
        x = np.asarray(windows, np.float32)
        if x.ndim != 2 or x.shape[1] != self.window:
            raise InputError(f"Expected windows of shape [batch, {self.window}], not {x.shape}.")
        if not np.isfinite(x).all():
            raise InputError("The windows hold samples that are not finite.")
        # Two batch sizes serve every call, so at most two programs are compiled.
        size = 1 if len(x) == 1 else _CHUNK
        padded = np.pad(x, ((0, -len(x) % size), (0, 0)))
        chunks = [self._predict(self._weights, c) for c in padded.reshape(-1, size, self.window)]
        return np.concatenate([*chunks, np.empty((0, len(self.labels)), np.float32)])[: len(x)]


def load(run: str | os.PathLike[str]) -> Model:
    """Open the model in a run's folder. It needs neither the training data nor the config file."""
    folder = runs.RunFolder(run)
    record = folder.record()
    network = Network(runs.model_spec(record["config"], len(record["labels"])))
    weights = folder.load_model()
    if {name: value.shape for name, value in weights.items()} != network.layout.shapes:
        raise InputError(f"The model in {folder.path} does not match its config.json.")
    return Model(network, weights, record["labels"], record["rate_hz"])  # type: ignore[arg-type]

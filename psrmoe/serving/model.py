"""A finished run: from raw windows to probabilities, and from a recording to a verdict."""

import abc
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from psrmoe import edge
from psrmoe.base import compiling
from psrmoe.base.batching import padded_rows
from psrmoe.base.errors import InputError
from psrmoe.base.shapes import Array, ArrayLike
from psrmoe.dsp.platforms import only_for
from psrmoe.physics.samples import narrow

if TYPE_CHECKING:
    from psrmoe.models.network import Network

CHUNK = 32


def narrowed(windows: np.ndarray) -> np.ndarray:
    """`narrow` on each window. Nearly all are far from needing it, and are only converted."""
    low, high = (extreme(windows, axis=1).astype(np.float64) for extreme in (np.min, np.max))
    with np.errstate(over="ignore", invalid="ignore"):
        single, peak = windows.astype(np.float32), np.maximum(-low, high)
        plain = (peak < 1e30) & (peak < 100 * (high - low))
    for i in np.flatnonzero(~plain):
        try:
            single[i] = narrow(windows[i])
        except ValueError as error:
            raise InputError(f"In window {i}, {error}.") from None
    return single


class Served(abc.ABC):
    """A trained model. It takes `window` samples at `rate_hz`, and scores each of `labels`."""

    def __init__(
        self, labels: list[str], rate_hz: float, window: int, reference: Mapping[str, Any]
    ) -> None:
        self.labels, self.rate_hz, self.window, self.reference = labels, rate_hz, window, reference
        self._devices = jax.local_devices()

    @abc.abstractmethod
    def predictor(self, windows: Array) -> Array:
        """`probabilities` as a pure JAX function, with no checks."""

    @functools.cached_property
    def _many(self) -> jax.stages.Compiled:
        chunks = jax.ShapeDtypeStruct((len(self._devices), CHUNK, self.window), np.float32)
        with only_for(jax.default_backend()):
            lowered = jax.pmap(self.predictor, "devices", devices=self._devices).lower(chunks)
        return lowered.compile(compiling.options(len(self._devices)))

    @functools.cached_property
    def _diagnoser(self) -> edge.Diagnoser:
        facts = self.labels, self.rate_hz, self.window, self.reference
        return edge.Diagnoser(self.probabilities, *facts)

    def diagnose(
        self,
        samples: ArrayLike,
        rate_hz: float,
        rpm: float | np.ndarray | None = None,
        orders: Mapping[str, float] | None = None,
        **tachometer: Any,
    ) -> edge.Diagnosis:
        """The verdict on one channel of a recording, at any rate: a label, or `unknown`.

        With the other arguments of `psrmoe.diagnose`, it is also held against the fault lines.
        """
        try:
            return self._diagnoser.diagnose(np.asarray(samples), rate_hz, rpm, orders, **tachometer)
        except (ValueError, TypeError) as error:
            raise InputError(f"The recording cannot be diagnosed: {error}.") from None

    def probabilities(self, windows: ArrayLike) -> np.ndarray:
        """Calibrated `[batch, classes]` probabilities for raw `[batch, window]` samples."""
        x = np.asarray(windows)
        if x.ndim != 2 or x.shape[1] != self.window:
            raise InputError(f"Expected windows of shape [batch, {self.window}], not {x.shape}.")
        if x.dtype.kind not in "fiu":
            raise InputError(f"The windows must hold real numbers, not {x.dtype}.")
        return self._predict(narrowed(x))

    def _predict(self, x: np.ndarray) -> np.ndarray:
        batches = padded_rows(len(x), len(self._devices) * CHUNK)
        chunks = [self._many(x[rows.reshape(-1, CHUNK)]) for rows in batches]
        return np.array(jax.device_get(chunks), np.float32).reshape(-1, len(self.labels))[: len(x)]


class Model(Served):
    """With its network and its weights."""

    def __init__(
        self,
        network: "Network",
        weights: dict[str, np.ndarray],
        labels: list[str],
        rate_hz: float,
        reference: Mapping[str, Any],
        metrics: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(labels, rate_hz, network.spec.window, reference)
        self.network, self.weights = network, weights
        self.metrics = metrics  # The content of its run's `metrics.json`
        self._one = jax.jit(self.predictor)

    def predictor(self, windows: Array) -> Array:
        # As constants, the weights let XLA fold BatchNorm's statistics and contract the MPO
        # cores once, when it compiles.
        return self.network.bind(jax.tree.map(jnp.asarray, self.weights))(windows)

    def _predict(self, x: np.ndarray) -> np.ndarray:
        """Two programs serve every batch size."""
        return np.array(self._one(x)) if len(x) == 1 else super()._predict(x)

"""A run's validation windows: they choose its weights, and calibrate them."""

import functools
import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize, special

from psrmoe.dsp.noise import Noise
from psrmoe.models.recipe import Stage
from psrmoe.training.batches import Draw
from psrmoe.training.conditions import add_keyed_noise
from psrmoe.training.evaluation import Evaluator


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The temperature with the least cross-entropy (Guo et al., 2017).

    The targets are smoothed by one error in n + 2, as in Platt scaling. Otherwise a validation
    set with no error would drive the temperature to zero.
    """
    count, classes = logits.shape
    error = 1 / (count + 2)
    target = np.where(np.eye(classes)[labels] == 1, 1 - error, error / (classes - 1))

    def loss(log_temperature: float) -> float:
        return -np.sum(target * special.log_softmax(logits / np.exp(log_temperature), axis=1))

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-3, 3), method="bounded").x))


class Validation:
    """It uses the program that tests, so that no stage compiles one of its own."""

    def __init__(self, evaluator: Evaluator, draw: Callable[[], Draw], noise: Noise) -> None:
        self._evaluator, self._make_draw, self._noise = evaluator, draw, noise
        self._seen: dict[bytes, dict[str, Any]] = {}

    @functools.cached_property
    def _draw(self) -> Draw:
        return self._make_draw()

    @functools.cached_property
    def _noisy(self) -> np.ndarray:
        return add_keyed_noise(
            self._draw.windows, self._draw.noise_key, self._draw.snr_db, self._noise
        )

    def _outputs(self, weights: np.ndarray) -> dict[str, Any]:
        if (key := hashlib.sha256(weights.tobytes()).digest()) not in self._seen:
            given = self._evaluator.on_devices(weights), self._noisy, self._draw.windows
            self._seen[key] = self._evaluator.outputs(*given, "logits", "diagnostics")
        return self._seen[key]

    def scores(self, stage: Stage, weights: np.ndarray) -> dict[str, np.ndarray]:
        outputs = self._outputs(weights)
        return stage.score(outputs["logits"], outputs["diagnostics"], self._draw.label)

    def calibrated(self, weights: np.ndarray) -> np.ndarray:
        """`weights`, with the temperature that fits these windows."""
        logits, calibrated = self._outputs(weights)["logits"], np.array(weights)
        temperature = self._evaluator.network.layout.unpack(calibrated)["temperature"]
        temperature[...] *= fit_temperature(logits.astype(np.float64), self._draw.label)
        return calibrated

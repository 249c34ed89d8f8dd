"""Test conditions: a kind and a level of noise, and the exact noisy windows that they give."""

import dataclasses
import math
import zlib
from typing import Any

import jax
import numpy as np

from psrmoe.base import devices
from psrmoe.base.batching import padded_rows
from psrmoe.data.background import Background
from psrmoe.dsp.noise import RECORDED, Noise
from psrmoe.training.batches import with_noise

_CHUNK = 64
_with_noise = jax.jit(with_noise, static_argnums=3)


def add_keyed_noise(
    windows: np.ndarray, keys: np.ndarray, snr_db: np.ndarray, noise: Noise
) -> np.ndarray:
    """On the CPU and in chunks of one size, so that neither devices nor batches change a sample."""
    chunks = padded_rows(count := len(windows), _CHUNK)
    with jax.default_device(devices.host()):
        noisy = [_with_noise(windows[rows], keys[rows], snr_db[rows], noise) for rows in chunks]
    return np.concatenate(noisy)[:count]


@dataclasses.dataclass(frozen=True)
class Condition:
    kind: str
    snr_db: float  # Infinite for no added noise
    draws: int
    seed: int
    background: Background | None = None

    @property
    def is_clean(self) -> bool:
        return math.isinf(self.snr_db)

    def apply(self, windows: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Add noise that depends only on this condition, each window's samples and its draw."""
        if self.is_clean:
            return windows
        level = int(np.float32(self.snr_db + 0.0).view(np.uint32))  # Adding 0 turns -0.0 into 0.0.
        keys = [
            np.random.SeedSequence([self.seed, zlib.crc32(window), level, draw]).generate_state(2)
            for window, draw in zip(windows, draws.tolist(), strict=True)
        ]
        snr_db = np.full(len(windows), self.snr_db, np.float32)
        return add_keyed_noise(
            windows, np.array(keys), snr_db, Noise((self.kind,), self.background)
        )


def conditions_of(config: Any, background: Background | None) -> list[Condition]:
    """Each kind at each level of a config's `noise`, and then no added noise."""
    noise, seed = config.noise, config.seed
    noisy = (
        Condition(
            kind, float(snr_db), noise.test_draws, seed, background if kind == RECORDED else None
        )
        for kind in (*noise.test_kinds, *[RECORDED] * bool(background))
        for snr_db in noise.test_snr_db
    )
    return [*dict.fromkeys(noisy), Condition("white", math.inf, 1, seed)]

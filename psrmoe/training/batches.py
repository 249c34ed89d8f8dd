"""Training batches: chosen on the host from (seed, step), and built on the device.

Every random choice is made for the global batch, so the device count changes none of them.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from psrmoe.base.shapes import Array
from psrmoe.data.windows import Windows
from psrmoe.dsp.noise import NOISES, add_noise, perturb
from psrmoe.models.batch import Augmentation, Batch, gather


class Draw(NamedTuple):
    """Clean windows, and all the random choices for each."""

    windows: np.ndarray
    label: np.ndarray
    snr_db: np.ndarray  # Infinite for no noise
    noise_key: np.ndarray
    shift: np.ndarray
    sign: np.ndarray
    partner: np.ndarray  # Mixup: a position in the global batch
    own_share: np.ndarray  # Mixup: lambda


@dataclasses.dataclass(frozen=True)
class Sampler:
    windows: Windows
    snrs_db: tuple[float, ...]
    clean_share: float
    balanced: bool
    augmentation: Augmentation = dataclasses.field(default_factory=Augmentation)

    def draw(self, count: int, *seeds: int) -> Draw:
        rng, augment = np.random.default_rng(seeds), self.augmentation
        numbers = self.windows.choose(rng, count, self.balanced)
        snr_db = rng.choice(self.snrs_db or [np.inf], count)
        snr_db[rng.random(count) < self.clean_share] = np.inf
        mix = rng.beta(augment.mixup, augment.mixup, count) if augment.mixup else np.ones(count)
        return Draw(
            windows=self.windows.samples(numbers),
            label=self.windows.labels(numbers),
            snr_db=snr_db.astype(np.float32),
            noise_key=rng.integers(2**32, size=(count, 2), dtype=np.uint32),
            shift=rng.integers(-augment.max_shift, augment.max_shift + 1, count, dtype=np.int32),
            sign=rng.choice([1, -1] if augment.flip else [1], count).astype(np.float32),
            partner=rng.permutation(count).astype(np.int32),
            # The larger share is the window's own, so that `label` and `snr_db` still describe it.
            own_share=np.maximum(mix, 1 - mix).astype(np.float32),
        )


def _keys(noise_keys: Array) -> Array:
    return jax.random.wrap_key_data(noise_keys, impl="threefry2x32")


def with_noise(windows: Array, noise_keys: Array, snr_db: Array, kind: str = "white") -> Array:
    """Add noise, to each window from its own key."""
    noise = jax.vmap(lambda key: NOISES[kind](key, windows.shape[1]))(_keys(noise_keys))
    return add_noise(windows, noise, snr_db)


def build_batch(
    draw: Draw, classes: int, prepare: Callable[[Array], Array], augmentation: Augmentation
) -> Batch:
    """On a device: perturb, add noise, standardise, and mix with windows of the global batch."""
    clean, label, snr_db, key, shift, sign, partner, own_share = map(jnp.asarray, draw)
    if augmentation.max_shift or augmentation.flip:
        clean = perturb(clean, shift, sign)
    noisy, clean = prepare(with_noise(clean, key, snr_db)), prepare(clean)
    target = jax.nn.one_hot(label, classes)
    if augmentation.mixup:

        def mix(own: Array) -> Array:
            return own_share[:, None] * own + (1 - own_share[:, None]) * gather(own)[partner]

        noisy, clean, target = prepare(mix(noisy)), prepare(mix(clean)), mix(target)
    own_keys = jax.vmap(lambda key: jax.random.fold_in(key, 1))(_keys(key))
    return Batch(noisy, clean, label, snr_db, target, own_keys)

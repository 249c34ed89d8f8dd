"""From a draw of clean windows to the batch that a loss is given, on the device."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from psrmoe.base.shapes import Array
from psrmoe.dsp.noise import Noise, add_noise, perturb
from psrmoe.models.batch import AXIS, Augmentation, Batch


class Draw(NamedTuple):
    """Clean windows, and all the random choices for each."""

    windows: Any
    label: Any
    snr_db: Any  # Infinite for no noise
    noise_key: Any
    shift: Any
    sign: Any
    own_share: Any  # Mixup: lambda


def _keys(noise_keys: Array) -> Array:
    return jax.random.wrap_key_data(noise_keys, impl="threefry2x32")


def with_noise(windows: Array, noise_keys: Array, snr_db: Array, noise: Noise) -> Array:
    """Add noise, to each window from its own key."""
    drawn = jax.vmap(lambda key: noise(key, windows.shape[1]))(_keys(noise_keys))
    return add_noise(windows, drawn, snr_db)


def _following(own: Array) -> Array:
    """For each window, the next one of the global batch. Windows are drawn independently."""
    firsts = jax.lax.all_gather(own[:1], AXIS)
    return jnp.concatenate([own[1:], firsts[(jax.lax.axis_index(AXIS) + 1) % len(firsts)]])


def build_batch(
    draw: Draw, classes: int, prepare: Callable[[Array], Array], augmentation: Augmentation
) -> Batch:
    """Perturb, add noise, standardise, and mix with other windows."""
    clean, label, snr_db, key, shift, sign, own_share = map(jnp.asarray, draw)
    if augmentation.max_shift or augmentation.flip:
        clean = perturb(clean, shift, sign)
    noisy, clean = prepare(with_noise(clean, key, snr_db, augmentation.noise)), prepare(clean)
    target = jax.nn.one_hot(label, classes)
    if augmentation.mixup:

        def mix(own: Array) -> Array:
            return own_share[:, None] * own + (1 - own_share[:, None]) * _following(own)

        noisy, clean, target = prepare(mix(noisy)), prepare(mix(clean)), mix(target)
    own_keys = jax.vmap(lambda key: jax.random.fold_in(key, 1))(_keys(key))
    return Batch(noisy, clean, label, snr_db, target, own_keys)

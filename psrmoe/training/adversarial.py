"""CycleGAN's two losses: least squares, with cycle and identity terms, on unpaired maps."""

from typing import Any

import jax.numpy as jnp

from psrmoe.shapes import Array
from psrmoe.training.batches import Batch

RATE = 1 / 3  # Of train.learning_rate, from tools/tune_rates.py
MOMENTUM = 0.5
_CYCLE_WEIGHT, _IDENTITY_WEIGHT = 10, 5
_OTHER = {"clean": "noisy", "noisy": "clean"}


def _unpaired_maps(model: Any, batch: Batch) -> dict[str, Array]:
    """No window gives both a noisy map and a clean one."""
    windows = {"noisy": batch.noisy[::2], "clean": batch.clean[1::2]}
    return {k: (2 * model.view(x) - 1).astype(model.denoiser.dtype) for k, x in windows.items()}


def generator_loss(model: Any, batch: Batch) -> dict[str, Array]:
    gan, real = model.denoiser, _unpaired_maps(model, batch)
    fooling = cycle = identity = jnp.zeros(())
    for kind, other in _OTHER.items():
        fake, same = jnp.split(gan.generators[kind](jnp.concatenate([real[other], real[kind]])), 2)
        fooling += jnp.mean((gan.critics[kind](fake) - 1) ** 2)
        cycle += jnp.abs(gan.generators[other](fake) - real[other]).mean(dtype=jnp.float32)
        identity += jnp.abs(same - real[kind]).mean(dtype=jnp.float32)
    loss = fooling + _CYCLE_WEIGHT * cycle + _IDENTITY_WEIGHT * identity
    return {"loss": loss, "fooling": fooling, "cycle": cycle, "identity": identity}


def critic_loss(model: Any, batch: Batch) -> dict[str, Array]:
    gan, real = model.denoiser, _unpaired_maps(model, batch)
    loss = jnp.zeros(())
    for kind, other in _OTHER.items():
        both = jnp.concatenate([real[kind], gan.generators[kind](real[other])])
        on_real, on_fake = jnp.split(gan.critics[kind](both), 2)
        loss += (jnp.mean((on_real - 1) ** 2) + jnp.mean(on_fake**2)) / 2
    return {"loss": loss}

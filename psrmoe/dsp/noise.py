"""Noise at a set SNR, standardisation, and the time perturbation of windows."""

import jax
import jax.numpy as jnp

from psrmoe.shapes import Array, Float, Integer


def _centre(x: Array) -> tuple[Array, Array]:
    """Each window less its mean, and its standard deviation, for samples in any unit."""
    # Taking a sample off first makes a constant window exactly zero, whatever its offset.
    x = x - x[..., :1]
    x = x - x.mean(axis=-1, keepdims=True)
    peak = jnp.max(jnp.abs(x), axis=-1, keepdims=True)
    relative = x / jnp.where(peak == 0, 1, peak)
    return x, peak * jnp.sqrt(jnp.mean(relative * relative, axis=-1, keepdims=True))


def standardize(x: Float[Array, "*batch samples"]) -> Float[Array, "*batch samples"]:
    """Each window at mean 0 and variance 1. A constant window becomes zeros."""
    centred, deviation = _centre(x)
    return centred / jnp.where(deviation == 0, 1, deviation)


def add_noise(
    x: Float[Array, "*batch samples"],
    noise: Float[Array, "*batch samples"],
    snr_db: Float[Array, "*#batch"],
) -> Float[Array, "*batch samples"]:
    """Add unit-variance `noise` so that the window's variance over the noise's is `snr_db`.

    An infinite SNR adds nothing.
    """
    _, deviation = _centre(x)
    gain = jnp.broadcast_to(10 ** (-snr_db / 20), x.shape[:-1])
    return x + noise * (deviation * gain[..., None])


def perturb(
    x: Float[Array, "batch samples"],
    shifts: Integer[Array, " batch"],
    signs: Float[Array, " batch"],
) -> Float[Array, "batch samples"]:
    """Roll each window in time by its shift, and multiply it by its sign."""
    return jax.vmap(jnp.roll)(x, shifts) * signs[:, None]

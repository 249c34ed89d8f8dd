"""Noise at a set SNR, standardisation, and the time perturbation of windows."""

import jax
import jax.numpy as jnp
import numpy as np

from psrmoe.base.shapes import Array, Float, Integer

# Impulsive noise: this share of the samples is struck, this many times harder than the rest.
_STRUCK_SHARE, _STRIKE_GAIN = 0.01, 30.0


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


def white_noise(key: Array, samples: int) -> Float[Array, " samples"]:
    return jax.random.normal(key, (samples,))


def pink_noise(key: Array, samples: int) -> Float[Array, " samples"]:
    """Gaussian noise whose power falls as 1 / f from the window's lowest frequency. Variance 1."""
    gain = np.arange(samples // 2 + 1, dtype=np.float32).clip(1) ** -0.5
    return standardize(jnp.fft.irfft(jnp.fft.rfft(white_noise(key, samples)) * gain, samples))


def impulsive_noise(key: Array, samples: int) -> Float[Array, " samples"]:
    """Bernoulli-Gaussian noise: rare strikes carry nine tenths of its power. Variance 1."""
    where, size = jax.random.split(key)
    struck = jax.random.bernoulli(where, _STRUCK_SHARE, (samples,))
    return standardize(white_noise(size, samples) * jnp.where(struck, _STRIKE_GAIN, 1))


NOISES = {"white": white_noise, "pink": pink_noise, "impulsive": impulsive_noise}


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

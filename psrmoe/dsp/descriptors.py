"""The statistical descriptors that guide RGAF-Net's router (RGAF-Net Eq. 8)."""

import math

import jax.numpy as jnp
import numpy as np

from psrmoe.base.shapes import Array, Float
from psrmoe.dsp.noise import standardize
from psrmoe.dsp.platforms import plain_only

BANDS = 16
DESCRIPTORS = 5 + BANDS


def _power_by_matmuls(x: Array) -> Array:
    """The DFT's squared magnitude by one Cooley-Tukey step, as onnxruntime fails on `rfft`."""
    size = x.shape[-1]
    low = max(n for n in range(1, math.isqrt(size) + 1) if size % n == 0)
    high = size // low

    def turns(rows: int, columns: int, period: int) -> tuple[np.ndarray, np.ndarray]:
        angles = -2 * np.pi * np.outer(np.arange(rows), np.arange(columns)) / period
        return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)

    def times(a: Array, matrix: np.ndarray) -> Array:
        return jnp.matmul(a.swapaxes(1, 2), matrix, precision="highest")

    real, imaginary = (times(x.reshape(-1, high, low), part) for part in turns(high, high, high))
    cos, sin = (part[None] for part in turns(low, high, size))
    real, imaginary = real * cos - imaginary * sin, real * sin + imaginary * cos
    cos, sin = turns(low, low, low)
    power = (times(real, cos) - times(imaginary, sin)) ** 2
    power += (times(real, sin) + times(imaginary, cos)) ** 2
    return power.swapaxes(1, 2).reshape(*x.shape)[..., : size // 2 + 1]


def power_spectrum(x: Float[Array, "*batch samples"]) -> Float[Array, "*batch bins"]:
    """The one-sided periodogram, which is 1 on average for white noise of variance 1."""
    if plain_only():
        return _power_by_matmuls(x) / x.shape[-1]
    spectrum = jnp.fft.rfft(x)
    return (spectrum.real**2 + spectrum.imag**2) / x.shape[-1]


def describe(x: Float[Array, "batch samples"]) -> Float[Array, "batch descriptors"]:
    """RMS, kurtosis, skewness, peak-to-peak, frequency variance, and each band's energy share.

    Frequency is in cycles a sample, and the `BANDS` bands are equally wide.
    """
    z = standardize(x)
    power = power_spectrum(z)
    total = power.sum(axis=-1, keepdims=True)
    share = power / jnp.where(total == 0, 1, total)
    frequency = np.fft.rfftfreq(x.shape[-1]).astype(np.float32)[None]
    centroid = jnp.sum(share * frequency, axis=-1, keepdims=True)
    band = np.minimum(frequency.T * 2 * BANDS, BANDS - 1).astype(int) == np.arange(BANDS)
    scalars = [
        jnp.sqrt(jnp.mean(x * x, axis=-1)),
        jnp.mean(z**4, axis=-1),
        jnp.mean(z**3, axis=-1),
        jnp.ptp(x, axis=-1),
        jnp.sum(share * (frequency - centroid) ** 2, axis=-1),
    ]
    bands = jnp.matmul(share, band.astype(np.float32), precision="highest")
    return jnp.concatenate([jnp.stack(scalars, axis=-1), bands], axis=-1)

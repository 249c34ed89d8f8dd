"""What is computed from a window's Fourier transform, with a form that ONNX can run."""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax

from psrmoe.base.shapes import Array, Float
from psrmoe.dsp.noise import standardize
from psrmoe.dsp.platforms import plain_only


def _transform_by_matmuls(x: Array) -> tuple[Array, Array]:
    """The DFT's two parts by one Cooley-Tukey step, as onnxruntime fails on `rfft`."""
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
    real, imaginary = (
        times(real, cos) - times(imaginary, sin),
        times(real, sin) + times(imaginary, cos),
    )
    return real.swapaxes(1, 2).reshape(*x.shape), imaginary.swapaxes(1, 2).reshape(*x.shape)


def power_spectrum(x: Float[Array, "*batch samples"]) -> Float[Array, "*batch bins"]:
    """The one-sided periodogram, which is 1 on average for white noise of variance 1."""
    if plain_only():
        real, imaginary = (part[..., : x.shape[-1] // 2 + 1] for part in _transform_by_matmuls(x))
    else:
        real, imaginary = (spectrum := jnp.fft.rfft(x)).real, spectrum.imag
    return (real**2 + imaginary**2) / x.shape[-1]


def limit_lines(x: Float[Array, "*batch samples"], limit: float) -> Float[Array, "*batch samples"]:
    """The standardised window, with no spectral line over `limit` times the mean line.

    A line of `m` times the mean is divided by `sqrt(1 + (m / limit) ** 2)`, and keeps its phase.
    """
    x, size = standardize(x), x.shape[-1]

    def gain(real: Array, imaginary: Array) -> Array:
        power = real**2 + imaginary**2
        mean = jnp.sqrt(power[..., : size // 2 + 1] + 1e-12).mean(axis=-1, keepdims=True)
        return lax.rsqrt(1 + power / (limit * mean) ** 2)

    if plain_only():  # The real part less the imaginary is Hartley's transform, its own inverse.
        real, imaginary = _transform_by_matmuls(x)
        real, imaginary = _transform_by_matmuls((real - imaginary) * gain(real, imaginary))
        return (real - imaginary) / size
    spectrum = jnp.fft.rfft(x)
    return jnp.fft.irfft(spectrum * gain(spectrum.real, spectrum.imag), size)

"""Noise at a set SNR, standardisation, and the time perturbation of windows."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np

from psrmoe.base.shapes import Array, Float, Integer
from psrmoe.data.background import Background
from psrmoe.edge import SLOPES

# Impulsive noise: this share of the samples is struck, this many times harder than the rest.
_STRUCK_SHARE, _STRIKE_GAIN = 0.01, 30.0
_LINES = 6  # Of a hum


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


def _coloured(key: Array, samples: int, slope: Array | float) -> Array:
    gain = np.arange(samples // 2 + 1, dtype=np.float32).clip(1) ** (slope / 2)
    return standardize(jnp.fft.irfft(jnp.fft.rfft(white_noise(key, samples)) * gain, samples))


def pink_noise(key: Array, samples: int) -> Float[Array, " samples"]:
    """Gaussian noise whose power falls as 1 / f from the window's lowest frequency. Variance 1."""
    return _coloured(key, samples, -1.0)


def impulsive_noise(key: Array, samples: int) -> Float[Array, " samples"]:
    """Bernoulli-Gaussian noise: rare strikes carry nine tenths of its power. Variance 1."""
    where, size = jax.random.split(key)
    struck = jax.random.bernoulli(where, _STRUCK_SHARE, (samples,))
    return standardize(white_noise(size, samples) * jnp.where(struck, _STRIKE_GAIN, 1))


def _choices(key: Array) -> Array:
    """A window's uniform numbers. The random kinds share them and `white_noise`, so that a mix
    computes each once."""
    return jax.random.uniform(jax.random.fold_in(key, 2), (4 + 3 * _LINES,))


def _between(low: float, high: float, share: Array) -> Array:
    """Evenly on a logarithmic scale"""
    return low * (high / low) ** share


def sloped_noise(key: Array, samples: int) -> Float[Array, " samples"]:
    """Gaussian noise whose power goes as a random power of the frequency. Variance 1."""
    return _coloured(key, samples, SLOPES[0] + (SLOPES[1] - SLOPES[0]) * _choices(key)[0])


def struck_noise(key: Array, samples: int) -> Float[Array, " samples"]:
    """Bernoulli-Gaussian noise with a random share of strikes, of a random size. Variance 1."""
    noise, (share, gain) = white_noise(key, samples), _choices(key)[:2]
    # A normal number uses only the top 23 of its 32 random bits, so the rest are free.
    chance = (jax.random.bits(key, (samples,)) % 512 + 0.5) / 512
    struck = chance < _between(0.003, 0.03, share)
    return standardize(noise * jnp.where(struck, _between(5.0, 50.0, gain), 1))


def _lines(cycles: Array, amplitudes: Array, phases: Array, samples: int) -> Array:
    """A sum of sines, at so many cycles a sample. As a product of a coarse and a fine grid, it
    needs few sines."""
    fine = math.isqrt(samples - 1) + 1
    slow = 2 * np.pi * ((jnp.outer(jnp.arange(fine) * fine, cycles) + phases[None]) % 1)
    fast = 2 * np.pi * jnp.outer(cycles, jnp.arange(fine))
    left = jnp.concatenate([jnp.sin(slow), jnp.cos(slow)], axis=1) * jnp.tile(amplitudes, 2)[None]
    right = jnp.concatenate([jnp.cos(fast), jnp.sin(fast)])
    return standardize(jnp.matmul(left, right, precision="highest").ravel()[:samples])


def hum(key: Array, samples: int) -> Float[Array, " samples"]:
    """A low tone with falling harmonics, as the mains give at any usual rate. Variance 1."""
    choices, numbers = _choices(key), np.arange(1, _LINES + 1)
    _, sizes, phases = choices[4:].reshape(3, _LINES)
    cycles = _between(0.0007, 0.006, choices[0]) * numbers
    return _lines(cycles, (0.1 + sizes) / numbers, phases, samples)


def tones(key: Array, samples: int) -> Float[Array, " samples"]:
    """One to three tones at any frequency, as gears and drives give. Variance 1."""
    choices = _choices(key)
    places, sizes, phases = choices[4:].reshape(3, _LINES)
    sounding = np.arange(_LINES) <= 3 * choices[0]
    return _lines(0.005 + 0.49 * places, (0.3 + sizes) * sounding, phases, samples)


NOISES = {
    "white": white_noise,
    "pink": pink_noise,
    "impulsive": impulsive_noise,
    "sloped": sloped_noise,
    "strikes": struck_noise,
    "hum": hum,
    "tones": tones,
}
RECORDED = "recorded"


@dataclasses.dataclass(frozen=True)
class Noise:
    """Each window gets one of the kinds. White, if it is among others, gets half of the windows."""

    kinds: tuple[str, ...] = ("white",)
    background: Background | None = None  # For the kind `RECORDED`

    def _of_kind(self, kind: str, key: Array, samples: int) -> Array:
        if kind != RECORDED:
            return NOISES[kind](key, samples)
        assert self.background is not None
        pieces, choices = jnp.asarray(self.background.pieces), _choices(key)
        piece, start = (choices[:2] * np.array([len(pieces), pieces.shape[1] - samples])).astype(
            int
        )
        cut = jax.lax.dynamic_slice(pieces, (piece, start), (1, samples))[0]
        return standardize(cut) * jnp.sign(choices[2] - 0.5)

    def __call__(self, key: Array, samples: int) -> Float[Array, " samples"]:
        noises = [self._of_kind(kind, key, samples) for kind in self.kinds]
        if len(noises) == 1:
            return noises[0]
        weights = np.array([len(noises) - 1 if kind == "white" else 1 for kind in self.kinds])
        chosen = jnp.sum(_choices(key)[3] >= np.cumsum(weights)[:-1] / weights.sum())
        return jax.lax.select_n(chosen, *noises)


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

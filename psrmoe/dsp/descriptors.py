"""The statistical descriptors that guide RGAF-Net's router (RGAF-Net Eq. 8)."""

import jax.numpy as jnp
import numpy as np

from psrmoe.base.shapes import Array, Float
from psrmoe.dsp.noise import standardize
from psrmoe.dsp.spectra import power_spectrum

BANDS = 16
DESCRIPTORS = 5 + BANDS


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

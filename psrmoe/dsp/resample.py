"""Change a recording's sample rate."""

from fractions import Fraction

import numpy as np


def resample(samples: np.ndarray, rate_hz: float, target_hz: float) -> np.ndarray:
    """`samples` at `target_hz`, through a polyphase anti-aliasing filter."""
    ratio = Fraction(target_hz / rate_hz).limit_denominator(10_000)
    if ratio == 1:
        return samples
    from scipy import signal  # Takes most of a second, and most data needs no resampling.

    # Padding with the mean keeps a DC offset from ringing at both ends.
    resampled = signal.resample_poly(
        samples.astype(np.float64), ratio.numerator, ratio.denominator, padtype="mean"
    )
    return resampled.astype(np.float32)

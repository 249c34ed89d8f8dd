"""Choose the delay and dimension of an embedding from a signal (PaEDNet Eq. 1-2)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal, spatial

from psrmoe.base.errors import InputError
from psrmoe.base.shapes import Float, Real


def _centred(x: np.ndarray) -> np.ndarray:
    if (x := np.asarray(x)).ndim != 1:
        raise InputError(f"The signal must have one axis, of samples, but has shape {x.shape}.")
    if not np.isfinite(x).all() or np.ptp(x) == 0:
        raise InputError("The signal is constant or not finite, so it has no embedding.")
    return x.astype(np.float64) - x.mean(dtype=np.float64)


def autocorrelation(x: Real[np.ndarray, " samples"], max_lag: int) -> Float[np.ndarray, " lags"]:
    """R(tau) for tau from 0 to `max_lag` (Eq. 1)."""
    if not 1 <= max_lag < len(x):
        raise InputError(f"max_lag must be from 1 to {len(x) - 1}, not {max_lag}.")
    x = _centred(x)
    return signal.correlate(x, x)[len(x) - 1 : len(x) + max_lag] / (x @ x)


def choose_delay(x: Real[np.ndarray, " samples"], near_zero: float = 0.05) -> int:
    """The first lag at which the autocorrelation has fallen to `near_zero` or below."""
    # The autocorrelations of a centred signal sum to -1/2, so some lag is negative.
    return int(np.argmax(autocorrelation(x, len(x) - 1) <= near_zero))


def false_neighbours(
    x: Real[np.ndarray, " samples"], delay: int, max_dimension: int = 30, threshold: float = 2.0
) -> Float[np.ndarray, " dimensions"]:
    """The share of false nearest neighbours at each dimension from 1 to `max_dimension`.

    A neighbour is false when one more coordinate multiplies its distance by over `threshold`
    (Eq. 2). Vectors within `delay` samples of each other are near only because the signal is
    smooth, so they do not count as neighbours.
    """
    count = len(x) - max_dimension * delay
    if delay < 1 or max_dimension < 1 or count < 2 * delay + 2:
        raise InputError(
            f"{len(x)} samples cannot be embedded with delay {delay} "
            f"up to dimension {max_dimension}."
        )
    x = _centred(x)
    states = sliding_window_view(x, max_dimension * delay + 1)[:, ::delay]
    index = np.arange(count)
    # Exact repeats of a periodic signal lie at a distance that is all rounding.
    floor = 1e-6 * x.std()
    shares = []
    for m in range(1, max_dimension + 1):
        tree = spatial.KDTree(states[:, :m])
        distances, near = tree.query(states[:, :m], k=2 * delay + 2, workers=-1)
        first = np.argmax(np.abs(near - index[:, None]) > delay, axis=1)
        before = np.maximum(distances[index, first], floor)
        after = np.hypot(before, states[:, m] - states[near[index, first], m])
        shares.append(np.mean(after > threshold * before))
    return np.array(shares)


def dimension_from(shares: Float[np.ndarray, " dimensions"], tolerance: float = 0.01) -> int:
    """The first dimension whose share of false neighbours is within `tolerance` of the least."""
    return 1 + int(np.argmax(shares <= shares.min() + tolerance))


def choose_dimension(
    x: Real[np.ndarray, " samples"], delay: int, max_dimension: int = 30, tolerance: float = 0.01
) -> int:
    """The dimension that the signal's `false_neighbours` suggest."""
    return dimension_from(false_neighbours(x, delay, max_dimension), tolerance)

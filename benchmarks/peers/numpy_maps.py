"""The maps in NumPy at its best: float32 BLAS, with the scale and offset inside the matmul."""

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view


def _factors(x: np.ndarray, delay: int, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    states = sliding_window_view(x, (dimension - 1) * delay + 1, axis=-1)[..., ::delay]
    units = np.ones((*states.shape[:-1], dimension + 1), np.float32)
    units[..., :-1] = states
    norms = np.sqrt(np.einsum("...m,...m->...", units[..., :-1], units[..., :-1]))
    units[..., :-1] /= np.where(norms == 0, 1, norms)[..., None]
    # Two distinct arrays make NumPy call gemm. With one it calls syrk, and then mirrors slowly.
    return 0.5 * units, units.swapaxes(-1, -2)


def similarity_map(x: np.ndarray, delay: int, dimension: int) -> np.ndarray:
    return np.matmul(*_factors(x, delay, dimension))


def lag_map(x: np.ndarray, delay: int, dimension: int, rows: int, lags: int) -> np.ndarray:
    """Through the full map, one window at a time in a reused buffer, which stays in the cache."""
    left, right = _factors(x, delay, dimension)
    states = left.shape[1]
    block = states // rows
    pairs = np.clip(states - np.arange(lags) - block * np.arange(rows)[:, None], 0, block)
    buffer = np.zeros((states, states + lags), np.float32)
    down, across = buffer.strides
    diagonals = as_strided(
        buffer, (rows, block, lags), (block * (down + across), down + across, across)
    )
    sums = np.empty((len(x), rows, lags), np.float32)
    for i in range(len(x)):
        np.matmul(left[i], right[i], out=buffer[:, :states])
        diagonals.sum(axis=1, out=sums[i])
    return np.where(pairs > 0, sums / np.maximum(pairs, 1).astype(np.float32), np.float32(0.5))


def standardize(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(axis=-1, keepdims=True)) / x.std(axis=-1, keepdims=True)

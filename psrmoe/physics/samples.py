"""What every use of a recording checks first: overloads, offsets and dropouts."""

import math
from collections.abc import Callable, Sequence

import numpy as np

# So many equal samples in a row are a dropout. Clipping and a quiet converter give fewer.
SHORTEST_DROPOUT = 256
# Instruments mark an overload with a huge number, most often 9.9e37.
_OVERLOAD, _OVERLOAD_RATIO = 1e35, 1e9
# Beside an offset this many times its size, a vibration has only 12 of float32's bits left.
_LARGEST_OFFSET = 4096


def narrow(samples: np.ndarray, locate: Callable[[int], str] = "sample {}".format) -> np.ndarray:
    """One channel as float32. An offset so large that it would drown the vibration is taken off.

    Raises:
        ValueError: For a sample that is not finite or marks an overload, as `locate` names it.
    """
    if not len(samples):
        return samples.astype(np.float32)
    low, high = float(samples.min()), float(samples.max())
    if not math.isfinite(low) or not math.isfinite(high):
        gap = int(np.isfinite(samples).argmin())
        raise ValueError(f"{locate(gap)} is empty or not a finite number")
    some = samples[:: 1 + len(samples) // 4096].astype(np.float64)
    live = some[np.diff(some, append=np.inf) != 0]  # A dropout's zeros are not its level.
    offset = float(np.median(live))
    apart = np.abs(live - offset)
    size = float(np.quantile(apart[apart > 0], 0.9, method="lower")) if apart.any() else math.inf
    limit = min(_OVERLOAD, _OVERLOAD_RATIO * max(size, abs(offset)))
    if max(-low, high) > limit:
        first = int(np.argmax(np.abs(samples.astype(np.float64)) > limit))
        raise ValueError(f"{locate(first)} is {samples[first]:g}, which marks an overload")
    if abs(offset) > _LARGEST_OFFSET * size:
        return (samples.astype(np.float64) - offset).astype(np.float32)
    return np.require(samples, np.float32, ["C", "W", "E"])


def dropouts(samples: np.ndarray) -> list[tuple[int, int]]:
    """The start and stop of each stretch in which the signal stands still."""
    half = SHORTEST_DROPOUT // 2
    blocks = samples[: len(samples) // half * half].reshape(-1, half)
    # A dropout covers a whole block, and most recordings have no such block.
    if not (blocks.min(axis=1) == blocks.max(axis=1)).any():
        return []
    edges = np.flatnonzero(np.diff(samples[1:] == samples[:-1], prepend=False, append=False))
    still = edges.reshape(-1, 2) + np.array([[0, 1]])
    return list(map(tuple, still[still[:, 1] - still[:, 0] >= SHORTEST_DROPOUT].tolist()))


def between(gaps: Sequence[tuple[int, int]], length: int) -> list[tuple[int, int]]:
    """What is left of `length` samples without the `gaps`, which may overlap."""
    left, start = [], 0
    for first, last in [*sorted(gaps), (length, length)]:
        left += [(start, first)] * (start < first)
        start = max(start, last)
    return left


def one_channel(samples: np.ndarray) -> np.ndarray:
    """`narrow`, for whatever a user passes."""
    if (samples := np.asarray(samples)).ndim != 1 or samples.dtype.kind not in "fiu":
        raise ValueError(
            "it must be one channel of real samples, with one axis, "
            f"not {samples.dtype} of shape {samples.shape}"
        )
    return narrow(samples)

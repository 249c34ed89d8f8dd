"""Choose a batch's windows, noise and augmentation from (seed, step).

The choices are whole numbers and table look-ups for the global batch. So they are the same on any
device, on any count of them, and for any number of steps or runs that are drawn at once.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from psrmoe.base import compiling, devices
from psrmoe.base.shapes import Array
from psrmoe.data.windows import Windows
from psrmoe.models.batch import Augmentation
from psrmoe.training import pace
from psrmoe.training.batches import Draw

# Each stage has the stream of its number, and validation this one.
VALIDATION = 2**16
_MIXUP_QUANTILES = 1024
_CHOICES_A_BLOCK = 1024
_RESIDENT_SHARE = 0.25  # Of a device's memory


class _Odds(NamedTuple):
    """What a choice can be. `limits` split 32 random bits among the alternatives."""

    segment_limits: np.ndarray
    counts: np.ndarray  # Each segment's windows
    classes: np.ndarray  # Each segment's
    snr_limits: np.ndarray
    snrs_db: np.ndarray
    max_shift: np.ndarray
    signs: np.ndarray
    own_shares: np.ndarray


def _limits(weights: Any) -> np.ndarray:
    """Where each alternative but the first begins. The last must have some weight."""
    starts = np.cumsum(weights, dtype=np.float64)[:-1] / np.sum(weights)
    return np.minimum(starts * 2**32, 2**32 - 1).astype(np.uint32)


def _choose(odds: _Odds, seeds: Array, stream: Array, steps: Array, count: int) -> Draw:
    """`[steps, runs, count]` choices. In place of each window: its segment, and its place there."""

    def bits_of(seed: Array, step: Array) -> Array:
        key = jax.random.wrap_key_data(jnp.stack([seed, stream]), impl="threefry2x32")
        return jax.random.bits(jax.random.fold_in(key, step), (8, count), jnp.uint32)

    def among(limits: Any, bits: Array) -> Array:
        return jnp.searchsorted(limits, bits, side="right", method="scan_unrolled")

    bits = jax.vmap(jax.vmap(bits_of), (None, 0))(seeds, steps)
    where, place, level, shift, sign, share, *key = jnp.unstack(bits, axis=2)
    segment = among(odds.segment_limits, where)
    return Draw(
        windows=(segment, place % odds.counts[segment]),
        label=odds.classes[segment],
        snr_db=odds.snrs_db[among(odds.snr_limits, level)],
        noise_key=jnp.stack(key, axis=-1),
        shift=(shift % (2 * odds.max_shift + 1).astype(jnp.uint32)).astype(int) - odds.max_shift,
        sign=odds.signs[sign % 2],
        own_share=odds.own_shares[share % _MIXUP_QUANTILES],
    )


_choose_on_host = jax.jit(_choose, static_argnums=4, compiler_options=compiling.RUN_ONCE)


@functools.partial(jax.jit, static_argnums=(2, 3, 8))
def _draw_resident(samples: Array, offsets: Array, length: int, stride: int, *choice: Any) -> Draw:
    draw = _choose(*choice)
    segments, places = draw.windows
    starts = offsets[segments] + places.astype(offsets.dtype) * stride
    windows = jax.vmap(lambda at: jax.lax.dynamic_slice(samples, (at,), (length,)))(starts.ravel())
    return draw._replace(windows=windows.reshape(*starts.shape, length))


@dataclasses.dataclass(frozen=True)
class Sampler:
    windows: Windows
    snrs_db: tuple[float, ...]
    clean_share: float
    balanced: bool  # Whether every class is equally likely, or every window
    augmentation: Augmentation = dataclasses.field(default_factory=Augmentation)

    @functools.cached_property
    def _odds(self) -> _Odds:
        windows, augment = self.windows, self.augmentation
        weights = windows.counts / (windows.class_counts[windows.classes] if self.balanced else 1)
        levels = self.snrs_db if self.clean_share < 1 else ()
        shares = [self.clean_share, *[(1 - self.clean_share) / len(levels) for _ in levels]]
        # The larger share is the window's own, so that `label` and `snr_db` still describe it.
        upper_half = 0.5 + (np.arange(_MIXUP_QUANTILES) + 0.5) / (2 * _MIXUP_QUANTILES)
        alpha = augment.mixup
        mix = special.betaincinv(alpha, alpha, upper_half) if alpha else np.ones(_MIXUP_QUANTILES)
        return _Odds(
            _limits(weights),
            windows.counts.astype(np.uint32),
            windows.classes,
            _limits(shares),
            np.array([np.inf, *levels], np.float32),
            np.array(augment.max_shift, np.int32),
            np.array([1, -1 if augment.flip else 1], np.float32),
            mix.astype(np.float32),
        )

    @functools.cached_property
    def _resident(self) -> tuple[Array, Array, _Odds] | None:
        """The segments end to end on the device, where each starts, and the odds."""
        if not pace.current().resident or jax.process_count() > 1:
            return None
        pieces = self.windows.pieces()
        ends = np.cumsum([len(piece) for piece in pieces])
        if ends[-1] >= min(2**31, _RESIDENT_SHARE * devices.device_memory() / 4):
            return None
        offsets = np.append(0, ends[:-1]).astype(np.int32)
        return jax.device_put((np.concatenate(pieces, dtype=np.float32), offsets, self._odds))

    def draws(self, count: int, seeds: Sequence[int], stream: int, steps: np.ndarray) -> Draw:
        """Batches of `count` windows, for `[steps, runs]` step numbers and one seed a run."""
        if not self._resident:
            return self._on_host(count, seeds, stream, steps)
        (samples, offsets, odds), windows = self._resident, self.windows
        choice = odds, *_numbers(seeds, stream, steps), count
        return _draw_resident(samples, offsets, windows.length, windows.stride, *choice)

    @functools.cached_property
    def _chosen(self) -> Callable[[int, int, int, int], Draw]:
        """The choices of one step. They are made for a block of steps, as each call costs."""

        @functools.lru_cache(16)
        def block(count: int, seed: int, stream: int, steps: range) -> Draw:
            with jax.default_device(devices.host()):
                numbers = _numbers([seed], stream, np.array(steps)[:, None])
                return jax.device_get(_choose_on_host(odds, *numbers, count))

        def chosen(count: int, seed: int, stream: int, step: int) -> Draw:
            size = max(1, _CHOICES_A_BLOCK // count)
            steps = range(first := step - step % size, first + size)
            return jax.tree.map(lambda x: x[step - first, 0], block(count, seed, stream, steps))

        odds = self._odds
        return chosen

    def _on_host(self, count: int, seeds: Sequence[int], stream: int, steps: np.ndarray) -> Draw:
        chosen = [
            self._chosen(count, seed, stream, step)
            for row in steps.tolist()
            for seed, step in zip(seeds, row, strict=True)
        ]
        draw = jax.tree.map(lambda *x: np.reshape(x, (*steps.shape, *x[0].shape)), *chosen)
        return draw._replace(windows=self.windows.cut(*draw.windows))

    def draw(self, count: int, seed: int = 0, step: int = 0, stream: int = 0) -> Draw:
        """One batch, on the host."""
        draws = self._on_host(count, [seed], stream, np.array([[step]]))
        return jax.tree.map(lambda x: np.array(x[0, 0]), draws)


def _numbers(*given: Any) -> list[np.ndarray]:
    return [np.array(numbers, np.uint32) for numbers in given]

"""What a loss is given: one device's share of a batch, and a way to see the other shares."""

import dataclasses
from typing import NamedTuple

import jax

from psrmoe.base.shapes import Array, Float, Integer
from psrmoe.dsp.noise import Noise

# The name of the devices' axis, for collectives such as `jax.lax.pmean`.
AXIS = "devices"


class Batch(NamedTuple):
    noisy: Float[Array, "batch samples"]
    clean: Float[Array, "batch samples"]
    label: Integer[Array, " batch"]
    snr_db: Float[Array, " batch"]
    target: Float[Array, "batch classes"]  # The label: one-hot, or mixed by Mixup
    key: Array  # One a window, for a model that draws at random


@dataclasses.dataclass(frozen=True)
class Augmentation:
    mixup: float = 0.0
    max_shift: int = 0
    flip: bool = False
    noise: Noise = dataclasses.field(default_factory=Noise)


def gather(array: Array) -> Array:
    """In a step: the global batch, from each device's slice of it."""
    return jax.lax.all_gather(array, AXIS, tiled=True)

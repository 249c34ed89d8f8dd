"""How much work the loop hands to its devices at a time. None of it changes a draw."""

import dataclasses
import os

from psrmoe.base.errors import unknown


@dataclasses.dataclass(frozen=True)
class Pace:
    steps: int  # Of training, in one dispatch
    batches: int  # Of validation or test windows, in one dispatch
    runs: int  # A sweep's seeds that train together
    resident: bool  # Whether the recordings stay on the device, if they fit


# On a CPU, a convolution's gradient is many times slower inside a scan or under vmap.
PACES = {"cpu": Pace(1, 1, 1, False), "accelerator": Pace(50, 32, 8, True)}
# A dispatch holds at most this many samples, so that long windows take fewer steps at a time.
_MOST_SAMPLES = 1 << 26


def pace_for(backend: str) -> Pace:
    name = os.environ.get("PSRMOE_PACE") or ("cpu" if backend == "cpu" else "accelerator")
    if name not in PACES:
        raise unknown("PSRMOE_PACE", name, PACES)
    return PACES[name]


def current(samples_a_step: int = 1) -> Pace:
    """This process's pace, for steps that each take so many samples."""
    import jax  # A sweep, which only asks for `pace_for`, does without it.

    pace, most = pace_for(jax.default_backend()), max(1, _MOST_SAMPLES // samples_a_step)
    return dataclasses.replace(pace, steps=min(pace.steps, most), batches=min(pace.batches, most))

"""A simulated test rig, for the demo and for tests. It says nothing about real bearings.

A defect strikes at its fault frequency, a little early or late as the rollers slip. Each strike
rings a resonance of the housing, harder when the defect is in the load zone.
"""

import dataclasses

import numpy as np

from psrmoe.data.dataset import Dataset, Example
from psrmoe.data.entry import PRACTICAL, Entry

RATE_HZ = 12_000.0
SPEEDS_RPM = (1797, 1750)
_BEARINGS = 2
_SAMPLES = 30_000
_SLIP = 0.015
_DECAY_S = 1.2e-3


@dataclasses.dataclass(frozen=True)
class Fault:
    order: float  # Strikes for each turn of the shaft
    modulation_order: float  # Passes of the defect through the load zone, for each turn
    resonance_hz: float


# The orders are those of a 6205 bearing: BPFI, BPFO, twice BSF, and FTF.
FAULTS = {
    "healthy": None,
    "inner race": Fault(5.415, 1.0, 2900.0),
    "outer race": Fault(3.585, 0.0, 3400.0),
    "ball": Fault(4.714, 0.3983, 2300.0),
}


def simulate(
    fault: Fault | None,
    rpm: float,
    samples: int,
    rng: np.random.Generator,
    speed: np.ndarray | None = None,
) -> np.ndarray:
    """One recording: shaft harmonics and a noise floor, and the strikes of `fault`.

    `speed` makes the shaft drift. It is the speed at each sample, in multiples of `rpm`.
    """
    shaft_hz, t = rpm / 60, np.arange(samples) / RATE_HZ
    steady = t if speed is None else np.cumsum(speed) / RATE_HZ  # The time at `rpm` for that angle
    signal = rng.normal(0, 0.05, samples)
    for order, amplitude in (1, 0.05), (2, 0.03), (23, 0.06):
        signal += amplitude * np.sin(2 * np.pi * (order * shaft_hz * steady + rng.random()))
    if fault is not None:
        period = 1 / (fault.order * shaft_hz)
        strikes = np.cumsum(rng.normal(period, _SLIP * period, int(steady[-1] / period) + 2))
        strikes -= period * rng.random()
        load = 1 + 0.6 * np.cos(2 * np.pi * fault.modulation_order * shaft_hz * strikes)
        if speed is not None:
            strikes = np.interp(strikes, steady, t, left=-1, right=2 * t[-1])
        at = np.searchsorted(t, strikes)[:, None] + np.arange(int(8 * _DECAY_S * RATE_HZ) + 2)
        since = at / RATE_HZ - strikes[:, None]
        near = np.nonzero((at < samples) & (since < 8 * _DECAY_S))
        ring = np.exp(-since[near] / _DECAY_S) * np.sin(
            2 * np.pi * fault.resonance_hz * since[near]
        )
        signal += np.bincount(at[near], 0.5 * load[near[0]] * ring, samples)
    return signal.astype(np.float32)


def load() -> Dataset:
    """Four classes, with two bearings each, at two speeds. It is the same on every call."""
    rng = np.random.default_rng(6205)
    examples = []
    for label, fault in FAULTS.items():
        for bearing in (f"{label} {i + 1}" for i in range(_BEARINGS)):
            mounted = fault and dataclasses.replace(
                fault, resonance_hz=fault.resonance_hz * rng.uniform(0.99, 1.01)
            )
            for rpm in SPEEDS_RPM:
                name = f"simulated {bearing} at {rpm} rpm"
                samples = simulate(mounted, rpm, _SAMPLES, rng)
                examples.append(Example(name, samples, label, name, bearing, str(rpm), rpm))
    return Dataset("simulated", tuple(FAULTS), RATE_HZ, tuple(examples))


_SHORT = {"noise.test_draws": 2, "train.steps": 250, "train.denoiser_steps": 50}
ENTRY = Entry("simulated data", load, word="demo", settings={"": {**PRACTICAL, **_SHORT}})

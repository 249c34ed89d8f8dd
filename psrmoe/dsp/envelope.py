"""The envelope spectrum, and the lines that a damaged bearing leaves in it."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from psrmoe.base.errors import InputError

PARTS = {"BPFO": "outer race", "BPFI": "inner race", "BSF": "rolling element", "FTF": "cage"}
# Slip moves a line this far from its nominal frequency.
TOLERANCE = 0.02
# A line stands out at this many times the spectrum's median around it. In public recordings,
# race faults reach over 40, and lines that mislead about 15.
STANDS_OUT = 25
_SEGMENT_S = 16
_FEWEST_PERIODS = 10
# A line must also modulate the envelope by this share. Less can be rounding, as in a pure tone.
_SHALLOWEST = 0.005


def orders_from_geometry(
    elements: int, diameter: float, pitch_diameter: float, angle_deg: float = 0.0
) -> dict[str, float]:
    """The fault frequencies in multiples of the shaft speed, for a fixed outer ring."""
    if elements < 3 or not 0 < diameter < pitch_diameter < math.inf or not 0 <= angle_deg <= 90:
        raise InputError(
            "A bearing has at least 3 rolling elements, smaller than its pitch diameter, "
            "and a contact angle from 0 to 90 degrees."
        )
    ratio = diameter / pitch_diameter * math.cos(math.radians(angle_deg))
    return {
        "BPFO": elements / 2 * (1 - ratio),
        "BPFI": elements / 2 * (1 + ratio),
        "BSF": pitch_diameter / (2 * diameter) * (1 - ratio**2),
        "FTF": (1 - ratio) / 2,
    }


def envelope_spectrum(samples: np.ndarray, rate_hz: float) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and the amplitudes of the full band's envelope over its mean.

    A long recording is averaged over segments, since its speed drifts.
    """
    from scipy import fft  # Slow to import, and a verdict alone does not need it.

    count = max(1, round(len(samples) / max(_SEGMENT_S * rate_hz, 64)))
    size = fft.prev_fast_len(len(samples) // count)
    taper, power, level = np.hanning(size + 2)[1:-1], np.zeros(size // 2 + 1), 0.0
    for segment in samples[: count * size].reshape(count, size):
        positive = fft.rfft(segment.astype(np.float64))
        positive[0] = 0
        envelope = np.abs(fft.ifft(positive, size))
        power += np.abs(fft.rfft((envelope - envelope.mean()) * taper)) ** 2
        level += envelope.mean() ** 2
    return fft.rfftfreq(size, 1 / rate_hz), 2 * np.sqrt(power / (level or 1)) / taper.sum()


@dataclasses.dataclass(frozen=True)
class Line:
    name: str
    nominal_hz: float
    found_hz: float
    prominence: float  # The peak over the median around it
    stands_out: bool


def _line(
    name: str, nominal_hz: float, shaft_hz: float, hz: np.ndarray, amplitude: np.ndarray
) -> Line:
    apart = np.abs(hz - nominal_hz)
    near = np.flatnonzero(apart <= max(TOLERANCE * nominal_hz, hz[1]))
    peak = near[amplitude[near].argmax()]
    floor = np.median(amplitude[apart <= max(0.2 * nominal_hz, 20 * hz[1])])
    prominence = float(amplitude[peak] / floor) if floor else 0.0
    # Unbalance and looseness leave lines at whole multiples of the speed.
    order = hz[peak] / shaft_hz
    of_shaft = abs(order - round(order)) < 0.003 * order
    stands_out = prominence >= STANDS_OUT and amplitude[peak] >= _SHALLOWEST and not of_shaft
    return Line(name, nominal_hz, float(hz[peak]), prominence, bool(stands_out))


def fault_lines(
    hz: np.ndarray, amplitude: np.ndarray, rpm: float, orders: Mapping[str, float]
) -> list[Line]:
    """The peak near each fault frequency that the spectrum resolves, the most prominent first.

    A rolling element strikes both races in one turn, so its line is also sought at twice BSF.
    """
    shaft_hz = rpm / 60
    sought = [
        *orders.items(),
        *(("BSF", 2 * order) for name, order in orders.items() if name == "BSF"),
    ]
    lines = [
        _line(name, order * shaft_hz, shaft_hz, hz, amplitude)
        for name, order in sought
        if len(hz) > 1 and _FEWEST_PERIODS * hz[1] <= order * shaft_hz < hz[-1]
    ]
    return sorted(lines, key=lambda line: (not line.stands_out, -line.prominence))

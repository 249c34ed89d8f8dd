"""The shaft's true speed, from its own lines, and the other lines that are no bearing's."""

from typing import NamedTuple

import numpy as np

from psrmoe.physics.envelopes import WITH_TONES, Spectra

SPEED_RANGE = 0.07  # How far from the stated speed the true one is sought
MAINS_HZ = (50, 60)
_SHAFT_HARMONICS = 8
_WIDE_BANDS = 6
_NOISE = 4  # Power over the floor, up to which a line counts for nothing
_SHOWS = 30  # What the product of the lines, each over that, must reach


def near_multiples(hz: np.ndarray, of_hz: float, share: float, least_hz: float) -> np.ndarray:
    """Which of `hz` lie within `share`, or `least_hz`, of a whole multiple of `of_hz`."""
    return np.abs(hz - np.round(hz / of_hz) * of_hz) <= np.maximum(least_hz, share * hz)


class Speed(NamedTuple):
    hz: float | None  # None if no line of the shaft shows
    sure: bool
    support: float  # The sum of the logarithms of its lines' heights


def _between_bins(tones: np.ndarray, harmonics: np.ndarray) -> float:
    """The first harmonic's place, from how each clear one is shared between two bins."""
    places, weights = [harmonics[0]], [0.1]
    for number, near in enumerate(np.rint(harmonics).astype(int), 1):
        around = np.sqrt(tones[max(near - 1, 0) : near + 2])
        if len(around) == 3 and around.all() and around.max() ** 2 > _SHOWS:  # 0 is the mains.
            pair = np.argsort(around)[1:]
            places.append(np.average(near - 1 + pair, weights=around[pair]) / number)
            weights.append(number**2)
    return float(np.average(places, weights=weights))


def refined_speed(spectra: Spectra, stated_hz: float) -> Speed:
    """The speed near the stated one whose harmonics are clearest.

    One of the first two harmonics must show, as a bearing's lines can lie near any higher one.
    One line alone may be another machine's.
    """
    steps = int(4 * _SHAFT_HARMONICS * SPEED_RANGE * stated_hz * spectra.seconds) + 1
    errors = np.linspace(-SPEED_RANGE, SPEED_RANGE, 2 * steps + 1)
    harmonics = np.arange(1, _SHAFT_HARMONICS + 1)[:, None]
    sought = harmonics * (stated_hz * (1 + errors))[None]
    reach = min(len(spectra.power), int(sought.max() * spectra.seconds) + 2)
    hz = np.arange(reach) / spectra.seconds
    tones = spectra.tones[:reach].copy()
    for mains_hz in MAINS_HZ:  # A motor turns only a few percent slower than its supply.
        tones[near_multiples(hz, mains_hz, 0.001, 0.6 / spectra.seconds)] = 0
    in_envelopes = spectra.over_floor[:_WIDE_BANDS].max(axis=0)
    heights = np.concatenate(
        [np.interp(sought, hz, tones, right=0), np.interp(sought[:2], spectra.hz, in_envelopes)]
    )
    # In a recording with hardly any noise, even rounding leaves clear lines.
    loud = np.interp(sought, hz, spectra.power[:reach]) > 1e-7 * spectra.power.max()
    deep = np.interp(sought[:2], spectra.hz, spectra.envelopes[WITH_TONES]) > 1e-5
    support = np.log(np.maximum(heights / _NOISE, 1)) * np.concatenate([loud, deep])
    weights = np.where(np.concatenate([harmonics, harmonics[:2]]) <= 2, 1, 0.15)
    best = np.argmax((weights * support).sum(axis=0) * (1 - 0.3 * (errors / SPEED_RANGE) ** 2))
    shows = support[[0, 1, -2, -1], best].sum() >= np.log(_SHOWS)
    sure = shows and np.sort(support[:, best])[:-1].sum() >= np.log(_SHOWS)
    speed_hz = _between_bins(tones, sought[:, best] * spectra.seconds) / spectra.seconds
    return Speed(speed_hz if shows else None, bool(sure), support[:, best].sum())

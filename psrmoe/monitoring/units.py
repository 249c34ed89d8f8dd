"""A manifest's `unit` column."""

import re
from typing import NamedTuple

from psrmoe.data.spelling import plain_spelling
from psrmoe.reading import text

DISPLACEMENT, VELOCITY, ACCELERATION = range(3)
_METRES = {"m": 1, "mm": 1e-3, "um": 1e-6, "\u03bcm": 1e-6, "in": 0.0254, "mil": 2.54e-5}


class Unit(NamedTuple):
    kind: int
    factor: float  # To metres and seconds


_UNITS = {
    "g": Unit(ACCELERATION, 9.80665),
    "mg": Unit(ACCELERATION, 9.80665e-3),
    "ips": Unit(VELOCITY, 0.0254),
    **{
        f"{length}{time}": Unit(kind, metres)
        for length, metres in _METRES.items()
        for kind, time in enumerate(("", "/s", "/s2"))
    },
}


def parse_unit(cell: str) -> Unit | None:
    """As in `g`, `mm/s`, `m/s^2` or `0.001 g`. None for any other, such as volts."""
    plain = re.sub(r"[\s^*]", "", plain_spelling(cell)).replace("sec", "s").replace("/s/s", "/s2")
    number, name = re.fullmatch(r"((?:[\d.,]+(?:e-?\d+)?)?)(.*)", plain).groups()  # type: ignore[union-attr]
    times = text.to_float(number) if number else 1
    return (
        Unit(_UNITS[name].kind, times * _UNITS[name].factor) if times and name in _UNITS else None
    )

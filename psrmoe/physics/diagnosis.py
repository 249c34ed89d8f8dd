"""From a recording, a speed and a bearing's orders to the faulty part, with the reasons."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from psrmoe.physics.angle import Rotation, rotation_from_pulses, rotation_from_speeds
from psrmoe.physics.bearing import PARTS, checked_orders, strike_orders
from psrmoe.physics.envelopes import WHOLE
from psrmoe.physics.families import HARMONICS, Family
from psrmoe.physics.samples import one_channel
from psrmoe.physics.survey import FEWEST_SAMPLES, FEWEST_TURNS, Survey, survey

NO_FAULT, UNCLEAR = "no fault found", "unclear"
# Strikes ring a housing at a few kHz. A slower recording can show a fault, but not rule one out.
_SLOWEST_RATE_HZ = 4000
_SAMPLES_A_STRIKE = 8
_IMPULSIVE = 6  # A kurtosis of twice that of Gaussian noise
_TACHO_AGREES = 1.25


@dataclasses.dataclass(frozen=True)
class Limits:
    """`tools/check_diagnosis.py` chooses these, and tests the choice on rigs that it left out.

    A clear recording of a sound bearing shows faint lines of every part. So a family must be
    beyond chance, and also deep: in the whole signal, or more so in one band.
    """

    score: float = 19
    depth: float = 0.23
    band_depth: float = 0.68

    def met_by(self, family: Family) -> bool:
        deep = family.depth >= self.depth or family.band_depth >= self.band_depth
        return family.score >= self.score and deep


LIMITS = Limits()
_NEARLY = Limits(LIMITS.score, 0.7 * LIMITS.depth, 0.5 * LIMITS.band_depth)


def faulty_parts(measured: Survey, limits: Limits = LIMITS) -> list[str]:
    """The names of the parts whose lines meet the limits, the clearest first."""
    own = {name: family for name, family in measured.parts.items() if name not in measured.borrowed}
    # Beside strong strikes, what is left of their sidebands can pass for a weak second fault.
    clearest = max((family.score for family in measured.parts.values()), default=0)
    least = max(limits.score, clearest / 10)
    own = {name: family for name, family in own.items() if family.score >= least}
    if "BSF" in own:
        own.pop("FTF", None)  # A faulty rolling element swells and fades with the cage.
    named = [name for name, family in own.items() if limits.met_by(family)]
    unexplained = [measured.parts[name].score for name in measured.borrowed]
    if named and 2 * own[named[0]].score < max(unexplained, default=0):
        return []  # It may be a by-product of clearer strikes that are no part's.
    return named[:1] + [name for name in named[1:] if own[name].harmonics >= HARMONICS]


@dataclasses.dataclass(frozen=True, eq=False)
class Findings:
    verdict: str  # A part, "no fault found" or "unclear"
    evidence: dict[str, Any]  # Ready for JSON. Its "text" gives the reasons in words.
    survey: Survey  # The spectra, and the families in them
    orders: dict[str, float]


def _band(measured: Survey, family: Family) -> list[float]:
    return measured.spectra.bands_hz[family.band].round(1).tolist()


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def _fault_text(measured: Survey, name: str) -> str:
    family = measured.parts[name]
    low, high = _band(measured, family)
    sidebands = f" and {_counted(family.sidebands, 'sideband')}" * bool(family.sidebands)
    return (
        f"{'2 x ' * (name == 'BSF')}{name} ({PARTS[name]}) stands out at {family.hz:.1f} Hz, "
        f"{family.prominence:.0f} times its surroundings, with "
        f"{_counted(family.harmonics, 'harmonic')}{sidebands}. It modulates the band from "
        f"{low:.0f} to {high:.0f} Hz by {family.band_depth:.0%}."
    )


def _rate_text(family: Family, shaft_hz: float | None) -> str:
    return f"{family.hz:.1f} Hz" + (
        f" ({family.hz / shaft_hz:.2f} x the speed)" if shaft_hz else ""
    )


def _why_unclear(measured: Survey, rate_hz: float, orders: Mapping[str, float]) -> str | None:
    """What keeps a recording in which no part is faulty from counting as sound."""
    shaft_hz, spectra = measured.shaft_hz, measured.spectra
    if shaft_hz and orders and measured.seconds * shaft_hz < FEWEST_TURNS:
        turns = math.floor(10 * measured.seconds * shaft_hz) / 10
        return (
            f"The recording is too short to resolve the fault lines: it holds {turns:g} turns of "
            f"the shaft in a row, and needs {FEWEST_TURNS}."
        )
    clear = [family for family in measured.strongest if family.score >= LIMITS.score]
    if not (shaft_hz and orders):
        lacking = "the bearing's geometry or orders" if shaft_hz else "the shaft speed"
        rates = ", ".join(_rate_text(family, shaft_hz) for family in clear)
        found = f"The strongest repetition rates are {rates}." if clear else "Nothing repeats."
        return f"No part can be named without {lacking}. {found}"
    needed_hz = max(
        _SLOWEST_RATE_HZ, _SAMPLES_A_STRIKE * shaft_hz * max(strike_orders(orders).values())
    )
    if rate_hz < needed_hz:
        return (
            f"The recording is too slowly sampled to rule out a fault: it has {rate_hz:g} Hz, "
            f"and needs {needed_hz:.0f} Hz."
        )
    for name, family in measured.parts.items():
        if name not in measured.borrowed and _NEARLY.met_by(family):
            return (
                f"{name} ({PARTS[name]}) shows at {family.hz:.1f} Hz, but too weakly to name that "
                "part. Measure nearer to the bearing, or again later."
            )
    if deep := next(filter(LIMITS.met_by, clear), None):
        rate = _rate_text(deep, shaft_hz)
        text = f"The signal is impulsive, but fits no part. It repeats at {rate}."
        if abs(deep.hz / shaft_hz - round(deep.hz / shaft_hz)) < 0.005 * deep.hz / shaft_hz:
            text += " That is in step with the shaft, as looseness, a rub, blades or a gear are."
            for name in measured.borrowed:
                if abs(measured.parts[name].hz / deep.hz - 1) < 0.03:
                    text += f" It is also too near {name} to rule out the {PARTS[name]}."
        elif abs(orders.get("FTF", 0) * shaft_hz / deep.hz - 1) < 0.05:
            text += " That is the cage's rate: suspect a rolling element, or the cage."
        return text
    if spectra.kurtosis[WHOLE] > _IMPULSIVE:
        return (
            f"The signal is impulsive (kurtosis {spectra.kurtosis[WHOLE]:.1f}), but fits no part: "
            "its strikes keep no steady rate."
        )
    return None


def _sound_text(measured: Survey, nominal_hz: Mapping[str, float]) -> str:
    sought = ", ".join(f"{PARTS[name]} at {hz:.1f} Hz" for name, hz in nominal_hz.items())
    text = (
        f"No fault line stands out. Looked for: {sought}, with harmonics and sidebands, "
        f"in {len(measured.spectra.bands_hz) - 1} bands."
    )
    for name, family in measured.parts.items():
        if family.score >= LIMITS.score and name not in measured.borrowed:
            return (
                f"{text} {name} shows faintly, as it can on a sound bearing or at a fault's start."
            )
    return text


def findings_of(measured: Survey, rate_hz: float, orders: dict[str, float]) -> Findings:
    named, shaft_hz = faulty_parts(measured), measured.shaft_hz
    nominal_hz = {name: order * (shaft_hz or 0) for name, order in strike_orders(orders).items()}
    if named:
        verdict, text = PARTS[named[0]], " Also, ".join(_fault_text(measured, n) for n in named)
    elif why := _why_unclear(measured, rate_hz, orders):
        verdict, text = UNCLEAR, why
    else:
        verdict, text = NO_FAULT, _sound_text(measured, nominal_hz)
    if measured.drift > 0.005:
        text += f" The speed changed by {measured.drift:.1%}, and was followed."
    lines = [
        {
            "name": name,
            "nominal_hz": nominal_hz[name],
            "found_hz": family.hz,
            "prominence": family.prominence,
            "stands_out": name in named,
            "band_hz": _band(measured, family),
            **{key: getattr(family, key) for key in ("score", "depth", "band_depth")},
            **{key: getattr(family, key) for key in ("harmonics", "sidebands")},
        }
        for name, family in sorted(measured.parts.items(), key=lambda item: item[0] not in named)
    ]
    evidence: dict[str, Any] = {
        "verdict": verdict,
        "line": named[0] if named else None,
        "also": [PARTS[name] for name in named[1:]],
        "text": text,
        "rpm": shaft_hz and 60 * shaft_hz,
        "rpm_from": measured.speed_from,
        "drift": measured.drift,
        "kurtosis": float(measured.spectra.kurtosis[WHOLE]),
        "lines": lines,
    }
    if verdict == UNCLEAR:
        evidence["rates_hz"] = [f.hz for f in measured.strongest if f.score >= LIMITS.score]
    return Findings(verdict, evidence, measured, orders)


def require_vibration(samples: np.ndarray) -> None:
    if len(samples) < FEWEST_SAMPLES:
        raise ValueError(f"it is too short: it has {len(samples)} samples")
    if samples.min() == samples.max():
        raise ValueError("it is constant: it holds no vibration")


def positive(name: str, value: Any) -> float:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise ValueError(f"its {name} must be a positive number, not {value!r}")
    return float(value)


def _beside(name: str, channel: Any, samples: np.ndarray) -> np.ndarray:
    if (channel := np.asarray(channel)).shape != samples.shape or channel.dtype.kind not in "fiub":
        raise ValueError(f"its {name} must have one number for each of its {len(samples)} samples")
    if not np.isfinite(channel).all():
        raise ValueError(f"its {name} has a value that is empty or not a finite number")
    return channel.astype(np.uint8) if channel.dtype == bool else channel


def _rotation(
    samples: np.ndarray, rate_hz: float, rpm: Any, tacho: Any, pulses: int
) -> Rotation | None:
    if np.ndim(rpm):
        return rotation_from_speeds(_beside("speed", rpm, samples), rate_hz)
    if tacho is None:
        return None
    if not isinstance(pulses, numbers.Integral) or pulses < 1:
        raise ValueError(f"the pulses a turn must be a whole number from 1, not {pulses!r}")
    rotation = rotation_from_pulses(_beside("tachometer", tacho, samples), pulses)
    low, high = 60 * rate_hz * np.quantile(rotation.speeds, [0, 1])
    if rpm is not None and not low / _TACHO_AGREES < positive("speed", rpm) < high * _TACHO_AGREES:
        raise ValueError(
            f"its tachometer shows {high:.0f} rpm, not {rpm:g}. Give the number of pulses a turn"
        )
    return rotation


def diagnose(
    samples: np.ndarray,
    rate_hz: float,
    rpm: float | np.ndarray | None = None,
    orders: Mapping[str, float] | None = None,
    *,
    tacho: np.ndarray | None = None,
    pulses: int = 1,
) -> Findings:
    """Name a bearing's faulty part from its vibration, with no training.

    Args:
        samples: One channel of vibration, in any unit.
        rate_hz: Its sample rate.
        rpm: The shaft speed, which may be a few percent off; or the exact speed at each sample.
        orders: Any of BPFO, BPFI, BSF and FTF, in multiples of the shaft speed.
        tacho: A tachometer's signal at the same samples, from which the speed is taken.
        pulses: How many the tachometer gives in a turn.

    Raises:
        ValueError: If the recording cannot be diagnosed. The message names the cause.
    """
    samples, rate_hz = one_channel(samples), positive("rate", rate_hz)
    orders = checked_orders(orders or {})
    require_vibration(samples)
    rotation = _rotation(samples, rate_hz, rpm, tacho, pulses)
    shaft_hz = None if rotation or rpm is None else positive("speed", rpm) / 60
    return findings_of(survey(samples, rate_hz, shaft_hz, orders, rotation), rate_hz, orders)

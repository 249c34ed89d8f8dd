"""One picture from which an analyst can check a verdict: waveform, spectrum and envelope."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from psrmoe import edge
from psrmoe.base import drawing
from psrmoe.physics.bearing import PARTS, sideband_order, strike_orders
from psrmoe.physics.diagnosis import Findings
from psrmoe.physics.envelopes import WHOLE
from psrmoe.physics.families import HARMONICS, SIDES
from psrmoe.reading import Recording

_POINTS = 3000
_TURNS_SHOWN, _SECONDS_SHOWN = 5, 0.2
_COLOURS = dict(zip(PARTS, ("C3", "C0", "C2", "C1"), strict=True))


def _extremes(axes: Axes, values: np.ndarray, step: float, start: float = 0, **style: Any) -> None:
    """A long series is drawn by the least and greatest value of each stretch."""
    starts = np.arange(0, len(values), -(-len(values) // _POINTS))
    extremes = [pick.reduceat(values, starts) for pick in (np.minimum, np.maximum)]
    style = {"color": "0.2", "linewidth": 0.6, **style}
    axes.plot(start + np.repeat(starts, 2) * step, np.ravel(extremes, "F"), **style)
    axes.margins(x=0)


def _waveform(whole: Axes, enlarged: Axes, recording: Recording, findings: Findings) -> None:
    samples, rate_hz, measured = recording.samples, recording.rate_hz, findings.survey
    seconds = _TURNS_SHOWN / measured.shaft_hz if measured.shaft_hz else _SECONDS_SHOWN
    size = max(2, min(len(samples), int(seconds * rate_hz)))
    start = (len(samples) - size) // 2
    shown, begin, end = samples[start : start + size], start / rate_hz, (start + size) / rate_hz
    _extremes(whole, samples, 1 / rate_hz)
    whole.axvspan(begin, end, color="C4", alpha=0.35, linewidth=0, zorder=3)
    whole.set(title=f"Waveform, at {rate_hz:g} Hz", xlabel="seconds")
    _extremes(enlarged, shown, 1 / rate_hz, begin)
    title = "The shaded part" + f", {(end - begin) * (measured.shaft_hz or 0):.2g} turns" * bool(
        measured.shaft_hz
    )
    if name := findings.evidence["line"]:
        period = 1 / measured.parts[name].hz
        first = (np.abs(shown - shown.mean()).argmax() / rate_hz) % period
        marks = np.arange(begin + first, end, period)
        place = enlarged.get_xaxis_transform()
        enlarged.plot(marks, np.full(len(marks), 0.96), "v", color=_COLOURS[name], transform=place)
        title += f". The marks are one strike on the {PARTS[name]} apart."
    enlarged.set(title=title, xlabel="seconds")


def _verdict_over_time(axes: Axes, diagnosis: edge.Diagnosis) -> None:
    labels, size = list(diagnosis.probabilities), -(-len(diagnosis.seconds) // 1000)
    starts = np.arange(0, len(diagnosis.seconds), size)
    sums = np.add.reduceat(diagnosis.by_window, starts)
    shares = sums / sums.sum(axis=1, keepdims=True)
    edges = np.append(diagnosis.seconds[starts], axes.get_xlim()[1])
    axes.pcolormesh(edges, np.arange(len(labels) + 1) - 0.5, shares.T, cmap="Blues", vmin=0, vmax=1)
    axes.set_yticks(range(len(labels)), list(map(drawing.short, labels)))
    axes.invert_yaxis()
    axes.set(title="Each window's probabilities, from 0 (white) to 1", xlabel="seconds")


def _spectrum(axes: Axes, findings: Findings, band: int) -> None:
    spectra = findings.survey.spectra
    power, floor = (
        10 * np.log10(x / spectra.power.max() + 1e-20) for x in (spectra.power, spectra.power_floor)
    )
    _extremes(axes, power, 1 / spectra.seconds, color="0.6")
    _extremes(axes, floor, 1 / spectra.seconds, linewidth=1)
    axes.axvspan(*spectra.bands_hz[band], color="C4", alpha=0.2, linewidth=0)
    title = "Spectrum, its floor between the tones, and the band whose envelope is below"
    axes.set(title=title, xlabel="Hz", ylabel="dB below its peak", ylim=(floor.min() - 10, 3))


def _envelope(axes: Axes, findings: Findings, band: int) -> None:
    measured, named = findings.survey, findings.evidence["lines"]
    spectra, shaft_hz = measured.spectra, measured.shaft_hz
    depths = 100 * np.sqrt(spectra.envelopes[band])
    _extremes(axes, depths, spectra.step_hz, linewidth=0.8, zorder=3)
    top, place = 1.2 * depths[4:].max(initial=1), axes.get_xaxis_transform()

    def mark(hz: np.ndarray, height: float = 1, **style: Any) -> None:
        axes.vlines(hz[hz < spectra.hz[-1]], 0, height, transform=place, **style)

    if shaft_hz:
        mark(shaft_hz * np.arange(1, 80), color="0.85", linewidth=0.8, label="shaft")
    for name, order in strike_orders(findings.orders).items() if shaft_hz else ():
        line = next((line for line in named if line["name"] == name and line["stands_out"]), None)
        hz = (line["found_hz"] if line else order * (shaft_hz or 0)) * np.arange(1, HARMONICS + 1)
        style: dict[str, Any] = {
            "color": _COLOURS[name],
            "linewidth": 3 if line else 1,
            "alpha": 0.5,
        }
        mark(hz, **style, label=f"{'2 x ' * (name == 'BSF')}{name}: {PARTS[name]}")
        if spacing := sideband_order(name, findings.orders) * (shaft_hz or 0):
            sides = spacing * SIDES
            style["linewidth"] = 1.6 if line else 0.8
            mark(np.add.outer(hz, sides).ravel(), 0.6, **style, linestyle=(0, (2, 1.5)))
    for hz in findings.evidence.get("rates_hz", ()):
        axes.annotate(f"{hz:.1f} Hz", (hz, 0.95), xycoords=place, color="C4", rotation=90, va="top")
    title = "Envelope spectrum" + ", with harmonics (solid) and sidebands (dashed)" * bool(named)
    axes.set(title=title, ylabel="depth of modulation, %", ylim=(0, top))
    axes.set_xlabel("Hz\n\n" + textwrap.fill(findings.evidence["text"], 135))
    if shaft_hz:
        axes.legend(loc="upper right", ncols=5, fontsize=8, borderaxespad=0.1, framealpha=0.9)


def _band_shown(findings: Findings) -> int:
    """That of the named part, or else of whatever repeats most clearly."""
    measured = findings.survey
    if name := findings.evidence["line"]:
        return measured.parts[name].band
    families = measured.strongest if findings.evidence.get("rates_hz") else measured.parts.values()
    return next((family.band for family in families), WHOLE)


def plot_evidence(
    title: str,
    recording: Recording,
    findings: Findings,
    diagnosis: edge.Diagnosis | None,
    path: Path,
) -> None:
    # Only a model's labels and reasons are of unknown length.
    count, room = (5, None) if diagnosis else (4, (0.85, 1.25, 0.25, 0.7))
    with drawing.panels(path, title, count, 1, (10, 2.3), room) as (_, panels):
        whole, (enlarged, spectrum, envelope) = panels[0], panels[-3:]
        _waveform(whole, enlarged, recording, findings)
        if diagnosis:
            whole.set_xlim(0, len(recording.samples) / recording.rate_hz)
            panels[1].sharex(whole)
            _verdict_over_time(panels[1], diagnosis)
        _spectrum(spectrum, findings, band := _band_shown(findings))
        _envelope(envelope, findings, band)

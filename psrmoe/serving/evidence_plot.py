"""One picture of a recording: its waveform, the verdict over time, and its envelope spectrum."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from psrmoe import edge
from psrmoe.base import drawing
from psrmoe.dsp import envelope
from psrmoe.reading import Recording

_POINTS = 4000
_SHOWN_HZ = 500  # With no fault lines to show


def _waveform(axes: Axes, recording: Recording) -> None:
    """A long recording is drawn by the least and greatest sample of each stretch."""
    size = -(-len(recording.samples) // _POINTS)
    starts = np.arange(0, len(recording.samples), size)
    extremes = [pick.reduceat(recording.samples, starts) for pick in (np.minimum, np.maximum)]
    axes.plot(np.repeat(starts, 2) / recording.rate_hz, np.ravel(extremes, "F"), linewidth=0.5)
    axes.set(title=f"Waveform, at {recording.rate_hz:g} Hz", xlabel="seconds")
    axes.set_xlim(0, len(recording.samples) / recording.rate_hz)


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


def _spectrum(
    axes: Axes, hz: np.ndarray, amplitude: np.ndarray, lines: Sequence[envelope.Line], text: str
) -> None:
    shown = hz <= max(
        (2.3 * line.nominal_hz for line in lines), default=max(_SHOWN_HZ, hz[-1] / 32)
    )
    axes.plot(hz[shown], amplitude[shown], color="0.2", linewidth=0.7)
    for line in lines:
        colour = f"C{list(envelope.PARTS).index(line.name)}"
        twice = any(o.name == line.name and o.nominal_hz < line.nominal_hz for o in lines)
        low, high = (line.nominal_hz * (1 + side * envelope.TOLERANCE) for side in (-1, 1))
        axes.axvspan(low, high, color=colour, alpha=0.25, linewidth=0)
        axes.annotate(
            f"{'2 x ' * twice}{line.name}",
            (high, 0.97),
            xycoords=("data", "axes fraction"),
            color=colour,
            rotation=90,
            va="top",
            weight="bold" if line.stands_out else "normal",
        )
    axes.set(title=f"Envelope spectrum. {text}", xlabel="Hz", ylabel="depth of modulation")
    axes.margins(x=0)
    axes.set_ylim(bottom=0)


def plot_evidence(
    title: str,
    recording: Recording,
    diagnosis: edge.Diagnosis | None,
    spectrum: tuple[np.ndarray, np.ndarray],
    lines: Sequence[envelope.Line],
    evidence: str,
    path: Path,
) -> None:
    with drawing.panels(path, title, 3 if diagnosis else 2, 1, (10, 2.5)) as (_, panels):
        _waveform(panels[0], recording)
        if diagnosis:
            panels[1].sharex(panels[0])
            _verdict_over_time(panels[1], diagnosis)
        _spectrum(panels[-1], *spectrum, lines, evidence)

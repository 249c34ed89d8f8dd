"""A measuring point's score and spectrum over time."""

from pathlib import Path

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from psrmoe.base import drawing
from psrmoe.monitoring import states
from psrmoe.monitoring.baseline import LIMIT
from psrmoe.monitoring.points import Point
from psrmoe.monitoring.states import ALARM, NORMAL, WATCH
from psrmoe.monitoring.times import DAY_S

_COLOURS = {NORMAL: "#2a7f62", WATCH: "#d98a00", ALARM: "#c0262d"}
_COLUMNS = 600


def _trend(axes: Axes, point: Point, x: dict[int, float]) -> None:
    judged = [row for row in point.rows if row.judged]
    axes.plot([x[id(r)] for r in judged], [r.score for r in judged], color="0.75", linewidth=0.7)
    for state, colour in _COLOURS.items():
        if own := [row for row in judged if row.state == state]:
            places = [x[id(row)] for row in own], [row.score for row in own]
            axes.plot(*places, ".", color=colour, markersize=4, label=state)
    if idle := [x[id(row)] for row in point.rows if not row.judged]:
        axes.plot(idle, np.zeros(len(idle)), "x", color="0.4", label="not scored", clip_on=False)
    axes.axhline(LIMIT, color=_COLOURS[ALARM], linewidth=0.8, linestyle="--", label="limit")
    for i, span in enumerate(states.spans(point.rows)):
        if healthy := [x[id(row)] for row in span if row.healthy]:
            label = "baseline" if i == 0 else None
            axes.axvspan(healthy[0], healthy[-1], color="0.92", zorder=0, label=label)
    if point.alarms:
        axes.axvline(x[id(point.alarms[0])], color="0.1", linewidth=0.8, label="first alarm")
    axes.set_yscale("symlog", linthresh=10, linscale=1)
    top = 1.3 * max([2 * LIMIT, *(row.score for row in judged)])
    ticks = [tick for tick in (0, 3, 6, 10, 30, 100, 300, 1000) if tick < top]
    axes.set_yticks(ticks, list(map(str, ticks)))
    axes.set(ylim=(0, top), ylabel="score, in healthy deviations")
    axes.legend(
        loc="lower center", bbox_to_anchor=(0.5, 1), ncols=7, frameon=False, borderaxespad=0
    )


def _spectra(axes: Axes, point: Point, x: dict[int, float], bar: Axes) -> None:
    """Each column is the highest of the rows in its time, and is held until the next."""
    if not (judged := [row for row in point.rows if row.judged and row.features]):
        return
    rate_hz = judged[-1].features.rate_hz if judged[-1].features else 0
    judged = [r for r in judged if r.features and abs(r.features.rate_hz / rate_hz - 1) < 0.02]
    rises, places = np.array([r.over_baseline_db for r in judged]), [x[id(r)] for r in judged]
    edges = np.linspace(places[0], max(places[-1], places[0] + 1e-6), _COLUMNS)
    firsts = np.searchsorted(places, edges, side="right") - 1
    image = np.maximum.reduceat(rises, firsts).T
    most = max(6, float(np.quantile(image, 0.99)))
    extent = edges[0], edges[-1], 0, rate_hz / 2
    style = {"cmap": "RdBu_r", "interpolation": "nearest", "aspect": "auto", "origin": "lower"}
    shown = axes.imshow(image, vmin=-most, vmax=most, extent=extent, **style)  # type: ignore[arg-type]
    axes.figure.colorbar(shown, bar, label="dB")
    axes.set(ylabel="Hz", title="The spectrum, over the baseline's")


def plot_point(point: Point, path: Path) -> None:
    times = [row.time for row in point.rows if row.time]
    if timed := len(times) == len(point.rows) and times[0].value < times[-1].value:
        places = [time.value / (DAY_S if time.is_date else 1) for time in times]
    else:
        places = list(range(1, len(point.rows) + 1))
    x = dict(zip(map(id, point.rows), places, strict=True))
    moving = [row for row in point.rows if row.judged and row.unit]
    with drawing.panels(
        path, point.name, 2 + bool(moving), 1, (10, 2.2), room=(0.75, 0.5, 0.85, 0.65)
    ) as (
        _,
        panels,
    ):
        _trend(panels[0], point, x)
        _spectra(panels[1], point, x, panels[1].inset_axes((1.01, 0, 0.015, 1)))
        if moving:
            panels[2].plot(
                [x[id(r)] for r in moving],
                [r.velocity_mm_s or 0 for r in moving],
                ".-",
                markersize=3,
                linewidth=0.6,
            )
            panels[2].set(ylabel="mm/s", title="Velocity RMS, from 10 to 1,000 Hz", ylim=(0, None))
        for axes in panels[1:]:
            axes.sharex(panels[0])
        margin = (places[-1] - places[0]) / 100 or 1
        panels[0].set_xlim(places[0] - margin, places[-1] + margin)
        if timed and times[0].is_date:
            panels[0].xaxis.set_major_locator(dates.AutoDateLocator())
            panels[0].xaxis.set_major_formatter(
                dates.DateFormatter("%Y-%m-%d" if margin > 0.04 else "%m-%d %H:%M")
            )
        panels[-1].set_xlabel(
            "recording" if not timed else "time, UTC" if "zone" in times[0].kind else "time"
        )

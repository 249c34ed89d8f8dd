"""Plots of a run's results."""

import math
import textwrap
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from psrmoe.studies.summary import heading, level_name

_COLUMNS = 3
_MOST_CLASSES_WITH_NUMBERS = 20


def _draw_confusion(axes: Axes, row: Mapping[str, Any], labels: list[str]) -> None:
    counts = np.array(row["confusion"])
    percent = 100 * counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(percent, cmap="Blues", vmin=0, vmax=100)
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="predicted", ylabel="true")
    axes.set_title(f"{level_name(row['snr_db'])}: {row['accuracy']:.1%} correct")
    if len(labels) <= _MOST_CLASSES_WITH_NUMBERS:
        for i, j in zip(*np.nonzero(counts), strict=True):
            text = "<1" if percent[i, j] < 1 else f"{percent[i, j]:.0f}"
            colour = "white" if percent[i, j] > 55 else "black"
            axes.text(float(j), float(i), text, ha="center", va="center", color=colour, size=8)


def plot_confusion(metrics: Mapping[str, Any], path: Path) -> None:
    """One confusion matrix for each noise level, in percent of the true class."""
    rows = metrics["test"]
    labels = [
        textwrap.fill(label, 24, max_lines=2, placeholder="...") for label in metrics["labels"]
    ]
    columns = min(_COLUMNS, len(rows))
    lines = math.ceil(len(rows) / columns)
    side = min(12, 2.4 + 0.22 * len(labels) + 0.04 * min(24, max(map(len, labels))))
    # A label such as "$5" is text, not a formula.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(max(7, side * columns), side * lines + 0.4), layout="constrained")
        figure.suptitle(f"{heading(metrics)}\nPercent of each true class")
        for i, row in enumerate(rows):
            _draw_confusion(figure.add_subplot(lines, columns, i + 1), row, labels)
        partial = path.with_name(f".{path.name}.partial")
        figure.savefig(partial, format="png", dpi=110)
    partial.replace(path)

"""Plots of scores: accuracy against SNR, confusion matrices, and the router against SNR."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from psrmoe.base import drawing
from psrmoe.studies.summary import heading, level_name

if TYPE_CHECKING:
    from psrmoe.studies.results import Comparison, Level, Row

_MOST_CLASSES_WITH_NUMBERS = 20


def plot_confusions(
    matrices: Mapping[str, np.ndarray], labels: Sequence[str], title: str, path: Path
) -> None:
    """Each matrix of counts under its name, in percent of the true class."""
    names = list(map(drawing.short, labels))
    side = min(12, 2.0 + 0.2 * len(names) + 0.04 * min(24, max(map(len, names))))
    title += ". Percent of each true class"
    with drawing.panels(path, title, len(matrices), 3, (side, side)) as (_, panels):
        for axes, (name, counts) in zip(panels, matrices.items(), strict=True):
            percent = 100 * counts / counts.sum(axis=1, keepdims=True)
            axes.imshow(percent, cmap="Blues", vmin=0, vmax=100)
            axes.set_xticks(
                range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor"
            )
            axes.set_yticks(range(len(names)), names)
            axes.set(xlabel="predicted", ylabel="true")
            axes.set_title(f"{drawing.short(name, 36)}: {counts.trace() / counts.sum():.1%}")
            for i, j in np.argwhere(counts * (len(names) <= _MOST_CLASSES_WITH_NUMBERS)):
                text = "<1" if percent[i, j] < 1 else f"{percent[i, j]:.0f}"
                colour = "white" if percent[i, j] > 55 else "black"
                axes.text(j, i, text, ha="center", va="center", color=colour, size=7)


def plot_run_confusions(config: Mapping[str, Any], metrics: Mapping[str, Any], path: Path) -> None:
    """One confusion matrix for each noise level of a run."""
    matrices = {
        level_name(r["snr_db"], r["noise"]): np.array(r["confusion"]) for r in metrics["test"]
    }
    plot_confusions(matrices, metrics["labels"], heading(config, metrics), path)


def _against_snr(axes: Axes, values: Mapping["Level", np.ndarray], **look: Any) -> Any:
    """Each level's mean over seeds, with their standard deviation."""
    tested = {snr_db: v for (_, snr_db), v in values.items() if snr_db is not None and len(v)}
    means = [v.mean() for v in tested.values()]
    spread = [v.std(ddof=1) if len(v) > 1 else 0 for v in tested.values()]
    axes.set_xticks([snr_db for _, snr_db in values if snr_db is not None])
    axes.set_xlabel("SNR, dB")
    axes.grid(alpha=0.3)
    return axes.errorbar(list(tested), means, spread, capsize=2, markersize=4, **look)


def plot_accuracy(comparison: "Comparison", kinds: Sequence[str], path: Path) -> None:
    size = (8.5, 4.2) if len(kinds) == 1 else (4.0, 3.6)
    with drawing.panels(path, comparison.title, len(kinds), 3, size) as (figure, panels):
        for axes, kind in zip(panels, kinds, strict=True):
            levels = [level for level in comparison.levels if level[0] == kind]
            lines = [
                _against_snr(axes, {x: row.percent(x) for x in levels}, **drawing.look(i))
                for i, row in enumerate(comparison.rows)
            ]
            # The first row is the one to beat, and should show under a rival that ties with it.
            lines[0].lines[0].set(linewidth=4, markersize=8)
            axes.sharey(panels[0])
            axes.set(title=f"{kind.capitalize()} noise", ylabel="accuracy, %")
        drawing.legend(figure, lines, [row.label for row in comparison.rows])


def plot_router(row: "Row", levels: Sequence["Level"], path: Path) -> None:
    """RGAF-Net's Figures 7 and 8. Each seed has a line, as `u` has no fixed direction."""
    title = f"{row.label}: means over the test windows, for each seed"
    snrs_db = [snr_db or 0.0 for _, snr_db in levels]
    with drawing.panels(path, title, 2, 2, (4.6, 3.2)) as (figure, panels):
        for axes, name in zip(panels, ("u", "stable_weight"), strict=True):
            by_seed = np.array([row.diagnostic(level, name) for level in levels]).T
            lines = [axes.plot(snrs_db, y, **drawing.look(i))[0] for i, y in enumerate(by_seed)]
            axes.set(xlabel="SNR, dB", xticks=snrs_db, ylim=(0, 1))
            axes.grid(alpha=0.3)
        panels[0].set_title("The uncertainty u")
        panels[1].set_title("The stable path's weight; the adaptive has the rest")
        drawing.legend(figure, lines, [f"seed {run.identity['seed']}" for run in row.runs])

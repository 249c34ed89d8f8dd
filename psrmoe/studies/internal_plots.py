"""Plots of what goes on inside a model, from the `internals.npz` of a run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from psrmoe.base import drawing
from psrmoe.studies.summary import level_name

Internals = Mapping[str, np.ndarray]


def _level(internals: Internals) -> str:
    return level_name(float(snr_db) if np.isfinite(snr_db := internals["snr_db"]) else None)


def embed(features: np.ndarray) -> np.ndarray:
    """Two t-SNE coordinates for each window. The exact method gives the same on any core count."""
    from sklearn.manifold import TSNE

    scale = features.std(axis=0).max()
    if scale == 0:
        return np.zeros((len(features), 2))
    perplexity = min(30, (len(features) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, max_iter=400, method="exact", init="random", random_state=0)
    return tsne.fit_transform(features.astype(np.float64) / scale)


def plot_tsne(
    models: Mapping[str, tuple[Internals, np.ndarray]], labels: Sequence[str], path: Path
) -> None:
    """Each model's internals with their `embed`ded features."""
    title = "t-SNE of the features that each model's last layer reads"
    size = (3.4, 3.0) if len(models) > 2 else (5.0, 3.6)
    with drawing.panels(path, title, len(models), 4, size) as (figure, panels):
        for axes, (name, (internals, points)) in zip(panels, models.items(), strict=True):
            dots = [
                axes.plot(*points[internals["labels"] == i].T, ls="", ms=3, **drawing.look(i))[0]
                for i in range(len(labels))
            ]
            axes.set(title=f"{drawing.short(name, 32)}: {_level(internals)}", xticks=[], yticks=[])
        drawing.legend(figure, dots, list(labels))


def draw_map(axes: Axes, image: np.ndarray, title: str, like: np.ndarray) -> None:
    """A map in grey, with the contrast that suits the map `like`. Mid-grey is no similarity."""
    reach = max(float(np.quantile(np.abs(like - 0.5), 0.98)), 1e-3)
    axes.imshow(image, "gray", vmin=0.5 - reach, vmax=0.5 + reach, aspect="auto")
    axes.set(title=title, xticks=[], yticks=[])


def plot_maps(models: Mapping[str, Internals], labels: Sequence[str], path: Path) -> None:
    """PaEDNet's Figure 8: the first model's clean and noisy maps, and each one's restoration."""
    first = next(iter(models.values()))
    images = {"Clean": first["maps"][:, 0], f"Noisy, {_level(first)}": first["maps"][:, 1]}
    images |= {f"Restored by {name}": own["maps"][:, 2] for name, own in models.items()}
    classes, height, width = images["Clean"].shape
    size = (3.0, 1.4 if height < width else 3.0)
    title = "One test window of some classes"
    with drawing.panels(path, title, classes * len(images), classes, size) as (_, panels):
        for i, (name, maps) in enumerate(images.items()):
            for j, label in enumerate(first["map_labels"]):
                above = "" if i else drawing.short(labels[label])
                draw_map(panels[i * classes + j], maps[j], above, like=images["Clean"][j])
            panels[i * classes].set_ylabel(drawing.short(name), rotation=0, ha="right", va="center")


def plot_experts(
    name: str, internals: Internals, active: int, labels: Sequence[str], path: Path
) -> None:
    """PaEDNet's Figure 7: the weight of each expert after the mask, by class and block."""
    probabilities = internals["experts"]
    least = np.sort(probabilities, axis=-1)[..., -min(active, probabilities.shape[-1]), None]
    gates, places = np.where(probabilities >= least, probabilities, 0), np.arange(len(labels))
    by_class = [gates[internals["labels"] == i] for i in places]
    means, spreads = np.array([g.mean(0) for g in by_class]), np.array([g.std(0) for g in by_class])
    _, blocks, experts = gates.shape
    title = f"{name}, {_level(internals)}: the weights of the top {active} of {experts} experts, "
    title += "with their spread over windows"
    size, thickness = (3.0, 1.2 + 0.1 * max(3, min(experts, 10)) * len(labels)), 0.75 / experts
    with drawing.panels(path, title, blocks, blocks, size) as (figure, panels):
        for block, axes in enumerate(panels):
            bars = [
                axes.barh(
                    places + (e - (experts - 1) / 2) * thickness,
                    means[:, block, e],
                    thickness,
                    xerr=spreads[:, block, e],
                    error_kw={"lw": 0.6},
                )
                for e in range(experts)
            ]
            axes.set_yticks(places, [drawing.short(label) * (block == 0) for label in labels])
            axes.set(title=f"Block {block + 1}", xlim=(0, 1))
            axes.invert_yaxis()
        drawing.legend(figure, bars, [f"expert {e + 1}" for e in range(experts)])


def plot_paths(name: str, internals: Internals, path: Path) -> None:
    """RGAF-Net's Figure 6: each path's pooled features."""
    title = f"{name}, {_level(internals)}: the two paths' pooled features"
    top = max(np.quantile(internals[key], 0.995) for key in ("stable", "adaptive"))
    with drawing.panels(path, title, 2, 2, (5.2, 3.4)) as (figure, panels):
        for axes, key in zip(panels, ("stable", "adaptive"), strict=True):
            features = internals[key]
            quiet = np.mean(features < 0.1 * features.max(axis=1, keepdims=True))
            image = axes.imshow(features, vmin=0, vmax=top, aspect="auto", interpolation="none")
            axes.set(xlabel="channel", ylabel="test window, class by class")
            axes.set_title(f"The {key} path: {quiet:.0%} below a tenth of the window's peak")
        figure.colorbar(image, ax=panels)

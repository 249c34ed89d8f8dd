"""Show a task before any training: its classes, split, maps and embedding, and its very windows."""

import collections
import dataclasses
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from psrmoe.base import drawing
from psrmoe.base.errors import InputError
from psrmoe.data import manifest
from psrmoe.data.dealing import Segment
from psrmoe.data.splits import Split
from psrmoe.dsp import maps, selection
from psrmoe.dsp.noise import standardize
from psrmoe.runs.spec import model_spec
from psrmoe.runs.task import Task, settled
from psrmoe.studies.internal_plots import draw_map
from psrmoe.studies.summary import level_name, task_name
from psrmoe.training.conditions import conditions_of

_MOST_DIMENSIONS = 30
_STATES = 1500  # State vectors among which false neighbours are counted
_CORNER = 128  # The side of the full map's corner that is drawn
_MOST_CLASSES = 14  # Each takes about a second, and a plot of more cannot be read.


@dataclasses.dataclass(frozen=True)
class Embedding:
    autocorrelation: np.ndarray
    delay: int
    false_neighbours: np.ndarray
    dimension: int


def shown_labels(task: Task) -> list[str]:
    """The classes that get an embedding and a map: all, or some that are spread over them."""
    labels = task.data.labels
    return [
        labels[i]
        for i in np.unique(np.linspace(0, len(labels) - 1, _MOST_CLASSES).round().astype(int))
    ]


def _training_signal(task: Task, label: str) -> np.ndarray:
    own = [s for s in task.split.train if task.data.examples[s.example].label == label]
    number, start, stop = max(own, key=lambda segment: segment.stop - segment.start)
    return task.data.examples[number].samples[start:stop]


def suggest_embeddings(task: Task) -> dict[str, Embedding]:
    """From each class's longest clean training signal. One that allows no embedding is left out."""
    embeddings = {}
    for label in tqdm(shown_labels(task), "embeddings", unit="class", leave=False, delay=1):
        x = _training_signal(task, label)[: 1 << 16]
        try:
            delay = selection.choose_delay(x)
            dimensions = min(_MOST_DIMENSIONS, len(x) // (2 * delay))
            shares = selection.false_neighbours(
                x[: _STATES + dimensions * delay], delay, dimensions
            )
            curve = selection.autocorrelation(x, min(len(x) - 1, max(40, 3 * delay)))
        except InputError:
            continue
        embeddings[label] = Embedding(curve, delay, shares, selection.dimension_from(shares))
    return embeddings


def task_to_show(config: ConfigDict, split_needed: bool) -> Task:
    """A manifest that cannot be trained on is still described, with all of it as one part."""
    if split_needed or not config.data.manifest:
        return Task.of(config)
    data = manifest.load(config.data.manifest, fewest_classes=1)
    lone = ["There is only one class, and training needs two."] * (len(data.labels) == 1)
    data = dataclasses.replace(data, notes=(*data.notes, *lone))
    try:
        return Task.of(config, data)
    except InputError as error:
        whole = [Segment(i, 0, len(e.samples)) for i, e in enumerate(data.examples)]
        return Task(settled(config, data), data, Split("", whole, [], [], (str(error),)), None)


def describe(task: Task, embeddings: dict[str, Embedding]) -> str:
    data, config = task.data, task.config
    counts = [collections.Counter[str]() for _ in task.split.parts]
    for count, part in zip(counts, task.split.parts, strict=True):
        for number, start, stop in part:
            count[data.examples[number].label] += (stop - start) // config.data.window
    table = [
        ["class", "files", "bearings", "seconds", *task.split.named_parts, "delay", "dimension"]
    ]
    for label in data.labels:
        own, found = [e for e in data.examples if e.label == label], embeddings.get(label)
        bearings = len({e.bearing for e in own if e.bearing}) or "-"
        seconds = f"{sum(len(e.samples) for e in own) / data.rate_hz:.1f}"
        suggested = (found.delay, found.dimension) if found else ("-", "-")
        cells = [label, len(own), bearings, seconds, *(n[label] for n in counts), *suggested]
        table.append(list(map(str, cells)))
    width = max(len(row[0]) for row in table)
    name = task_name(task.describe()) if task.split.kind else "own recordings, not split"
    lines = [
        f"{name}: {data.rate_hz:g} Hz, windows of {config.data.window}.",
        *(row[0].ljust(width) + "".join(f"{cell:>11}" for cell in row[1:]) for row in table),
        "Windows are counted without overlap.",
    ]
    if len(data.labels) > _MOST_CLASSES:
        lines.append(f"The embeddings and the plots are those of {_MOST_CLASSES} of the classes.")
    if embeddings:
        delay, dimension = np.median([(e.delay, e.dimension) for e in embeddings.values()], axis=0)
        lines.append(
            f"ACF and FNN suggest a delay of {delay:.0f} and a dimension of {dimension:.0f}, as "
            f"medians. The config has {config.psr.delay} and {config.psr.dimension}."
        )
    return "\n".join([*lines, *task.describe()["notes"]])


def plot_embeddings(embeddings: dict[str, Embedding], path: Path) -> None:
    title = "Choosing the embedding on clean training signals. A marker shows each suggestion"
    with drawing.panels(path, title, 2, 2, (5.5, 3.8)) as (figure, (left, right)):
        lines = []
        for i, e in enumerate(embeddings.values()):
            look = drawing.look(i)
            lines += left.plot(e.autocorrelation, markevery=[e.delay], **look)
            dimensions = 1 + np.arange(len(e.false_neighbours))
            right.plot(dimensions, 100 * e.false_neighbours, markevery=[e.dimension - 1], **look)
        left.axhline(0, color="grey", linewidth=0.5)
        left.set(title="Autocorrelation", xlabel="delay, samples")
        right.set(title="False nearest neighbours, %", xlabel="dimension")
        drawing.legend(figure, lines, list(embeddings))


def plot_example_maps(task: Task, path: Path) -> None:
    config, labels = task.config, shown_labels(task)
    spec = model_spec(config.to_dict(), len(labels)).of_piece
    view = spec.view
    raw = np.stack([_training_signal(task, label)[: spec.window] for label in labels])
    hardest = min(conditions_of(config, task.backgrounds["test"]), key=lambda c: c.snr_db)
    both = raw, hardest.apply(raw, np.zeros(len(raw), int))
    clean, noisy = (standardize(jnp.asarray(x)) for x in both)
    span = _CORNER + (view.dimension - 1) * view.delay
    images = {
        "A corner of the full map": maps.similarity_map(
            clean[:, :span], view.delay, view.dimension
        ),
        f"The {view.view} view, clean": view(clean),
        f"At {level_name(None if hardest.is_clean else hardest.snr_db)}": view(noisy),
    }
    title = (
        f"One training window of each class, with delay {view.delay} and dimension {view.dimension}"
    )
    with drawing.panels(path, title, 3 * len(labels), 3, (3.2, 1.5)) as (_, panels):
        for i, label in enumerate(labels):
            for j, (name, batch) in enumerate(images.items()):
                like = np.asarray([*images.values()][min(j, 1)][i])
                draw_map(panels[3 * i + j], np.asarray(batch[i]), "" if i else name, like)
            panels[3 * i].set_ylabel(drawing.short(label, 16), rotation=0, ha="right", va="center")

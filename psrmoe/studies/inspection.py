"""Show a task before any training: its classes, split, maps and embedding, and its very windows."""

import dataclasses
import json
from pathlib import Path

import jax.numpy as jnp
import numpy as np

from psrmoe import drawing, runs
from psrmoe.data.splits import Segment
from psrmoe.dsp import maps, selection
from psrmoe.dsp.noise import standardize
from psrmoe.errors import InputError
from psrmoe.files import csv_text, write_text
from psrmoe.studies.internal_plots import draw_map
from psrmoe.studies.summary import level_name, task_name
from psrmoe.task import Task
from psrmoe.training.conditions import conditions_of

_MOST_DIMENSIONS = 30
_STATES = 1500  # State vectors among which false neighbours are counted
_CORNER = 128  # The side of the full map's corner that is drawn
_WINDOWS_AT_ONCE = 1024


@dataclasses.dataclass(frozen=True)
class Embedding:
    autocorrelation: np.ndarray
    delay: int
    false_neighbours: np.ndarray
    dimension: int


def _parts(task: Task) -> dict[str, list[Segment]]:
    return {"train": task.split.train, "validation": task.split.validation, "test": task.split.test}


def _training_signal(task: Task, label: str) -> np.ndarray:
    own = [s for s in task.split.train if task.data.examples[s.example].label == label]
    number, start, stop = max(own, key=lambda segment: segment.stop - segment.start)
    return task.data.examples[number].samples[start:stop]


def suggest_embeddings(task: Task) -> dict[str, Embedding]:
    """From each class's longest clean training signal. One that allows no embedding is left out."""
    embeddings = {}
    for label in task.data.labels:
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


def describe(task: Task, embeddings: dict[str, Embedding]) -> str:
    data, config = task.data, task.config
    counts = [task.whole_windows(part).class_counts for part in _parts(task).values()]
    table = [["class", "files", "bearings", "seconds", *_parts(task), "delay", "dimension"]]
    for i, label in enumerate(data.labels):
        own, found = [e for e in data.examples if e.label == label], embeddings.get(label)
        bearings = len({e.bearing for e in own if e.bearing}) or "-"
        seconds = f"{sum(len(e.samples) for e in own) / data.rate_hz:.1f}"
        suggested = (found.delay, found.dimension) if found else ("-", "-")
        cells = [label, len(own), bearings, seconds, *(n[i] for n in counts), *suggested]
        table.append(list(map(str, cells)))
    width = max(len(row[0]) for row in table)
    lines = [
        f"{task_name(task.describe())}: {data.rate_hz:g} Hz, windows of {config.data.window}.",
        *(row[0].ljust(width) + "".join(f"{cell:>11}" for cell in row[1:]) for row in table),
        "Windows are counted without overlap.",
    ]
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
    config, labels = task.config, task.data.labels
    view = runs.model_spec(config.to_dict(), len(labels)).view
    raw = np.stack([_training_signal(task, label)[: config.data.window] for label in labels])
    hardest = min(conditions_of(config.noise, config.seed), key=lambda c: c.snr_db)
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


def write_windows(task: Task, folder: Path) -> None:
    """The split and its windows as NPY, with the exact noisy test windows, for other frameworks."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Give a new folder for the windows.")
    folder.mkdir(parents=True, exist_ok=True)
    data, config = task.data, task.config
    rows: list[list[object]] = [
        ["part", "file", "label", "bearing", "condition", "start", "stop", "signal"]
    ]
    for name, part in _parts(task).items():
        windows = task.whole_windows(part)
        np.save(folder / f"{name}.npy", windows.samples(np.arange(len(windows))))
        np.save(folder / f"{name}_labels.npy", windows.labels(np.arange(len(windows))))
        for number, start, stop in part:
            e = data.examples[number]
            rows.append(
                [
                    name,
                    e.name,
                    e.label,
                    e.bearing,
                    e.condition,
                    start,
                    stop,
                    f"signals/{number}.npy",
                ]
            )
    (folder / "signals").mkdir()
    for number, example in enumerate(data.examples):
        np.save(folder / "signals" / f"{number}.npy", example.samples)
    write_text(folder / "split.csv", csv_text(rows))
    clean, files = np.load(folder / "test.npy", mmap_mode="r"), []
    for condition in conditions_of(config.noise, config.seed)[:-1]:
        name = f"test_{condition.kind}_{condition.snr_db:g}dB.npy"
        noisy = np.lib.format.open_memmap(
            folder / name, "w+", np.float32, (condition.draws, *clean.shape)
        )
        for draw in range(condition.draws):
            for start in range(0, len(clean), _WINDOWS_AT_ONCE):
                some = np.array(clean[start : start + _WINDOWS_AT_ONCE])
                noisy[draw, start : start + len(some)] = condition.apply(
                    some, np.full(len(some), draw)
                )
        noisy.flush()
        files.append({"file": name, "noise": condition.kind, "snr_db": condition.snr_db})
    facts = {"format_version": runs.FORMAT_VERSION, **task.describe(), "rate_hz": data.rate_hz}
    facts |= {"window": config.data.window, "seed": config.seed, "noisy": files}
    write_text(folder / "about.json", json.dumps(facts, indent=1, ensure_ascii=False) + "\n")

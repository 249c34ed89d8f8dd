"""Write a task's split and its very windows, for other frameworks."""

import json
from pathlib import Path

import numpy as np

from psrmoe import runs
from psrmoe.base.errors import InputError
from psrmoe.base.files import csv_text, write_text
from psrmoe.runs.task import Task
from psrmoe.training.conditions import conditions_of

_WINDOWS_AT_ONCE = 1024


def write_windows(task: Task, folder: Path) -> None:
    """The split and its windows as NPY, with the exact noisy test windows, for other frameworks."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Give a new folder for the windows.")
    folder.mkdir(parents=True, exist_ok=True)
    data, config = task.data, task.config
    rows: list[list[object]] = [
        ["part", "file", "label", "bearing", "condition", "start", "stop", "signal"]
    ]
    for name, part in task.split.named_parts.items():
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
    for condition in conditions_of(config, task.backgrounds["test"])[:-1]:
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

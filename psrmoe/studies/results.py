"""Find the runs under a folder, and group those that can be compared."""

import collections
import dataclasses
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from psrmoe import runs
from psrmoe.base.errors import InputError
from psrmoe.configs.keys import KEYS, flatten
from psrmoe.data.table import DATA_SETS
from psrmoe.runs.identity import DATA_CONTENT, identity, short_hash, tested_windows
from psrmoe.studies import plans, sweep
from psrmoe.studies.published import model_title, published
from psrmoe.studies.summary import task_name

# A kind of noise and its SNR. Both are None for no added noise.
Level = tuple[str | None, float | None]
_BUDGET = ("train.steps", "train.batch_size", "noise.train_snr_db")


@dataclasses.dataclass(frozen=True)
class Run:
    folder: runs.RunFolder
    record: dict[str, Any]
    metrics: dict[str, Any]
    identity: dict[str, Any]

    @property
    def tested_windows(self) -> str:
        return tested_windows(self.record, self.metrics["split"])

    def at(self, level: Level, part: str = "test") -> dict[str, Any] | None:
        return next((r for r in self.metrics[part] if (r["noise"], r["snr_db"]) == level), None)


@dataclasses.dataclass
class Row:
    """Runs that differ only in their seed."""

    label: str
    runs: list[Run]

    @property
    def config(self) -> dict[str, Any]:
        return self.runs[0].record["config"]

    def values(self, level: Level, score: Callable[[dict[str, Any]], Any]) -> np.ndarray:
        """A score of each seed's test row. It is empty if this level was not tested."""
        return np.array([score(row) for run in self.runs if (row := run.at(level))])

    def percent(self, level: Level, score: str = "accuracy") -> np.ndarray:
        return 100 * self.values(level, lambda row: row[score])

    def accuracy_in(self, part: str, level: Level) -> np.ndarray:
        """Each seed's `validation` or `control` accuracy. It is empty unless all have stored it."""
        rows = [run.at(level, part) for run in self.runs]
        return np.array([100 * row["accuracy"] for row in filter(None, rows)] if all(rows) else [])

    @property
    def validation_loss(self) -> np.ndarray:
        """Each seed's cross-entropy at the training SNRs, by which its weights were chosen."""
        last = [stage for run in self.runs for stage in run.metrics["stages"][-1:]]
        return np.array([stage["validation_loss"] for stage in last])

    def diagnostic(self, level: Level, name: str) -> np.ndarray:
        if name not in self.runs[0].metrics["test"][0]["diagnostics"]:
            return np.array([])
        return self.values(level, lambda row: row["diagnostics"][name]["mean"])

    def paper(self, level: Level, score: str = "accuracy") -> float | None:
        return published(self.config, score).get(level[1]) if level[0] == "white" else None  # type: ignore[arg-type]

    def recalls(self, level: Level) -> np.ndarray:
        """`[seeds, classes]`, in percent."""
        counts = self.values(level, lambda row: row["confusion"])
        return 100 * counts.diagonal(axis1=1, axis2=2) / counts.sum(axis=2)


def difference(row: Row, other: Row, level: Level, own_seeds: bool = True) -> tuple[float, float]:
    """`row`'s accuracy less `other`'s, in points, and the half-width of its 95% interval.

    Two things could have come out otherwise: the seeds, and the test windows, which both rows
    share. Their variances add, with Welch's degrees of freedom. `own_seeds=False` leaves out
    the spread over `row`'s seeds.
    """
    both = [
        100 * r.values(level, lambda t: np.divide(t["correct"], t["draws"])) for r in (row, other)
    ]
    by_window = both[0].mean(axis=0) - both[1].mean(axis=0)
    by_seed = [x.mean(axis=1) for x in (both if own_seeds else both[1:])]
    samples = [s for s in (by_window, *by_seed) if len(s) > 1]
    variances = np.array([s.var(ddof=1) / len(s) for s in samples])
    if not variances.any():
        return float(by_window.mean()), 0.0
    freedom = variances.sum() ** 2 / np.sum(variances**2 / [len(s) - 1 for s in samples])
    return float(by_window.mean()), float(stats.t.ppf(0.975, freedom) * math.sqrt(variances.sum()))


@dataclasses.dataclass
class Comparison:
    """Rows with the same data, split and test windows."""

    rows: list[Row]

    @property
    def first(self) -> Run:
        return self.rows[0].runs[0]

    @property
    def levels(self) -> list[Level]:
        """No added noise, and then each kind from the most to the least signal."""
        tested = {(t["noise"], t["snr_db"]) for r in self.rows for t in r.runs[0].metrics["test"]}
        return sorted(tested, key=lambda x: (x[0] is not None, x[0] != "white", x[0], -(x[1] or 0)))

    @property
    def headline(self) -> Level:
        """The hardest level that every row met. The paper's come first, and then white noise."""
        shared = [x for x in self.levels if all(row.runs[0].at(x) for row in self.rows)]
        return min(
            shared,
            key=lambda x: (self.rows[0].paper(x) is None, x[0] != "white", x[0] is None, x[1] or 0),
        )

    @property
    def title(self) -> str:
        data = self.first.record["config"]["data"]
        held = ", ".join(map(str, data["test_bearings"] or data["test_conditions"]))
        source = f" ({Path(data['manifest']).name})" if data["manifest"] else ""
        return f"{task_name(self.first.metrics)}{source}{f': {held} held out' * bool(held)}"

    @property
    def notes(self) -> list[str]:
        run = self.first
        size = (
            f"{len(run.record['labels'])} classes; {run.metrics['test'][0]['windows']:,} test "
            f"windows of {run.record['config']['data']['window']:,} samples; "
            f"data {run.record['data']['digest'][:8]}."
        )
        budgets = {tuple(str(row.runs[0].identity[key]) for key in _BUDGET) for row in self.rows}
        steps, batch, _ = min(budgets)
        budget = f"Each classifier had up to {int(steps):,} steps of {batch} windows."
        if len(budgets) > 1:
            budget = "MISMATCH: these rows differ in their steps, batch size or training noise."
        return [f"{size} {budget}", *run.metrics["notes"]]


@dataclasses.dataclass
class Section:
    title: str
    comparisons: list[Comparison]
    problems: list[str]  # The runs that no table holds, and why


def _tell_apart(rows: list[Row]) -> None:
    """Add to each label the keys in which it differs from the rows with the same label."""
    namesakes = collections.defaultdict(list)
    for row in rows:
        namesakes[row.label].append(row)
    for group in namesakes.values():
        for row in group:
            own = row.runs[0].identity
            others = [other.runs[0].identity for other in group]
            keys = [k for k in own if k != "seed" and any(o.get(k) != own[k] for o in others)]
            if keys:
                row.label += f" [{', '.join(f'{key}={own[key]}' for key in keys)}]"


def _open(path: Path) -> Run:
    folder = runs.RunFolder(path)
    record = folder.record()
    if (metrics := folder.metrics()) is None:
        raise InputError("unfinished")
    try:
        run = Run(folder, record, metrics, identity(record))
        _ = run.tested_windows, run.at(("white", 0.0)), model_title(record["config"])
    except (KeyError, TypeError) as error:
        raise InputError(f"damaged: its files lack {error}") from None
    return run


def _section(title: str, entries: list[tuple[Path, str | None, str]], root: Path) -> Section:
    """From each run's folder, its label if a sweep gave one, and its state."""
    tables: dict[str, dict[str, Row]] = collections.defaultdict(dict)
    problems, datasets = [], collections.defaultdict(set)
    for path, label, state in entries:
        name = f"{label} ({path.name})" if label else str(path.relative_to(root))
        try:
            if state != "finished":
                raise InputError(state)
            run = _open(path)
        except InputError as error:
            problems.append(f"{name}: {error}")
            continue
        config, key = run.record["config"], short_hash(run.identity | {"seed": 0})
        row = tables[run.tested_windows].setdefault(key, Row(label or model_title(config), []))
        if any(other.identity == run.identity for other in row.runs):
            problems.append(f"{name}: a repeat of another run, which counts once")
        else:
            row.runs.append(run)
        settings = config["data"]
        own = DATA_SETS[settings["name"]].keys
        source = [
            settings[key] for key in ("name", *own) if KEYS[f"data.{key}"].matters(flatten(config))
        ]
        datasets[short_hash(source)].add(run.identity[DATA_CONTENT])
    if any(len(contents) > 1 for contents in datasets.values()):
        problems.append(
            "MISMATCH: these runs read different data. Each data set has its own tables."
        )
    comparisons = [Comparison(list(rows.values())) for rows in tables.values()]
    for comparison in comparisons:
        for row in comparison.rows:
            row.runs.sort(key=lambda run: run.identity["seed"])
        _tell_apart(comparison.rows)
    return Section(title, comparisons, problems)


def _run_folders(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("config.json")):
        if "format_version" in path.read_text(encoding="utf-8", errors="replace")[:200] or (
            path.with_name("metrics.json").exists()
        ):
            yield path.parent


def collect(folder: Path) -> list[Section]:
    """One section for each sweep in `folder`, and one for all other runs under it."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    sections, listed = [], set()
    for plan in plans.stored_plans(folder):
        entries: list[tuple[Path, str | None, str]] = [
            (folder / "runs" / name, row["label"], sweep.state_of(folder, name))
            for key, row in plan["rows"].items()
            for name in (plans.run_name(key, seed) for seed in row["seeds"])
        ]
        listed |= {path for path, _, _ in entries}
        sections.append(_section(plan["title"], entries, folder))
    if others := [path for path in _run_folders(folder) if path not in listed]:
        entries = [(path, None, "finished") for path in others]
        sections.append(_section("Other runs" if sections else "Runs", entries, folder))
    if not sections:
        raise InputError(f"{folder} holds no runs.")
    return sections

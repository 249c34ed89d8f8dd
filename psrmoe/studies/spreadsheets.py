"""A report's figures as rows for CSV files."""

from collections.abc import Iterator

import numpy as np

from psrmoe.studies import tables
from psrmoe.studies.results import Comparison, Level, Row, Section, difference

_KEYS = ("sweep", "task", "data_hash", "split", "model", "seeds", "noise", "snr_db")
_SCORES = ("accuracy", "macro_f1", "macro_fpr", "psnr")
_ROUTER = ("stable_weight", "u")
_FIGURES = (
    *(f"{score}{ending}" for score in _SCORES for ending in ("", "_std", "_paper")),
    *("windows", "parameters", "seconds"),
    *("validation_accuracy", "validation_accuracy_std", "validation_loss"),
    *(f"{name}{ending}" for name in ("control_accuracy", *_ROUTER) for ending in ("", "_std")),
    *("difference", "difference_interval", "devices"),
)


def _spread(values: np.ndarray) -> tuple[object, object]:
    """The mean and standard deviation, each empty if there are too few values."""
    mean = round(float(values.mean()), 4) if len(values) else ""
    return mean, round(float(values.std(ddof=1)), 4) if len(values) > 1 else ""


def _figures(comparison: Comparison, row: Row, level: Level) -> Iterator[object]:
    """In the order of `_FIGURES`."""
    for score in _SCORES:
        yield from _spread(
            tables.psnr(row, level) if score == "psnr" else row.percent(level, score)
        )
        yield row.paper(level, score)
    yield int(row.values(level, lambda test: test["windows"])[0])
    yield row.runs[0].metrics["parameters"]
    yield round(float(np.mean([run.metrics["seconds"] for run in row.runs])), 1)
    yield from _spread(row.accuracy_in("validation", level))
    yield _spread(row.validation_loss)[0]
    yield from _spread(row.accuracy_in("control", level))
    for name in _ROUTER:
        yield from _spread(row.diagnostic(level, name))
    if row is not (first := comparison.rows[0]) and first.runs[0].at(level):
        yield from (round(points, 4) for points in difference(row, first, level))
    else:
        yield from ("", "")
    yield " or ".join(sorted({run.metrics["devices"] for run in row.runs}))


def spreadsheets(sections: list[Section]) -> dict[str, list[list[object]]]:
    """Each file's rows, with their header."""
    by_model: list[list[object]] = [[*_KEYS, *_FIGURES]]
    by_class: list[list[object]] = [[*_KEYS, "class", "accuracy", "accuracy_std"]]
    for section, comparison in ((s, c) for s in sections for c in s.comparisons):
        record, split = comparison.first.record, comparison.first.metrics["split"]
        task = [section.title, comparison.title, f"h{record['data']['digest'][:8]}", split]
        for row, level in ((r, x) for r in comparison.rows for x in comparison.levels):
            if not row.runs[0].at(level):
                continue
            key = [*task, row.label, len(row.runs), level[0] or "none", level[1]]
            by_model.append([*key, *_figures(comparison, row, level)])
            for label, recalls in zip(record["labels"], row.recalls(level).T, strict=True):
                by_class.append([*key, label, *_spread(recalls)])
    problems: list[list[object]] = [[s.title, text] for s in sections for text in s.problems]
    return {
        "results.csv": by_model,
        "classes.csv": by_class,
        "problems.csv": [["sweep", "problem"], *problems],
    }

"""A comparison's tables, as cells of plain text."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from psrmoe.models.table import MODELS
from psrmoe.studies.published import published_source
from psrmoe.studies.results import Comparison, Level, Row, difference
from psrmoe.studies.summary import level_name

_MISSING = "-"


@dataclasses.dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False
    paper: str = ""  # The published figure, to stand beside ours


@dataclasses.dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""

    def has_paper(self, column: int) -> bool:
        return any(row[column].paper for row in self.rows)


def name_of(level: Level) -> str:
    return level_name(level[1], level[0])


def psnr(row: Row, level: Level, which: str = "restored") -> np.ndarray:
    """Each seed's PSNR in dB, from the mean squared error of maps that run from 0 to 1."""
    return -10 * np.log10(row.diagnostic(level, f"{which}_map_mse").clip(1e-12))


def _cell(
    values: np.ndarray, paper: float | None = None, bold: bool = False, digits: int = 2
) -> Cell:
    if not len(values):
        return Cell(_MISSING)
    spread = f" ± {values.std(ddof=1):.{digits}f}" if len(values) > 1 else ""
    return Cell(
        f"{values.mean():.{digits}f}{spread}", bold, "" if paper is None else f"{paper:.2f}"
    )


def _ties_with_best(comparison: Comparison, row: Row, level: Level) -> bool:
    rivals = [other for other in comparison.rows if other.runs[0].at(level)]
    if len(rivals) < 2 or not row.runs[0].at(level):
        return False
    best = max(rivals, key=lambda r: r.percent(level).mean())
    # With its own spread counted, an erratic model would tie however far behind it was.
    gap, noise = difference(row, best, level, own_seeds=False)
    return abs(gap) <= noise


def _paper_note(comparison: Comparison, rows: Sequence[Sequence[Cell]]) -> str:
    if not any(cell.paper for row in rows for cell in row):
        return ""
    sources = dict.fromkeys(filter(None, (published_source(row.config) for row in comparison.rows)))
    return f" In brackets: the figure in the paper ({'; '.join(sources)})."


def _accuracy(comparison: Comparison, kind: str | None, levels: list[Level]) -> Table:
    rows = [
        [Cell(row.label), Cell(str(len(row.runs)))]
        + [_cell(row.percent(x), row.paper(x), _ties_with_best(comparison, row, x)) for x in levels]
        for row in comparison.rows
    ]
    for row in comparison.rows:
        if any(map(len, control := [row.accuracy_in("control", x) for x in levels])):
            name = Cell(f"spectrum, trained as {row.label}")
            rows.append([name, Cell(str(len(row.runs))), *map(_cell, control)])
    note = "Mean and standard deviation over seeds. Bold: the best, or within its noise."
    return Table(
        f"Accuracy in percent{f', with {kind} noise' * bool(kind)}",
        ["Model", "Seeds", *(level_name(snr_db) for _, snr_db in levels)],
        rows,
        note + _paper_note(comparison, rows),
    )


def _validation(comparison: Comparison) -> Table:
    levels = comparison.levels
    rows = [
        [
            Cell(row.label),
            *(_cell(row.accuracy_in("validation", x)) for x in levels),
            _cell(row.validation_loss, digits=3),
        ]
        for row in comparison.rows
    ]
    note = (
        "Choose among models by this table, and report the test scores of the one you chose. "
        "Each run chose its weights on this part, by the loss at its training noise."
    )
    return Table(
        "Validation accuracy in percent", ["Model", *map(name_of, levels), "Loss"], rows, note
    )


def _versus(row: Row, first: Row, level: Level) -> Cell:
    if row is first:
        return Cell(_MISSING)
    gap, noise = difference(row, first, level)
    verdict = "within the noise" if abs(gap) <= noise else "better" if gap > 0 else "worse"
    return Cell(f"{gap:+.2f} ± {noise:.2f}, {verdict}")


def _details(comparison: Comparison) -> Table:
    level, first = comparison.headline, comparison.rows[0]
    rows = [
        [
            Cell(row.label),
            Cell(MODELS[row.config["model"]["name"]].fidelity),
            *(_cell(row.percent(level, s), row.paper(level, s)) for s in ("macro_f1", "macro_fpr")),
            _versus(row, first, level),
            Cell(f"{row.runs[0].metrics['parameters']:,}"),
            Cell(f"{np.mean([run.metrics['seconds'] for run in row.runs]):.0f} s"),
        ]
        for row in comparison.rows
    ]
    devices = sorted({run.metrics["devices"] for row in comparison.rows for run in row.runs})
    note = (
        "The difference is in points of accuracy, with a 95% interval over seeds and windows. "
        f"The time is that of a whole run, on {' or '.join(devices)}."
    )
    if any(len(row.runs) == 1 for row in comparison.rows):
        note += " With one seed, the interval leaves out the spread over seeds, and is too narrow."
    header = ["Model", "Fidelity", "Macro-F1", "Macro-FPR", f"Against {first.label}"]
    return Table(
        f"At {name_of(level)}" if level[0] else "With no added noise",
        [*header, "Parameters", "Time"],
        rows,
        note + _paper_note(comparison, rows),
    )


def _restoration(comparison: Comparison) -> Iterator[Table]:
    levels = [level for level in comparison.levels if level[0]]
    denoisers = [row for row in comparison.rows if any(len(psnr(row, x)) for x in levels)]
    if not denoisers:
        return
    rows = [
        [Cell(row.label), *(_cell(psnr(row, x), row.paper(x, "psnr")) for x in levels)]
        for row in denoisers
    ]
    noisy = (_cell(psnr(denoisers[0], x, "noisy")) for x in levels)
    rows.append([Cell(f"The noisy map of {denoisers[0].label}"), *noisy])
    note = "Against the clean window's map. A paper's figure is for maps of another kind and size."
    header = ["Model", *map(name_of, levels)]
    yield Table(
        "PSNR of the restored map, in dB", header, rows, note + _paper_note(comparison, rows)
    )


def _by_class(comparison: Comparison) -> Table:
    level = comparison.headline
    rows = [
        [Cell(row.label), *(Cell(f"{x:.1f}") for x in row.recalls(level).mean(axis=0))]
        for row in comparison.rows
    ]
    header = ["Model", *comparison.first.record["labels"]]
    return Table(f"Accuracy by true class in percent: {name_of(level)}", header, rows)


def tables_of(comparison: Comparison) -> list[Table]:
    levels = comparison.levels
    kinds = list(dict.fromkeys(kind for kind, _ in levels if kind)) or [None]  # type: ignore[list-item]
    accuracy = [
        _accuracy(comparison, kind, [x for x in levels if (x[0] or kinds[0]) == kind])
        for kind in kinds
    ]
    return [
        *accuracy,
        _validation(comparison),
        _details(comparison),
        *_restoration(comparison),
        _by_class(comparison),
    ]

"""Write the report on a folder of runs: one HTML page, and Markdown, LaTeX and CSV tables."""

import base64
import dataclasses
import functools
import logging
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import jinja2
import numpy as np
from pylatexenc.latexencode import unicode_to_latex

from psrmoe.base import drawing
from psrmoe.base.errors import InputError
from psrmoe.base.files import csv_text, write_text
from psrmoe.studies import internal_plots, plots, results, tables
from psrmoe.studies.results import Comparison
from psrmoe.studies.spreadsheets import spreadsheets

log = logging.getLogger(__name__)

_PAGES = ("report.html", "report.md", "tables.tex")
_MARKER = ".psrmoe-report"
_PLOT_NAME = re.compile(r"\d+-\d+-[a-z-]+\.png")


@dataclasses.dataclass(frozen=True)
class Picture:
    caption: str
    path: Path

    @property
    def data_url(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.path.read_bytes()).decode()


class _Painter:
    """It draws a comparison's plots. Those of a model's insides are from its first seed."""

    def __init__(self) -> None:
        self._embedded: dict[Path, np.ndarray] = {}  # Sweeps share runs.

    def _internals(self, comparison: Comparison, problems: list[str]) -> dict[str, dict]:
        internals = {}
        for row in comparison.rows:
            folder = row.runs[0].folder
            try:
                internals[row.label] = own = folder.internals()
            except InputError as error:
                problems.append(f"{row.label} is missing from some plots: {error}")
                continue
            if folder.path not in self._embedded:
                self._embedded[folder.path] = internal_plots.embed(own["features"])
            own["points"] = self._embedded[folder.path]
        return internals

    def plots(self, comparison: Comparison, problems: list[str]) -> Iterator[tuple[str, Callable]]:
        """Each plot's caption, and the function that draws it to a path."""
        draw, first, level = functools.partial, comparison.rows[0], comparison.headline
        labels, levels = comparison.first.record["labels"], comparison.levels
        if kinds := list(dict.fromkeys(kind for kind, _ in levels if kind)):
            yield "Accuracy against SNR", draw(plots.plot_accuracy, comparison, kinds)

        def counts(row: results.Row, level: results.Level) -> np.ndarray:
            return row.values(level, lambda test: test["confusion"]).sum(axis=0)

        by_model = {row.label: counts(row, level) for row in comparison.rows}
        title = f"{tables.name_of(level)}, over all seeds"
        yield "Confusion by model", draw(plots.plot_confusions, by_model, labels, title)
        by_level = {tables.name_of(x): counts(first, x) for x in levels if first.runs[0].at(x)}
        yield "Confusion by noise level", draw(plots.plot_confusions, by_level, labels, first.label)
        for row in comparison.rows:
            if routed := [x for x in levels if x[0] == "white" and len(row.diagnostic(x, "u"))]:
                yield "The router against SNR", draw(plots.plot_router, row, routed)
                break
        internals = self._internals(comparison, problems)
        if points := {name: (own, own["points"]) for name, own in internals.items()}:
            yield "t-SNE", draw(internal_plots.plot_tsne, points, labels)
        if maps := {name: own for name, own in internals.items() if "maps" in own}:
            yield "Clean, noisy and restored maps", draw(internal_plots.plot_maps, maps, labels)
        if name := next((name for name, own in internals.items() if "experts" in own), None):
            model = next(row.config["model"] for row in comparison.rows if row.label == name)
            shown = name, internals[name], model["active_experts"], labels
            yield "Expert weights by class", draw(internal_plots.plot_experts, *shown)
        if name := next((name for name, own in internals.items() if "stable" in own), None):
            yield "The two paths", draw(internal_plots.plot_paths, name, internals[name])


def _markdown(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", " ".join(str(text).split()))


def _latex(text: object) -> str:
    # The braces keep a leading [ or * from being read as part of the \\ before it.
    return "{" + unicode_to_latex(" ".join(str(text).split()), unknown_char_warning=False) + "}"


def _render(page: str, **context: object) -> str:
    """Every value that a template prints is escaped for that page's language."""
    escape = {".md": _markdown, ".tex": _latex}.get(Path(page).suffix)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=escape is None,
        finalize=escape,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(page).render(context)


def _plots_in(out: Path) -> list[Path]:
    return [path for path in sorted(out.glob("plots/*.png")) if _PLOT_NAME.fullmatch(path.name)]


def _claim(out: Path) -> None:
    """Refuse a folder in which the report would overwrite something that is not a report."""
    marker = out / _MARKER
    plots = _plots_in(out)
    if not marker.exists():
        taken = [*plots, *(out / name for name in (*_PAGES, *spreadsheets([])))]
    else:  # The first release left the marker empty, and did not sign its plots.
        taken = [path for path in plots if marker.stat().st_size and not drawing.is_plot(path)]
    if taken := [path for path in taken if os.path.lexists(path)]:
        raise InputError(f"The report would overwrite {taken[0]}. Use another --out.")
    (out / "plots").mkdir(parents=True, exist_ok=True)
    marker.touch()


def write_report(folder: Path, out: Path | None = None) -> tuple[Path, list[str]]:
    """Write the report, by default to `folder/report`. Returns its page, and what it marks."""
    sections, out, painter = results.collect(folder), out or folder / "report", _Painter()
    _claim(out)
    chapters, drawn = [], set()
    for i, section in enumerate(sections, start=1):
        log.info(f"[{i}/{len(sections)}] Drawing the report: {section.title}")
        parts = []
        for j, comparison in enumerate(section.comparisons, start=1):
            pictures = []
            for caption, draw in painter.plots(comparison, section.problems):
                path = out / "plots" / f"{i}-{j}-{re.sub('[^a-z]+', '-', caption.lower())}.png"
                draw(path)
                drawn.add(path)
                pictures.append(Picture(caption, path))
            parts.append((comparison, tables.tables_of(comparison), pictures))
        chapters.append((section, parts))
    for stale in set(_plots_in(out)) - drawn:
        stale.unlink()
    write_text(out / _MARKER, "psrmoe report replaces its own files in this folder.\n")
    for page in _PAGES:
        write_text(out / page, _render(page, chapters=chapters))
    for name, rows in spreadsheets(sections).items():
        write_text(out / name, csv_text(rows))
    return out / _PAGES[0], [problem for section in sections for problem in section.problems]

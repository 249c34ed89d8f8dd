"""One run of the monitor: update the history, judge every row, and write the page."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from psrmoe.base.errors import InputError
from psrmoe.data.sources import Source
from psrmoe.monitoring import history, page, points, states, updating
from psrmoe.monitoring.points import Point
from psrmoe.monitoring.rows import Row, read_rows
from psrmoe.serving import physical

_DATE_ORDER = "date order"
_ERRORS_SHOWN = 10


def _result(row: Row) -> dict[str, Any]:
    result: dict[str, Any] = {"file": str(row.source.path if row.source else row.path)}
    result |= {"machine": row.machine} if row.machine else {}
    result |= {"bearing": row.bearing, "time": row.time and row.time.text}
    if row.error:
        return result | {"error": row.error}
    result |= {"state": row.state, "score": row.score, "reason": row.reason}
    result |= {"velocity_mm_s": row.velocity_mm_s} if row.unit else {}
    if row.evidence and row.judged:
        result |= {"verdict": row.evidence["verdict"], "evidence": row.evidence}
    return result


@dataclasses.dataclass(frozen=True)
class Watched:
    rows: list[Row]  # The manifest's
    points: list[Point]
    page: Path

    @property
    def results(self) -> list[dict[str, Any]]:
        return list(map(_result, self.rows))

    @property
    def alarms(self) -> bool:
        return any(point.state == states.ALARM for point in self.points)

    def text(self) -> str:
        lines = []
        for point in self.points:
            lines.append(f"{point.name}: {point.state}, score {point.score:.1f}")
            lines += [f"    {sentence}" for sentence in point.sentences()]
        errors = [f"error: {row.path}: {row.error}" for row in self.rows if row.error]
        if (more := len(errors) - _ERRORS_SHOWN) > 0:
            errors[_ERRORS_SHOWN:] = [f"{more} more rows have errors. --csv lists them all."]
        return "\n".join([*lines, *points.culprits(self.points), *errors, f"Report: {self.page}"])


def watch(common: Source, workdir: Path, baseline: int | str | None) -> Watched:
    """`common` has the manifest's path, and what fills its empty cells."""
    start, report = points.Start.parse(baseline), workdir / page.FILE
    if not common.path.is_file():
        raise InputError(f"There is no manifest at {common.path}.")
    with history.opened(workdir) as stored:
        page.require_replaceable(report)
        rows, date_order = read_rows(common, stored.note(_DATE_ORDER)[0])
        stored.put_note(_DATE_ORDER, date_order)
        former = updating.update(stored, rows, common.path.parent)
        watched = points.judged_points([*former, *rows], start)
        page.write_page(report, stored, watched, [row for row in rows if row.error])
    return Watched(rows, watched, report)


def monitor(
    manifest: str | os.PathLike[str],
    workdir: str | os.PathLike[str],
    *,
    orders: Mapping[str, float] | None = None,
    baseline: int | str | None = None,
    rpm: float | None = None,
    rate: float | None = None,
    channel: str | None = None,
) -> list[dict[str, Any]]:
    """Judge each recording against its measuring point's healthy ones, and write `report.html`.

    Args:
        manifest: The recordings so far. Rows labelled `healthy` are the baseline.
        workdir: Where the history and the report are kept.
        orders: The bearing's fault frequencies in shaft orders, for a diagnosis of each row.
        baseline: With no labels, how much of each point's start is healthy: 50, "48h" or "14d".
        rpm: With `orders`, `rate` and `channel`, it fills the manifest's empty cells.

    Returns:
        For each row, what `psrmoe monitor --json` prints.

    Raises:
        InputError: If the manifest cannot be used, or no point has a large enough baseline.
    """
    rpm, rate = (
        x if x is None else physical.positive(n, x) for n, x in (("speed", rpm), ("rate", rate))
    )
    common = Source(
        Path(manifest), channel, rate, rpm, orders=physical.checked_orders(orders or {})
    )
    return watch(common, Path(workdir), baseline).results

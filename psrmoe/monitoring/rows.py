"""A manifest's rows, as recordings of measuring points over time."""

import dataclasses
import logging
import re
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from psrmoe.base.errors import InputError, listing
from psrmoe.data import manifest_rows, sources
from psrmoe.data.sources import Source
from psrmoe.data.spelling import plain_spelling, unify_spelling
from psrmoe.monitoring.features import Features
from psrmoe.monitoring.times import Time, parse_times
from psrmoe.monitoring.units import Unit, parse_unit
from psrmoe.physics.labels import HEALTHY, state_named

log = logging.getLogger(__name__)


@dataclasses.dataclass(eq=False)
class Row:
    """The fields up to `unit_text` are kept in the history, for when it has left the manifest."""

    path: str  # As the manifest has it
    machine: str
    bearing: str
    time: Time | None
    healthy: bool
    condition: str
    rpm: float | None  # It is 0 for a machine that stood still.
    unit_text: str
    source: Source | None = None  # None once it has left the manifest
    features: Features | None = None
    evidence: dict[str, Any] | None = None  # That of `psrmoe diagnose`
    error: str | None = None
    number: int = 0  # Its place in the history
    state: str | None = None
    score: float = 0.0
    reason: str = ""
    judged: bool = False  # Whether it shows a running machine, through a working sensor
    rise_db: float = 0.0  # The largest of any band
    over_baseline_db: np.ndarray | None = None  # For each bin of its spectrum

    @property
    def point(self) -> tuple[str, str]:
        return plain_spelling(self.machine), plain_spelling(self.bearing)

    @property
    def unit(self) -> Unit | None:
        return parse_unit(self.unit_text) if self.unit_text else None

    @property
    def velocity_mm_s(self) -> float | None:
        if self.features and (unit := self.unit):
            return 1000 * unit.factor * self.features.rms[unit.kind]
        return None

    @property
    def when(self) -> str:
        """For people"""
        return self.time.text.replace("T", " ") if self.time else self.path


def _require_one_signal_a_point(rows: dict[int, Row]) -> None:
    channels: dict[tuple[object, ...], tuple[int, str | None]] = {}
    for line, row in rows.items():
        if row.source and not row.error:
            other, channel = channels.setdefault((row.point, row.path), (line, row.source.channel))
            if channel != row.source.channel:
                raise InputError(
                    f"Rows {other} and {line} give two channels of {row.path} to one measuring "
                    "point. Name each channel's point in the column `bearing`."
                )


def read_rows(common: Source, date_order: str | None) -> tuple[list[Row], str | None]:
    """The rows of the manifest at `common.path`, and the order of day and month in them."""
    manifest: Path = common.path
    cells, notes = manifest_rows.read_rows(manifest, required=("path",))
    if not cells:
        raise InputError(f"The manifest {manifest} lists no recordings.")
    notes += unify_spelling(cells, "machine") + unify_spelling(cells, "bearing")
    if units := [u for u in {row["unit"] for row in cells.values()} if u and not parse_unit(u)]:
        notes.append(f"No velocity for the unit {listing(sorted(units))}. Use g, m/s2 or mm/s.")
    for note in notes:
        log.warning(note)
    written = {line: row["time"] for line, row in cells.items() if row["time"]}
    (times, date_order), rows = parse_times(written, date_order), {}
    for line, row in cells.items():
        stopped = bool(re.fullmatch(r"0[0.,]*\s*(rpm)?", row["rpm"], re.IGNORECASE))
        source = sources.of_row(manifest, line, row | {"rpm": ""} if stopped else row, common)
        error = source.problem
        if written and line not in times:
            error = f"Row {line} of {manifest}: the time {row['time']!r} is not a date or a number."
        rows[line] = Row(
            PureWindowsPath(row["path"]).as_posix(),
            row["machine"],
            row["bearing"],
            times.get(line),
            state_named(row["label"]) == HEALTHY,
            plain_spelling(row["condition"]),
            0.0 if stopped else source.rpm,
            row["unit"],
            source,
            error=error,
        )
    _require_one_signal_a_point(rows)
    return list(rows.values()), date_order

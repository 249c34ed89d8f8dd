"""`report.html`: one file, with the worst point first. A plot is drawn again only if it changes."""

import base64
import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import jinja2

from psrmoe.base.errors import InputError
from psrmoe.base.files import write_text
from psrmoe.monitoring import points, states
from psrmoe.monitoring.history import History
from psrmoe.monitoring.points import Point
from psrmoe.monitoring.rows import Row
from psrmoe.serving import physical

FILE = "report.html"
_MARK = b'<meta name="generator" content="psrmoe monitor">'
_ROWS_SHOWN = 20


def require_replaceable(path: Path) -> None:
    if os.path.lexists(path):
        with path.open("rb") as file:
            if _MARK not in file.read(1024):
                raise InputError(
                    f"{path} exists, and psrmoe monitor did not write it. Move it, or give "
                    "--workdir another folder."
                )


def _picture(history: History, name: object, facts: object, draw: Callable[[Path], None]) -> str:
    """As a data URL. It is empty if its recording is gone, and no earlier one was drawn."""
    key, tag = json.dumps(name), hashlib.sha256(repr(facts).encode()).hexdigest()
    stored, content = history.note(key)
    if stored != tag:
        with tempfile.TemporaryDirectory() as folder:
            draw(path := Path(folder, "plot.png"))
            if path.exists():
                history.put_note(key, tag, content := path.read_bytes())
    return f"data:image/png;base64,{base64.b64encode(content).decode()}" if content else ""


def _trend(history: History, point: Point) -> str:
    def draw(path: Path) -> None:
        from psrmoe.monitoring.plots import plot_point

        plot_point(point, path)

    facts = [(r.time, r.state, r.score, r.healthy, r.velocity_mm_s) for r in point.rows]
    return _picture(history, ["trend", *point.rows[-1].point], (point.name, facts), draw)


def _evidence(history: History, point: Point) -> str:
    if point.state == states.NORMAL or not (row := point.shown).features:
        return ""

    def draw(path: Path) -> None:
        if not (source := row.source):
            return
        try:
            recording = source.read()
            findings = physical.diagnose(
                recording.samples, recording.rate_hz, source.rpm, source.orders
            )
        except InputError:
            return
        from psrmoe.serving.evidence_plot import plot_evidence

        plot_evidence(
            f"{point.name}, {row.when}: {findings.verdict}", recording, findings, None, path
        )

    facts = point.name, row.when, row.features.digest, row.rpm, row.evidence
    return _picture(history, ["evidence", *row.point], facts, draw)


def write_page(
    path: Path, history: History, watched: Sequence[Point], failed: Sequence[Row]
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(FILE).render(
        points=[(point, _trend(history, point), _evidence(history, point)) for point in watched],
        culprits=points.culprits(watched),
        growth=states.growth,
        failed=failed,
        most=_ROWS_SHOWN,
    )
    history.commit()
    for leftover in path.parent.glob(f".{FILE}.*.partial"):  # Of a run that was killed
        leftover.unlink()
    write_text(path, page)

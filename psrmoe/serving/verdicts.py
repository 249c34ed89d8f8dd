"""Examine a user's recordings: the model's verdict, and the envelope's evidence."""

import dataclasses
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psrmoe.base.errors import InputError
from psrmoe.data.sources import Source
from psrmoe.dsp import envelope

if TYPE_CHECKING:
    from psrmoe.serving.model import Served

Result = dict[str, Any]
_SHORTEST = 64


def percent(confidence: float) -> str:
    """Rounded down, so that a near certainty does not read as 100%."""
    return f"{math.floor(1000 * confidence) / 10:.1f}%"


def _evidence(lines: Sequence[envelope.Line]) -> str:
    if not lines:
        return "The recording is too short to resolve the fault lines."
    best = lines[0]
    if not best.stands_out:
        return "No fault line stands out."
    return (
        f"{best.name} ({envelope.PARTS[best.name]}) stands out at {best.found_hz:.1f} Hz, "
        f"{best.prominence:.0f} times its surroundings."
    )


def _examine(
    source: Source,
    model: "Served | None",
    trained_on: str,
    orders: Mapping[str, float],
    plot: Path | None,
) -> Result:
    recording, diagnosis = source.read(trained_on), None
    samples, rate_hz = recording.samples, recording.rate_hz
    result: Result = {}
    if model:
        diagnosis = model.diagnose(samples, rate_hz)
        result = {
            "verdict": diagnosis.verdict,
            "confidence": diagnosis.confidence,
            "windows": len(diagnosis.by_window),
            "probabilities": diagnosis.probabilities,
        }
        result |= {"reason": diagnosis.reason} if diagnosis.reason else {}
        result |= {"dropout_seconds": silent} if (silent := diagnosis.dropout_seconds) else {}
    elif len(samples) < _SHORTEST:
        raise InputError(f"It is too short: it has {len(samples)} samples.")
    elif samples.min() == samples.max():
        raise InputError("It is constant: it holds no vibration.")
    result |= {"rate_hz": rate_hz, "seconds": len(samples) / rate_hz}
    lines: list[envelope.Line] = []
    if plot or (orders and source.rpm):
        spectrum = envelope.envelope_spectrum(samples, rate_hz)
    if orders and source.rpm:
        lines = envelope.fault_lines(*spectrum, source.rpm, orders)
        result["evidence"] = {
            "line": lines[0].name if lines and lines[0].stands_out else None,
            "text": _evidence(lines),
            "lines": list(map(dataclasses.asdict, lines)),
        }
    if plot:
        from psrmoe.serving.evidence_plot import plot_evidence

        title, text = source.path.name, result.get("evidence", {}).get("text", "")
        if diagnosis:
            why = f"as {diagnosis.reason}" if diagnosis.reason else percent(diagnosis.confidence)
            title += f": {diagnosis.verdict}, {why}"
        plot_evidence(title, recording, diagnosis, spectrum, lines, text, plot)
        result["plot"] = str(plot)
    return result


def examine(
    sources: Sequence[Source],
    model: "Served | None",
    trained_on: str,
    orders: Mapping[str, float],
    plots: Path | None,
) -> list[Result]:
    """One result a source. One that cannot be examined has an `error`, and the rest go on."""
    if plots:
        plots.mkdir(parents=True, exist_ok=True)
        from psrmoe.base.drawing import free_path
    results, names, plot = [], set[str](), None
    for source in sources:
        if plots:
            plot = free_path(plots, re.sub(r"[^\w.-]", "_", source.path.name)[:60], names)
            names.add(plot.name.casefold())
        result: Result = {"file": str(source.path)}
        result |= {"channel": source.channel} if source.channel else {}
        try:
            result |= _examine(source, model, trained_on, orders, plot)
        except (InputError, OSError) as error:
            result = {"file": str(source.path), "error": str(error)}
        results.append(result)
    return results

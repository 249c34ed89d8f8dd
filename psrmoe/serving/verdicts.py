"""Examine a user's recordings: the model's verdict, the envelope's evidence, and their output."""

import dataclasses
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psrmoe.data.sources import Source
from psrmoe.dsp import envelope
from psrmoe.errors import InputError
from psrmoe.files import csv_text

if TYPE_CHECKING:
    from psrmoe.serving.model import Model

Result = dict[str, Any]
_SHORTEST = 64
_CLASSES_IN_TABLE = 3


def fault_orders(orders: str | None, geometry: str | None) -> dict[str, float]:
    """From `--orders` or `--geometry`. Empty if neither is given."""
    try:
        if geometry:
            elements, *sizes = geometry.split(",")
            return envelope.orders_from_geometry(int(elements), *map(float, sizes))
        pairs = (item.split("=") for item in orders.split(",")) if orders else ()
        found = {name.strip().upper(): float(order) for name, order in pairs}
        if found.keys() <= envelope.PARTS.keys() and all(0 < x < math.inf for x in found.values()):
            return found
    except InputError:
        raise
    except (ValueError, TypeError):
        pass
    if geometry:
        raise InputError(
            f"--geometry is N,BALL,PITCH[,ANGLE], as in 9,7.94,39.04, not {geometry!r}."
        )
    raise InputError(
        f"--orders names any of BPFO, BPFI, BSF and FTF, as in BPFO=3.6,BPFI=5.4, not {orders!r}."
    )


def require_both(sources: Sequence[Source], orders: Mapping[str, float], rpm: float | None) -> None:
    if rpm and not orders:
        raise InputError("--rpm is for the fault lines, which also need --orders or --geometry.")
    if orders and not any(source.rpm for source in sources):
        raise InputError("The fault lines need the shaft speed: --rpm, or a manifest's `rpm`.")


def _percent(confidence: float) -> str:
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
    model: "Model | None",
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
            why = f"as {diagnosis.reason}" if diagnosis.reason else _percent(diagnosis.confidence)
            title += f": {diagnosis.verdict}, {why}"
        plot_evidence(title, recording, diagnosis, spectrum, lines, text, plot)
        result["plot"] = str(plot)
    return result


def examine(
    sources: Sequence[Source],
    model: "Model | None",
    trained_on: str,
    orders: Mapping[str, float],
    plots: Path | None,
) -> list[Result]:
    """One result a source. One that cannot be examined has an `error`, and the rest go on."""
    if plots:
        plots.mkdir(parents=True, exist_ok=True)
        from psrmoe.drawing import free_path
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


def as_csv(results: Sequence[Result], labels: Sequence[str]) -> str:
    keys = ("file", "channel", "verdict", "confidence", "windows", "rate_hz", "reason", "error")
    rows: list[list[object]] = [
        [*keys, "evidence", *(f"p({x})" for x in labels), "dropout_seconds"]
    ]
    for result in results:
        evidence, probabilities = result.get("evidence", {}), result.get("probabilities", {})
        cells = [*map(result.get, keys), evidence.get("text"), *map(probabilities.get, labels)]
        rows.append([*cells, result.get("dropout_seconds")])
    return csv_text(rows)


def _cells(result: Result) -> list[str]:
    if "verdict" not in result:
        return [f"{result['rate_hz']:g} Hz", f"{result['seconds']:.2f} s"]
    ranked = sorted(result["probabilities"].items(), key=lambda item: -item[1])[:_CLASSES_IN_TABLE]
    return [
        result["verdict"],
        "-" if "reason" in result else _percent(result["confidence"]),
        str(result["windows"]),
        ", ".join(f"{label} {probability:.3f}" for label, probability in ranked),
    ]


def as_table(results: Sequence[Result]) -> str:
    """One line a file. Its error, its reason for `unknown` and its evidence follow, indented."""
    good = [result for result in results if "error" not in result]
    judged = any("verdict" in result for result in good)
    header = [
        "file",
        *(("verdict", "confidence", "windows", "likeliest") if judged else ("rate", "length")),
    ]
    rows = [[r["file"], "error"] if "error" in r else [r["file"], *_cells(r)] for r in results]
    widths = [
        max(len(row[i]) for row in [header, *rows] if i < len(row)) for i in range(len(header))
    ]

    def line(cells: list[str]) -> str:
        return "  ".join(map(str.ljust, cells, widths)).rstrip()

    lines = [line(header)] if good else []
    for row, result in zip(rows, results, strict=True):
        reason = result.get("reason") and f"Unknown, as {result['reason']}."
        notes = (
            result.get("error"),
            reason,
            (silent := result.get("dropout_seconds")) and f"Left out {silent:.3g} s of dropouts.",
            result.get("evidence", {}).get("text"),
            result.get("plot"),
        )
        lines += [line(row), *(f"    {note}" for note in notes if note)]
    return "\n".join(lines)

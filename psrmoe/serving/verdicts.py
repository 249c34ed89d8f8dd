"""Examine a user's recordings: a model's verdict, the fault lines' verdict, or both."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from psrmoe.base.errors import InputError
from psrmoe.data.sources import Source
from psrmoe.physics.diagnosis import Findings
from psrmoe.reading import Recording
from psrmoe.reading.recording import read_beside
from psrmoe.serving import physical

if TYPE_CHECKING:
    from psrmoe.edge import Diagnosis
    from psrmoe.serving.model import Served

Result = dict[str, Any]


class SpeedChannel(NamedTuple):
    name: str
    pulses: int | None  # A tachometer's in a turn. With None, the channel holds the speed in rpm.


def percent(confidence: float) -> str:
    """Rounded down, so that a near certainty does not read as 100%."""
    return f"{math.floor(1000 * confidence) / 10:.1f}%"


def _machine(source: Source, speed: SpeedChannel | None) -> dict[str, Any]:
    """The arguments of `diagnose` that follow the samples and their rate."""
    known: dict[str, Any] = {"rpm": source.rpm, "orders": source.orders}
    if speed:
        values = read_beside(source.path, speed.name)
        known |= {"tacho": values, "pulses": speed.pulses} if speed.pulses else {"rpm": values}
    return known


def _plotted(
    path: Path | None,
    title: str,
    recording: Recording,
    findings: Findings,
    diagnosis: "Diagnosis | None" = None,
) -> Result:
    if not path:
        return {}
    from psrmoe.serving.evidence_plot import plot_evidence

    plot_evidence(title, recording, findings, diagnosis, path)
    return {"plot": str(path)}


def _diagnose(speed: SpeedChannel | None, source: Source, plot: Path | None) -> Result:
    recording = source.read()
    findings = physical.diagnose(recording.samples, recording.rate_hz, **_machine(source, speed))
    result = {"verdict": findings.verdict, "evidence": findings.evidence}
    return result | _plotted(plot, f"{source.path.name}: {findings.verdict}", recording, findings)


def _examine(
    model: "Served | None",
    trained_on: str,
    speed: SpeedChannel | None,
    source: Source,
    plot: Path | None,
) -> Result:
    recording, title = source.read(trained_on), source.path.name
    signal, machine = (recording.samples, recording.rate_hz), _machine(source, speed)
    has_lines = bool(source.orders and (source.rpm or speed))
    result: Result = {}
    diagnosis = findings = None
    if model:
        diagnosis = model.diagnose(*signal, **(machine if has_lines else {}))
        findings, result = (
            diagnosis.findings,
            {
                "verdict": diagnosis.verdict,
                "confidence": diagnosis.confidence,
                "windows": len(diagnosis.by_window),
                "probabilities": diagnosis.probabilities,
            },
        )
        result |= {"reason": diagnosis.reason} if diagnosis.reason else {}
        result |= {"dropout_seconds": silent} if (silent := diagnosis.dropout_seconds) else {}
        why = f"as {diagnosis.reason}" if diagnosis.reason else percent(diagnosis.confidence)
        title += f": {diagnosis.verdict}, {why}"
    else:
        physical.require_vibration(recording.samples)
    result |= {"rate_hz": recording.rate_hz, "seconds": len(recording.samples) / recording.rate_hz}
    if has_lines or plot:
        findings = findings or physical.diagnose(*signal, **machine)
        result |= {"evidence": findings.evidence} if has_lines else {}
        result |= _plotted(plot, title, recording, findings, diagnosis)
    return result


def _each(
    sources: Sequence[Source],
    plots: Path | None,
    result_of: Callable[[Source, Path | None], Result],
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
            result |= result_of(source, plot)
        except (InputError, OSError) as error:
            result = {"file": str(source.path), "error": str(error)}
        results.append(result)
    return results


def diagnose_all(
    sources: Sequence[Source], speed: SpeedChannel | None, plots: Path | None
) -> list[Result]:
    """What `psrmoe diagnose` prints."""
    return _each(sources, plots, functools.partial(_diagnose, speed))


def examine(
    sources: Sequence[Source],
    model: "Served | None",
    trained_on: str,
    speed: SpeedChannel | None,
    plots: Path | None,
) -> list[Result]:
    """What `psrmoe predict` prints, or with no model, `psrmoe inspect`."""
    return _each(sources, plots, functools.partial(_examine, model, trained_on, speed))

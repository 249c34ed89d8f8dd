"""A finished run's scores as a table for the terminal."""

from collections.abc import Mapping
from typing import Any

from psrmoe.models.registry import MODELS
from psrmoe.studies.published import published_accuracy


def level_name(snr_db: float | None) -> str:
    return "no noise" if snr_db is None else f"{snr_db:g} dB"


def heading(metrics: Mapping[str, Any]) -> str:
    data = {"simulated": "simulated data", "own": "own recordings"}.get(metrics["data"])
    leaky = " (LEAKY)" if metrics["leaky"] else ""
    title = MODELS[metrics["model"]].title
    return f"{title} on {data or metrics['data'].upper()}, {metrics['split']} split{leaky}"


def summarize(config: Mapping[str, Any], metrics: Mapping[str, Any]) -> str:
    rows = metrics["test"]
    paper, source = published_accuracy(config)

    def percent(key: str) -> list[str]:
        return [f"{100 * row[key]:.2f}" for row in rows]

    table = {"": [level_name(row["snr_db"]) for row in rows], "accuracy, %": percent("accuracy")}
    if compared := any(row["snr_db"] in paper for row in rows):
        table["  the paper's"] = [
            f"{paper[row['snr_db']]:.2f}" if row["snr_db"] in paper else "-" for row in rows
        ]
    table["  95% interval"] = ["-".join(f"{100 * x:.1f}" for x in row["interval"]) for row in rows]
    table["macro-F1, %"] = percent("macro_f1")
    table["macro-FPR, %"] = percent("macro_fpr")
    table["accuracy by file, %"] = percent("file_accuracy")
    lines = [
        heading(metrics),
        *(
            f"{name:<20}" + "".join(f"{cell:>12}" for cell in cells)
            for name, cells in table.items()
        ),
        f"{rows[0]['windows']:,} test windows from {len(rows[0]['files'])} files; "
        f"{metrics['parameters']:,} parameters; {metrics['seconds']:.0f} s.",
    ]
    if compared:
        lines.append(f"The paper's figures are from {source}.")
    return "\n".join([*lines, *metrics["notes"]])

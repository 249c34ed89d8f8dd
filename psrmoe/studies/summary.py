"""A run's scores as a table for the terminal."""

from collections.abc import Mapping
from typing import Any

from psrmoe.data.table import DATA_SETS
from psrmoe.studies.published import model_title, published, published_source

Rows = list[dict[str, Any]]


def level_name(snr_db: float | None, noise: str | None = "white") -> str:
    if snr_db is None:
        return "no noise"
    return f"{snr_db:g} dB" if noise == "white" else f"{snr_db:g} dB {noise}"


def task_name(metrics: Mapping[str, Any]) -> str:
    split = f"{metrics['split']} split" if metrics["split"] else "none of it trained on"
    if weaker := len(metrics["weaker"]):
        split += f", weaker for {weaker} of {len(metrics['labels'])} classes"
    return f"{DATA_SETS[metrics['data']].title}, {split}{' (LEAKY)' * metrics['leaky']}"


def heading(config: Mapping[str, Any], metrics: Mapping[str, Any]) -> str:
    return f"{model_title(config)} on {task_name(metrics)}"


def _table(rows: Rows, validated: Rows, control: Rows, paper: Mapping[float, float]) -> list[str]:
    def percent(key: str, rows: Rows = rows) -> list[str]:
        return [f"{100 * row[key]:.2f}" for row in rows]

    table = {"": [level_name(row["snr_db"], row["noise"]) for row in rows]}
    table["accuracy, %"] = percent("accuracy")
    if paper:
        table["  the paper's"] = [
            f"{paper[row['snr_db']]:.2f}" if row["snr_db"] in paper else "-" for row in rows
        ]
    table["  95% interval"] = ["-".join(f"{100 * x:.1f}" for x in row["interval"]) for row in rows]
    if control:
        table["spectrum control, %"] = percent("accuracy", control)
    table["macro-F1, %"] = percent("macro_f1")
    table["macro-FPR, %"] = percent("macro_fpr")
    table["accuracy by file, %"] = percent("file_accuracy")
    if validated:
        table["on validation, %"] = percent("accuracy", validated)
    width = max(12, 2 + max(map(len, table[""])))
    return [
        f"{name:<20}" + "".join(f"{cell:>{width}}" for cell in cells)
        for name, cells in table.items()
    ]


def summarize(config: Mapping[str, Any], metrics: Mapping[str, Any]) -> str:
    """One table for each kind of noise. The first also has the scores with none."""
    rows, lines = metrics["test"], [heading(config, metrics)]
    white = {row["snr_db"] for row in rows if row["noise"] == "white"}
    paper = {snr_db: x for snr_db, x in published(config).items() if snr_db in white}
    paper = paper if metrics["split"] else {}
    kinds = list(dict.fromkeys(row["noise"] for row in rows))
    for kind in kinds[:-1] or kinds:
        own, validated, control = (
            [row for row in part if (row["noise"] or kinds[0]) == kind]
            for part in (rows, metrics["validation"], metrics["control"])
        )
        lines += _table(own, validated, control, paper if kind == "white" else {})
    lines.append(
        f"{rows[0]['windows']:,} test windows from {len(rows[0]['files'])} files; "
        f"{metrics['parameters']:,} parameters; {metrics['seconds']:.0f} s."
    )
    if paper:
        lines.append(f"The paper's figures are from {published_source(config)}.")
    return "\n".join([*lines, *metrics["notes"]])

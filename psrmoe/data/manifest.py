"""A user's own recordings, listed in a CSV manifest."""

import dataclasses
import os
from pathlib import Path

from psrmoe.base.errors import InputError
from psrmoe.data import own
from psrmoe.data.dataset import Dataset, file_hash
from psrmoe.data.entry import PRACTICAL, Entry
from psrmoe.data.manifest_rows import parse_row, read_rows
from psrmoe.reading import read_recording


def load(
    path: str | os.PathLike[str] | None, rate_hz: float | None = None, fewest_classes: int = 2
) -> Dataset:
    """Read every labelled row, by default at their lowest rate. One error names all bad rows."""
    if path is None:
        raise InputError("The recordings were given as arrays, so there is no manifest to read.")
    manifest = Path(path).expanduser()
    rows, notes = read_rows(manifest)

    def read(line: int, row: dict[str, str]) -> own.Item:
        file, channel, rate, rpm = parse_row(manifest.parent, row)
        recording = dataclasses.replace(read_recording(file, channel, rate), rpm=rpm)
        name = f"{row['path']} (row {line}{f', channel {channel}' * bool(channel)})"
        return own.item(name, row["path"], recording, row, file_hash(file))

    data = own.assemble(rows, read, "row", f"The manifest {manifest}", rate_hz, fewest_classes)
    return dataclasses.replace(data, notes=(*notes, *data.notes))


_ANY_MACHINE = {"data.window": None, "noise.train_snr_db": (12.0, 6.0, 0.0, -2.0, -4.0, -6.0)}
# What PaEDNet needs under noise that is not white. docs/paednet.md gives the reasons.
PAEDNET_ADDITIONS = {"psr.line_limit": 5.0, "model.noisy_map": True}
_PAEDNET_RECIPE = {
    "psr.rows": 4,
    "train.steps": 3000,
    "noise.train_snr_db": (6.0, 0.0, -4.0, -6.0, -8.0),
}
ENTRY = Entry(
    "own recordings",
    load,
    ("manifest",),
    settings={
        "": {**PRACTICAL, **_ANY_MACHINE, "train.control": True},
        "paednet,tuned": PAEDNET_ADDITIONS | _PAEDNET_RECIPE,
    },
)

"""The public recordings on which verdicts are measured, and the ways of holding some out."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from psrmoe import Recording, edge, read_recording
from psrmoe.data import cwru, manifest_rows, pu
from psrmoe.physics.samples import narrow
from psrmoe.reading import mat

HEALTHY, INNER, OUTER, BALL = "healthy", "inner race", "outer race", "rolling element"
_PARTS = {"normal": HEALTHY, "inner": INNER, "outer": OUTER, "ball": BALL}


def cwru_recordings(data: Path, sensor: str = "DE") -> Iterator[Recording]:
    """Ten bearings under four loads. An excerpt stands in for a normal file that is missing."""
    for bearing, first in cwru.FIRST_FILE.items():
        for load, rpm in enumerate(cwru.RPM):
            number, found = first + load, None
            if (path := data / "cwru" / f"{number}.mat").exists():
                found = mat.read_variables(path).get(f"X{number:03d}_{sensor}_time")
            elif excerpt := next(data.glob(f"cwru-normal-excerpts/{number}_{sensor}_*.mat"), None):
                (found,) = mat.read_variables(excerpt).values()
            if found is not None:
                rate_hz = cwru.NORMAL_RATE_HZ if bearing == "normal" else cwru.RATE_HZ
                samples = edge.resample(narrow(found.ravel()), rate_hz, cwru.RATE_HZ)
                part = _PARTS[bearing.split()[0]]
                yield Recording(samples, cwru.RATE_HZ, part, bearing, f"load {load}", rpm)


def _listed(manifest: Path, folder: str = "") -> Iterator[Recording]:
    for row in manifest_rows.read_rows(manifest)[0].values():
        if row["path"].startswith(folder):
            file, channel, rate_hz, rpm = manifest_rows.parse_row(manifest.parent, row)
            facts: dict[str, Any] = {"label": row["label"], "bearing": row["bearing"], "rpm": rpm}
            recording = read_recording(file, channel, rate_hz)
            yield dataclasses.replace(recording, condition=f"{rpm:g} rpm", **facts)


def hit_recordings(data: Path) -> Iterator[Recording]:
    """Seven bearings at three speeds."""
    return _listed(data / "hit" / "manifest.csv")


def other_rigs(data: Path) -> Iterator[Recording]:
    """UESTC, MFPT, every sixth of the IMS snapshots, and the Paderborn excerpt."""
    listed = data / "five_rigs.csv"
    yield from _listed(listed, "uestc/")
    yield from _listed(listed, "formats/")
    yield from list(_listed(listed, "ims/"))[::6]
    for path in data.glob("pu-excerpt/*.mat"):
        rows = mat.read_variables(path)[path.stem]
        for label in np.unique(rows[:, -1]):  # Their faults are not known, so any class is wrong.
            yield Recording(rows[rows[:, -1] == label, :-1].ravel(), pu.RATE_HZ)


@dataclasses.dataclass(frozen=True)
class Fold:
    name: str
    training: list[Recording]
    asked: dict[str, list[Recording]]  # By the row of the table


def folds(data: Path) -> Iterator[Fold]:
    """Each speed and load in turn, and then the largest faults, other sensors and other rigs."""
    drive_end, hit = list(cwru_recordings(data)), list(hit_recordings(data))
    by_bearing = [dataclasses.replace(r, label=r.bearing) for r in drive_end]
    for rig, kind, recordings in ("CWRU", "load", by_bearing), ("HIT", "speed", hit):
        for condition in dict.fromkeys(r.condition for r in recordings):
            held = [r for r in recordings if r.condition == condition]
            rest = [r for r in recordings if r.condition != condition]
            yield Fold(f"{rig} {condition}", rest, {f"{rig}, a new {kind}": held})
    sensors = [*cwru_recordings(data, "FE"), *cwru_recordings(data, "BA")]
    others = list(other_rigs(data))
    for rig, recordings, largest, asked in (
        ("CWRU", drive_end, "021", {"Other sensors": sensors, "Other rigs": others + hit}),
        ("HIT", hit, "8", {"Other rigs": others + drive_end}),
    ):
        held = [r for r in recordings if r.bearing.endswith(largest)]
        rest = [r for r in recordings if not r.bearing.endswith(largest)]
        yield Fold(f"{rig} smaller faults", rest, {"New bearings": held} | asked)

"""Write manifests for a folder of public recordings.

    python tools/write_manifests.py DATA_FOLDER [OUT_FOLDER]

It writes those of uestc.csv, pu-excerpt.csv, background.csv and cwru.csv whose files are in
DATA_FOLDER. The two excerpts are stored as matrices of windows, so their signals are saved as NPY
beside the manifests.
"""

import argparse
import csv
import itertools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.data import cwru, pu
from psrmoe.data.manifest_rows import COLUMNS
from psrmoe.reading import mat

Rows = Iterator[dict[str, Any]]
_UESTC = {"N": "normal", "B": "ball", "I": "inner", "O": "outer"}


def _saved(out: Path, name: str, windows: np.ndarray) -> Path:
    path = out / "signals" / f"{name}.npy"
    path.parent.mkdir(exist_ok=True)
    np.save(path, windows.ravel().astype(np.float32))
    return path


def uestc_rows(data: Path, out: Path) -> Rows:
    """Eight classes: four states at two speeds. The files state their own rate."""
    for path in sorted(data.glob("uestc/[NBIO]_*_*.mat")):
        state, rpm, _ = path.stem.split("_", 2)
        label = f"{_UESTC[state]} {rpm}"
        yield dict(path=path, label=label, channel="Data", condition=rpm, rpm=rpm)


def pu_excerpt_rows(data: Path, out: Path) -> Rows:
    """A row of the excerpt is a window and then its class. A class's rows follow in time.

    The speed is left out. Two turns at 900 rpm would make a window of 16,384 samples, and leave
    five test windows a class.
    """
    if (path := data / "pu-excerpt" / "PU_0900_1000_07.mat").exists():
        rows = mat.read_variables(path)[path.stem]
        for label in np.unique(rows[:, -1]):
            signal = _saved(out, f"pu-{label:g}", rows[rows[:, -1] == label, :-1])
            yield dict(path=signal, label=f"class {label:g}", rate=pu.RATE_HZ)


def background_rows(data: Path, out: Path) -> Rows:
    """The excerpt's first class, whose envelope shows no fault: another machine's noise."""
    return itertools.islice(pu_excerpt_rows(data, out), 1)


def cwru_rows(data: Path, out: Path) -> Rows:
    """Ten classes under four loads. An excerpt stands in for a normal file that is missing."""
    for label, first in cwru.FIRST_FILE.items():
        for load, rpm in enumerate(cwru.RPM):
            number = first + load
            rate = cwru.NORMAL_RATE_HZ if label == "normal" else cwru.RATE_HZ
            row = dict(label=label, rate=rate, bearing=label, condition=load, rpm=rpm)
            if (path := data / "cwru" / f"{number}.mat").exists():
                yield dict(row, path=path, channel=f"X{number:03d}_DE_time")
            elif excerpt := next(data.glob(f"cwru-normal-excerpts/{number}_DE_*.mat"), None):
                (windows,) = mat.read_variables(excerpt).values()
                yield dict(row, path=_saved(out, f"cwru-{number}", windows))


def write_manifests(data: Path, out: Path) -> list[Path]:
    out.mkdir(parents=True, exist_ok=True)
    written = []
    sources = {"uestc": uestc_rows, "pu-excerpt": pu_excerpt_rows, "background": background_rows}
    for name, source in (sources | {"cwru": cwru_rows}).items():
        if rows := list(source(data, out)):
            written.append(out / f"{name}.csv")
            with written[-1].open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, COLUMNS)
                writer.writeheader()
                for row in rows:
                    path = os.path.relpath(row["path"].resolve(), out.resolve())
                    rate = f"{row['rate']:g}" if "rate" in row else ""
                    writer.writerow(row | {"path": path, "rate": rate})
    return written


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path, help="holds uestc/, pu-excerpt/ or cwru/")
    parser.add_argument(
        "out", type=Path, nargs="?", default=Path("manifests"), help="default: manifests"
    )
    arguments = parser.parse_args()
    try:
        written = write_manifests(arguments.data, arguments.out) if arguments.data.is_dir() else []
    except (InputError, OSError) as error:
        sys.exit(f"error: a file in {arguments.data} cannot be converted: {error}")
    if not written:
        sys.exit(f"error: {arguments.data} holds no uestc/, pu-excerpt/ or cwru/ recordings.")
    print(*written, sep="\n")


if __name__ == "__main__":
    main()

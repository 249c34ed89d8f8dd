"""Time `psrmoe diagnose` and `psrmoe monitor`, each in a new process, with its peak memory.

    python -m benchmarks.no_training DATA_FOLDER

DATA_FOLDER has five_rigs.csv and ims/manifest.csv, with the recordings that they list.
"""

import argparse
import csv
import datetime
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from psrmoe import edge
from psrmoe.data import simulated

_IMS_ORDERS = "--orders=BPFO=7.0921,BPFI=8.9079,BSF=4.1975,FTF=0.4433"
# The peak that the kernel reports for a process starts at its parent's, so a small one starts it.
_LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=-3, check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def timed(case: str, *arguments: object) -> None:
    command = [sys.executable, "-m", "psrmoe.main", *map(str, arguments)]
    started = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-S", "-c", _LAUNCHER, *command]))
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"| {case} | {time.perf_counter() - started:.1f} s | {megabytes:.0f} MB |", flush=True)


def diagnose(data: Path, folder: Path) -> None:
    fault, rng = simulated.FAULTS["inner race"], np.random.default_rng(0)
    for seconds, rate_hz in (10, 12_000), (10, 64_000), (600, 64_000):
        x = simulated.simulate(fault, 1750, seconds * 12_000, rng)
        soundfile.write(path := folder / "a.wav", edge.resample(x, 12_000, rate_hz), rate_hz)
        flags = "--rpm=1780", "--geometry=9,7.94,39.04"
        timed(f"`diagnose`: {seconds} s at {rate_hz // 1000} kHz", "diagnose", path, *flags)
    timed("`diagnose`: all of `five_rigs.csv`", "diagnose", data / "five_rigs.csv")


def monitor(data: Path, folder: Path, copies: int) -> None:
    with (data / "ims/manifest.csv").open() as file:
        listed = list(csv.DictReader(file))
    rows = []
    for row in listed:
        for copy in range(copies):
            name = f"{copies}-{copy}-{row['path']}"
            os.symlink((data / "ims" / row["path"]).absolute(), folder / name)
            when = datetime.datetime.fromisoformat(row["time"]) + datetime.timedelta(minutes=copy)
            rows.append(row | {"path": name, "time": when.isoformat()})
    for case, count in (f"{len(rows) - 1:,} files", -1), ("and then one more", None):
        with (manifest := folder / "m.csv").open("w", newline="") as file:
            csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows[:count])])
        workdir = f"--workdir={folder / str(copies)}"
        timed(f"`monitor`: {case}", "monitor", manifest, workdir, _IMS_ORDERS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as name:
        diagnose(data, Path(name))
        for copies in 1, 10:
            monitor(data, Path(name), copies)

"""Read one channel of a recording, with its sample rate."""

import dataclasses
import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from psrmoe.data import formats
from psrmoe.data.columns import Column, choose_signal, clock_rate, is_rate_name
from psrmoe.data.tables import read_table
from psrmoe.errors import InputError

# By extension. Any other means a text table.
FORMATS = {
    ".npy": formats.npy,
    ".npz": formats.npz,
    ".mat": formats.mat,
    **dict.fromkeys((".wav", ".flac"), formats.sound),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), formats.hdf5),
    **dict.fromkeys((".parquet", ".pq"), formats.parquet),
    ".tdms": formats.tdms,
    **dict.fromkeys((".uff", ".unv", ".uff58"), formats.uff),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Recording:
    samples: np.ndarray  # 1-D float32
    rate_hz: float


def _columns(path: Path) -> list[Column]:
    if not path.is_file():
        raise InputError("it is a folder" if path.is_dir() else "there is no such file")
    if (size := path.stat().st_size) == 0:
        raise InputError("it is empty")
    if reader := FORMATS.get(path.suffix.lower()):
        return reader(path)
    if size > 2 * formats.MOST_SAMPLES:  # A sample takes at least two bytes.
        raise InputError("as text it may hold over 2**30 samples, the limit. Save it as WAV or NPY")
    return read_table(path)


def _read(
    path: Path, channel: str | int | None, rate: float | None, usual: Sequence[str]
) -> Recording:
    columns = _columns(path)
    signal = choose_signal(columns, channel, usual)
    with np.errstate(over="ignore"):
        samples = np.require(signal.values, np.float32, ["C", "W", "E"])
    if not np.isfinite([samples.min(), samples.max()]).all():
        gap = int(np.argmin(np.isfinite(samples)))
        raise InputError(f"{signal.locate(gap)} is empty or not a finite number")
    beside = [c for c in columns if c is not signal and len(c.values) == len(samples)]
    stated = (float(c.values[0]) for c in beside if is_rate_name(c.name) and c.is_constant())
    rates = [rate, signal.rate_hz, *stated, *(clock_rate(c) for c in beside if c.is_clock())]
    rate = next((r for r in rates if r is not None), None)
    if rate is None:
        raise InputError(
            "it does not state its sample rate. Give the rate in Hz, by --rate or in the manifest"
        )
    if not (math.isfinite(rate) and rate > 0):
        raise InputError(f"the sample rate must be a positive number of Hz, not {rate}")
    return Recording(samples, float(rate))


def read(
    path: Path, channel: str | int | None, rate: float | None, usual: Sequence[str]
) -> Recording:
    """`read_recording`, which takes the first of the `usual` channels if none is chosen."""
    try:
        return _read(path, channel, rate, usual)
    except (InputError, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None


def read_recording(
    path: str | os.PathLike[str], channel: str | int | None = None, rate: float | None = None
) -> Recording:
    """Read one signal from a text table, or a MAT, WAV, NPY, NPZ, HDF5, Parquet, TDMS or UFF file.

    Args:
        path: The file. An extension that is none of those formats' means text.
        channel: Needed when the file holds several signals. A column or variable name, a whole
            word of one (`DE` for `X105_DE_time`), or a position counted from 0.
        rate: The sample rate in Hz. It overrides what the file states or its time column shows.

    Raises:
        InputError: With the file's name and the cause.
    """
    return read(Path(path), channel, rate, ())

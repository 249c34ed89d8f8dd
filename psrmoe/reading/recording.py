"""Read one channel of a recording, with its sample rate."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.physics.samples import narrow
from psrmoe.reading import formats, rates
from psrmoe.reading.columns import choose_signal


@dataclasses.dataclass(frozen=True, eq=False)
class Recording:
    """One channel of vibration. `psrmoe.train` also needs its label, and can use the rest."""

    samples: np.ndarray  # With one axis. From a file, it is float32.
    rate_hz: float
    label: Any = None  # Its class
    bearing: Any = None  # Which physical bearing it is, which allows the strongest split
    condition: Any = None  # A load or a speed, for the `condition` split
    rpm: float | None = None  # The shaft speed, which sets the window


def _read(
    path: Path, channel: str | int | None, rate: float | None, usual: Sequence[str]
) -> Recording:
    columns = formats.columns_of(path)
    signal = choose_signal(columns, channel, usual)
    try:
        samples = narrow(signal.values, signal.locate)
    except ValueError as error:
        raise InputError(str(error)) from None
    return Recording(samples, rates.rate_of(signal, columns, rate))


def read(
    path: Path, channel: str | int | None, rate: float | None, usual: Sequence[str]
) -> Recording:
    """`read_recording`, which takes the first of the `usual` channels if none is chosen."""
    try:
        return _read(path, channel, rate, usual)
    except (InputError, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None


def read_beside(path: Path, channel: str) -> np.ndarray:
    """Another of a file's channels, such as its tachometer, with its level as it is."""
    try:
        return choose_signal(formats.columns_of(path), channel).values
    except (InputError, OSError) as error:
        raise InputError(f"Cannot read the speed in {path}: {error}.") from None


def read_recording(
    path: str | os.PathLike[str], channel: str | int | None = None, rate: float | None = None
) -> Recording:
    """Read one signal from a table, or a MAT, WAV, NumPy, HDF5, Parquet, TDMS, LVM or UFF file.

    Args:
        path: The file, which may be compressed. An extension that is not known means text.
        channel: Needed when the file holds several signals. A column or variable name, a whole
            word of one (`DE` for `X105_DE_time`), or a position counted from 0.
        rate: The sample rate in Hz. It overrides what the file states or its time column shows.

    Raises:
        InputError: With the file's name and the cause.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must name a file, but is a {type(path).__name__}.")
    return read(Path(path), channel, rate, ())

"""Read one channel of a recording from an NPY, MAT or text file."""

import dataclasses
import math
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from psrmoe.data.columns import Column, choose_signal, clock_rate
from psrmoe.data.tables import read_table
from psrmoe.errors import InputError

# Plain "rate" is not among them: in the MFPT files it is the shaft speed.
_RATE_NAME = re.compile(r"fs|sr|ratehz|sampl(e|ing)(rate|freq|frequency)(hz)?")
# Shorter arrays in a MAT file are settings, not signals.
_SHORTEST_VARIABLE = 16


@dataclasses.dataclass(frozen=True, eq=False)
class Recording:
    samples: np.ndarray  # 1-D float32
    rate_hz: float


def _array_columns(name: str, array: np.ndarray) -> list[Column]:
    """A vector, or a matrix whose longer axis is time."""
    array = np.atleast_1d(array.squeeze())
    if array.ndim == 1:
        return [Column((name,) if name else (), array)]
    if array.ndim > 2:
        raise InputError(f"{name or 'its array'} has shape {array.shape}: more than two axes")
    channels = array.T if array.shape[0] >= array.shape[1] else array
    return [Column((f"{name}[{i}]",) if name else (), c) for i, c in enumerate(channels)]


def _read_npy(path: Path) -> tuple[list[Column], float | None]:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"it is truncated, or not an NPY file of numbers ({error})") from None
    if array.dtype.kind not in "fiu":
        raise InputError(f"it holds {array.dtype} values, not real numbers")
    return _array_columns("", array), None


def _variables(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The numeric arrays in nested structs and cells, under dotted names."""
    if isinstance(value, dict):
        names, data = value.get("Name"), value.get("Data")
        if isinstance(names, list) and isinstance(data, list):  # A struct array of named channels
            value = dict(zip(map(str, names), data, strict=True))
        for key, item in value.items():
            if not key.startswith("__"):
                yield from _variables(f"{name}.{key}" if name else key, item)
    elif isinstance(value, list):
        for i, item in enumerate(value):
            yield from _variables(f"{name}[{i}]", item)
    elif (array := np.asarray(value)).dtype.kind in "fiu":
        yield name, array


def read_mat(path: Path, names: list[str] | None = None) -> dict[str, np.ndarray]:
    """The numeric variables of a MAT file, up to v7.3: all, or those in `names`."""
    import pymatreader

    try:
        with warnings.catch_warnings(action="ignore"):
            return dict(_variables("", pymatreader.read_mat(path, variable_names=names)))
    except Exception as error:  # A damaged file can raise nearly anything in SciPy's parser.
        raise InputError(f"it is truncated, or not a MAT file ({error})") from None


def _read_mat(path: Path) -> tuple[list[Column], float | None]:
    columns, rates = [], set()
    for name, array in read_mat(path).items():
        if array.size >= _SHORTEST_VARIABLE:
            columns += _array_columns(name, array)
        elif array.size == 1 and _RATE_NAME.fullmatch(name.split(".")[-1].lower().replace("_", "")):
            rates.add(float(array.item()))
    return columns, rates.pop() if len(rates) == 1 else None


def _read_text(path: Path) -> tuple[list[Column], float | None]:
    return read_table(path), None


_READERS = {".npy": _read_npy, ".mat": _read_mat}


def _read(path: Path, channel: str | int | None, rate: float | None) -> Recording:
    if not path.is_file():
        raise InputError("it is a folder" if path.is_dir() else "there is no such file")
    if path.stat().st_size == 0:
        raise InputError("it is empty")
    columns, stated_rate = _READERS.get(path.suffix.lower(), _read_text)(path)
    signal = choose_signal(columns, channel)
    with np.errstate(over="ignore"):
        samples = np.array(signal.values, dtype=np.float32)
    if len(gaps := np.flatnonzero(~np.isfinite(samples))):
        raise InputError(f"{signal.locate(int(gaps[0]))} is empty or not a finite number")
    clocks = [c for c in columns if c is not signal and len(c.values) == len(samples)]
    rates = [rate, stated_rate, *(clock_rate(c) for c in clocks if c.is_clock())]
    rate = next((r for r in rates if r is not None), None)
    if rate is None:
        raise InputError("it does not state its sample rate. Give the rate in Hz")
    if not (math.isfinite(rate) and rate > 0):
        raise InputError(f"the sample rate must be a positive number of Hz, not {rate}")
    return Recording(samples, float(rate))


def read_recording(
    path: str | os.PathLike[str], channel: str | int | None = None, rate: float | None = None
) -> Recording:
    """Read one signal from an NPY file, a MAT file or a text table.

    Args:
        path: The file. Any extension other than `.npy` and `.mat` means text.
        channel: Needed when the file holds several signals. A column or variable name, a whole
            word of one (`DE` for `X105_DE_time`), or a position counted from 0.
        rate: The sample rate in Hz. It overrides what the file states or its time column shows.

    Raises:
        InputError: With the file's name and the cause.
    """
    try:
        return _read(Path(path), channel, rate)
    except (InputError, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None

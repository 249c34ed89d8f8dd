"""The candidate signals in each binary format, each read through its usual library.

Sizes are checked from the headers, before any samples are read or unpacked.
"""

import contextlib
import importlib
import math
import re
import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from psrmoe.data.columns import Column, is_rate_name
from psrmoe.errors import InputError

MOST_SAMPLES = 2**30
# Shorter arrays in a file of variables are settings, not signals.
_SHORTEST_VARIABLE = 16
_PICKLED = "it holds pickled objects, which are never loaded. Save plain arrays"
_MAT_COMPRESSED = 15
# A recorder that streams leaves one of these in a WAV file's header, for a length it cannot know.
_UNKNOWN_WAV_LENGTH = 0x7FFF_F000


def _require_size(shapes: Iterable[tuple[int, ...]], itemsize: int = 8) -> None:
    import psutil

    shapes = list(shapes)
    if (longest := max((n for shape in shapes for n in shape), default=0)) > MOST_SAMPLES:
        raise InputError(f"it claims {longest:,} samples a channel, and the limit is 2**30")
    size = itemsize * sum(map(math.prod, shapes))
    if 2 * size > psutil.virtual_memory().available:
        raise InputError(f"it claims {size / 1e9:,.1f} GB of samples, too much for the free memory")


@contextlib.contextmanager
def _parsing(kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:  # A damaged file can raise nearly anything in a parser.
        raise InputError(f"it is truncated, or not {kind} ({error})") from None


def _extra(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(f'its format needs {name}: pip install "psrmoe[formats]"') from None


def _array_columns(name: str, array: np.ndarray, rate_hz: float | None = None) -> list[Column]:
    """A vector, or a matrix whose longer axis is time."""
    array = np.atleast_1d(array.squeeze())
    if array.ndim == 1:
        return [Column((name,) if name else (), array, rate_hz=rate_hz)]
    if array.ndim > 2:
        raise InputError(f"{name or 'its array'} has shape {array.shape}: more than two axes")
    channels = array.T if array.shape[0] >= array.shape[1] else array
    names = (lambda i: (f"{name}[{i}]",)) if name else (lambda i: ())
    return [Column(names(i), channel, rate_hz=rate_hz) for i, channel in enumerate(channels)]


def _variable_columns(variables: Mapping[str, np.ndarray]) -> list[Column]:
    """Named arrays. Each takes the rate that is named nearest to it, if only one is."""
    rates = {
        name: float(array.item())
        for name, array in variables.items()
        if array.size == 1 and is_rate_name(name.rpartition(".")[2])
    }

    def rate_of(name: str) -> float | None:
        parts = name.split(".")
        scopes = (".".join(parts[:depth]) for depth in range(len(parts), -1, -1))
        beside = ({rates[key] for key in rates if key.rpartition(".")[0] == s} for s in scopes)
        nearest = next(filter(None, beside), set(rates.values()))
        return nearest.pop() if len(nearest) == 1 else None

    signals = {name: a for name, a in variables.items() if a.size >= _SHORTEST_VARIABLE}
    return [c for name, a in signals.items() for c in _array_columns(name, a, rate_of(name))]


def _variables(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The numeric arrays in nested structs, cells and records, under dotted names."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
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


def npy(path: Path) -> list[Column]:
    with _parsing("an NPY file of numbers"), path.open("rb") as file:
        shape, dtype = _npy_header(file)
        if dtype.hasobject:
            raise InputError(_PICKLED)
        _require_size([shape])
        array = np.lib.format.open_memmap(path, mode="r")
    if array.dtype.names:
        return _variable_columns(dict(_variables("", array)))
    if array.dtype.kind not in "fiu":
        raise InputError(f"it holds {array.dtype} values, not real numbers")
    return _array_columns("", array)


def _npy_header(file: Any) -> tuple[tuple[int, ...], np.dtype]:
    npy_format = np.lib.format
    old = npy_format.read_magic(file) == (1, 0)
    read = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def npz(path: Path) -> list[Column]:
    with _parsing("an NPZ file"), zipfile.ZipFile(path) as archive:
        headers = {
            n: _npy_header(archive.open(n)) for n in archive.namelist() if n.endswith(".npy")
        }
        numeric = {n: shape for n, (shape, dtype) in headers.items() if dtype.kind in "fiu"}
        _require_size(numeric.values())
        arrays = {
            n[:-4]: np.lib.format.read_array(archive.open(n), allow_pickle=False) for n in numeric
        }
    if not (columns := _variable_columns(arrays)) and any(d.hasobject for _, d in headers.values()):
        raise InputError(_PICKLED)
    return columns


def _hdf5_datasets(file: Any) -> dict[str, Any]:
    import h5py

    found: dict[str, Any] = {}
    # `visititems` follows no link to another file.
    file.visititems(lambda name, item: found.update({name: item}))
    datasets = [d for d in found.values() if isinstance(d, h5py.Dataset) and d.shape is not None]
    if any(d.external or d.is_virtual for d in datasets):
        raise InputError("its samples lie in other files. Save them in one")
    _require_size(d.shape for d in datasets)
    return found


def hdf5(path: Path) -> list[Column]:
    import h5py

    variables: dict[str, np.ndarray] = {}
    with _parsing("an HDF5 file"), h5py.File(path) as file:
        for name, item in {"": file, **_hdf5_datasets(file)}.items():
            name = name.replace("/", ".")
            variables |= _variables(name, {k: item.attrs[k] for k in item.attrs if is_rate_name(k)})
            if (
                isinstance(item, h5py.Dataset)
                and item.shape is not None
                and not item.dtype.hasobject
            ):
                variables |= _variables(name, item[()])
    return _variable_columns(variables)


def _check_mat_v5(path: Path) -> None:
    from scipy.io import whosmat

    with path.open("rb") as file:
        order = "<" if file.read(128)[-2:] == b"IM" else ">"
        unpacked = []
        while len(tag := file.read(8)) == 8:
            kind, size = struct.unpack(f"{order}II", tag)
            end = file.tell() + size
            if kind == _MAT_COMPRESSED:  # It opens with the tag of what it holds.
                size = struct.unpack(
                    f"{order}II", zlib.decompressobj().decompress(file.read(1024), 8)
                )[1]
            unpacked.append(size)
            file.seek(end)
    # What a struct holds is not listed, but each sample in it takes at least a byte.
    if max(unpacked, default=0) > MOST_SAMPLES:
        raise InputError(f"a variable claims {max(unpacked):,} bytes, and the limit is 2**30")
    _require_size(shape for _, shape, _ in whosmat(path))


def read_mat(path: Path) -> dict[str, np.ndarray]:
    """The numeric variables of a MAT file, up to v7.3."""
    import h5py
    import pymatreader
    from scipy.io.matlab import matfile_version

    with _parsing("a MAT file"):
        version = matfile_version(path)[0]
        if version == 2:
            with h5py.File(path) as file:
                _hdf5_datasets(file)
        elif version == 1:
            _check_mat_v5(path)
        return dict(_variables("", pymatreader.read_mat(path)))


def mat(path: Path) -> list[Column]:
    return _variable_columns(read_mat(path))


def sound(path: Path) -> list[Column]:
    import soundfile

    with _parsing("a sound file"), soundfile.SoundFile(path) as file:
        # libsndfile reads what there is of a truncated file, and says so only in its log.
        if short := re.search(r"data *: (\d+) \(should be (\d+)\)", file.extra_info):
            stated, present = map(int, short.groups())
            if present < stated < _UNKNOWN_WAV_LENGTH:
                raise InputError(f"it is truncated: it has {present:,} of {stated:,} bytes")
        _require_size([(file.frames, file.channels)], itemsize=4)
        samples = file.read(dtype="float32", always_2d=True)
        return [Column((), channel, rate_hz=file.samplerate) for channel in samples.T]


def parquet(path: Path) -> list[Column]:
    _extra("pyarrow")
    import pyarrow.parquet
    from pyarrow import types

    with _parsing("a Parquet file"), pyarrow.parquet.ParquetFile(path) as file:
        _require_size([(file.metadata.num_rows, file.metadata.num_columns)])
        stated = (file.schema_arrow.metadata or {}).items()
        rate_hz = next((float(v) for k, v in stated if is_rate_name(k.decode())), None)
        columns = []
        for field in file.schema_arrow:
            if types.is_timestamp(field.type) or types.is_duration(field.type):
                times = file.read([field.name])[0].to_numpy()
                columns.append(Column(("time",), (times - times[0]) / np.timedelta64(1, "s")))
            elif types.is_integer(field.type) or types.is_floating(field.type):
                columns.append(
                    Column((field.name,), file.read([field.name])[0].to_numpy(), rate_hz=rate_hz)
                )
            else:  # It keeps its number.
                columns.append(Column((field.name,), np.array([np.nan])))
    return columns


def tdms(path: Path) -> list[Column]:
    nptdms = _extra("nptdms")
    nptdms.log.log_manager.set_level("ERROR")
    columns = []
    with _parsing("a TDMS file"), path.open("rb") as handle, nptdms.TdmsFile.open(handle) as file:
        if file.file_status.incomplete_final_segment:
            raise InputError("it is truncated: its last segment is incomplete")
        channels = [c for group in file.groups() for c in group.channels() if c.dtype.kind in "fiu"]
        _require_size((len(channel),) for channel in channels)
        for channel in channels:
            # LabVIEW writes an increment of 1 for data that has no timing.
            step = channel.properties.get("wf_increment", 1)
            rate_hz = _rate_from(step) if 0 < step < 1 else None
            columns.append(Column((channel.group_name, channel.name), channel[:], rate_hz=rate_hz))
    return columns


def _rate_from(step_s: float) -> float:
    """A header gives the step to six digits, so 1 / step is that near a round rate."""
    rate_hz = 1 / step_s
    return float(round(rate_hz)) if abs(round(rate_hz) - rate_hz) < 5e-6 * rate_hz else rate_hz


def uff(path: Path) -> list[Column]:
    """The time responses among the file's data sets of type 58."""
    pyuff, columns = _extra("pyuff"), []
    with _parsing("a UFF file"), path.open("rb") as handle:
        handle.seek(max(0, path.stat().st_size - 512))
        # pyuff leaves out a data set that is cut short, and says nothing.
        if not handle.read().rstrip(b" \r\n\0\x1a").endswith(b"    -1"):
            raise ValueError("its last data set has no end")
        file = pyuff.UFF(str(path))
        for number in np.flatnonzero(file.get_set_types() == 58):
            header = file.read_sets(int(number), header_only=True)
            if header["func_type"] not in (0, 1) or header["abscissa_spec_data_type"] not in (
                0,
                17,
            ):
                continue  # A spectrum, or another function that is not of time
            _require_size([(header["num_pts"],)])
            whole = file.read_sets(int(number))
            times, values = whole["x"], whole["data"]
            if len(values) < max(2, header["num_pts"]):
                raise ValueError(f"a data set has {len(values)} of its {header['num_pts']} samples")
            # Some writers list every time, though the steps are even.
            even, step = np.linspace(times[0], times[-1], len(times), retstep=True)
            if step > 0 and np.allclose(times, even, 1e-5, step / 10) and np.isrealobj(values):
                names = tuple(filter(None, [header["id1"].strip()]))
                columns.append(Column(names, values, rate_hz=_rate_from(float(step))))
    if not columns:
        raise InputError("it holds no evenly sampled time response (data set 58)")
    return columns

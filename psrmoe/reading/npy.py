"""NumPy's NPY and NPZ."""

import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.reading.columns import Column
from psrmoe.reading.guards import parsing, require_size
from psrmoe.reading.variables import array_columns, flattened, variable_columns

_PICKLED = "it holds pickled objects, which are never loaded. Save plain arrays"


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    npy_format = np.lib.format
    old = npy_format.read_magic(file) == (1, 0)
    read = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def read_npy(path: Path) -> list[Column]:
    with parsing("an NPY file of numbers"), path.open("rb") as file:
        shape, dtype = _header(file)
        if dtype.hasobject:
            raise InputError(_PICKLED)
        require_size([shape])
        array = np.lib.format.open_memmap(path, mode="r")
    if array.dtype.names:
        return variable_columns(dict(flattened((), array)))
    if array.dtype.kind not in "fiu":
        raise InputError(f"it holds {array.dtype} values, not real numbers")
    return array_columns("", array)


def read_npz(path: Path) -> list[Column]:
    with parsing("an NPZ file"), zipfile.ZipFile(path) as archive:
        headers = {n: _header(archive.open(n)) for n in archive.namelist() if n.endswith(".npy")}
        numeric = {n: shape for n, (shape, dtype) in headers.items() if dtype.kind in "fiu"}
        require_size(numeric.values())
        arrays: dict[tuple[str, ...], np.ndarray] = {
            (n[:-4],): np.lib.format.read_array(archive.open(n), allow_pickle=False)
            for n in numeric
        }
    if not (columns := variable_columns(arrays)) and any(d.hasobject for _, d in headers.values()):
        raise InputError(_PICKLED)
    return columns

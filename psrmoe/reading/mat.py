"""MATLAB's MAT files up to v7.3, through SciPy and h5py."""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.reading import hdf5
from psrmoe.reading.columns import Column, unusable
from psrmoe.reading.guards import MOST_SAMPLES, parsing, require_size
from psrmoe.reading.variables import flattened, variable_columns

_COMPRESSED = 15
_NUMERIC = {"double", "single", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))}
_OBJECTS = (
    "it holds MATLAB objects, such as a table or a timetable, which only MATLAB can read. "
    "Save the signal as a plain array"
)
Variables = dict[tuple[str, ...], np.ndarray]


def _check_sizes_before_v73(path: Path) -> None:
    with path.open("rb") as file:
        order = "<" if file.read(128)[-2:] == b"IM" else ">"
        unpacked = []
        while len(tag := file.read(8)) == 8:
            kind, size = struct.unpack(f"{order}II", tag)
            end = file.tell() + size
            if kind == _COMPRESSED:  # It opens with the tag of what it holds.
                inner_tag = zlib.decompressobj().decompress(file.read(1024), 8)
                size = struct.unpack(f"{order}II", inner_tag)[1]
            unpacked.append(size)
            file.seek(end)
        if file.tell() != path.stat().st_size or tag:
            raise ValueError("its last variable has no end")
    # What a struct holds is not listed, but each sample in it takes at least a byte.
    if max(unpacked, default=0) > MOST_SAMPLES:
        raise InputError(f"a variable claims {max(unpacked):,} bytes, and the limit is 2**30")
    require_size((size,) for size in unpacked)


def _without_objects(value: Any, found: list[Any]) -> Any:
    """An object is stored as numbers that point into MATLAB's own bookkeeping."""
    from scipy.io.matlab import MatlabFunction, MatlabObject, MatlabOpaque

    if isinstance(value, MatlabFunction | MatlabObject | MatlabOpaque):
        found.append(value)
        return {}
    if isinstance(value, dict):
        return {key: _without_objects(item, found) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.ravel())
    if not isinstance(value, list):
        return value
    items = [_without_objects(item, found) for item in value]
    if items and all(isinstance(item, dict) and "Name" in item for item in items):
        return {key: [item[key] for item in items] for key in items[0]}
    return items


def _before_v73(path: Path, objects: list[Any]) -> dict[str, Any]:
    from scipy.io import loadmat

    with path.open("rb") as file:
        return _without_objects(loadmat(file, simplify_cells=True), objects)


def _v73(item: Any, objects: list[Any]) -> Any:
    """A v7.3 file is HDF5, in which text, flags and objects are stored as numbers too."""
    import h5py

    kind = item.attrs.get("MATLAB_class", b"")
    kind = kind.decode() if isinstance(kind, bytes) else kind
    if "MATLAB_object_decode" in item.attrs:
        objects.append(item)
        return {}
    if "MATLAB_sparse" in item.attrs or "MATLAB_empty" in item.attrs:
        return {}
    if isinstance(item, h5py.Group):
        own = (
            k for k in item if k[0] != "#" and isinstance(item.get(k, getlink=True), h5py.HardLink)
        )
        fields = {key: _v73(item[key], objects) for key in own}
        # The fields of a struct array are lists, with one item for each of its elements.
        if fields and kind == "struct" and all(_is_field_list(item[key]) for key in fields):
            elements = zip(*fields.values(), strict=True)
            return [dict(zip(fields, element, strict=True)) for element in elements]
        return fields
    if h5py.check_ref_dtype(item.dtype):
        return [_v73(item.file[reference], objects) for reference in item[()].ravel()]
    if kind == "char":
        return "".join(map(chr, item[()].ravel()))
    return item[()].T if kind in (*_NUMERIC, "") and not item.dtype.names else {}


def _is_field_list(item: Any) -> bool:
    return "MATLAB_class" not in item.attrs and hasattr(item, "dtype") and item.dtype.hasobject


def _variables(path: Path) -> tuple[Variables, bool]:
    """The numeric variables, and whether there are objects too."""
    from scipy.io.matlab import matfile_version

    objects: list[Any] = []
    with parsing("a MAT file"):
        with path.open("rb") as file:
            version = matfile_version(file)[0]
        if version == 2:
            import h5py

            with h5py.File(path) as file:
                hdf5.checked_items(file)
                content = _without_objects(_v73(file, objects), objects)
        else:
            if version == 1:
                _check_sizes_before_v73(path)
            content = _before_v73(path, objects)
        return dict(flattened((), content)), bool(objects)


def read_variables(path: Path) -> dict[str, np.ndarray]:
    return {".".join(name): array for name, array in _variables(path)[0].items()}


def read(path: Path) -> list[Column]:
    variables, has_objects = _variables(path)
    return variable_columns(variables) or [unusable("", _OBJECTS)] * has_objects

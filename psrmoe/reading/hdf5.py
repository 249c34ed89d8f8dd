"""HDF5, through h5py."""

from pathlib import Path
from typing import Any

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.reading import names
from psrmoe.reading.columns import Column
from psrmoe.reading.guards import parsing, require_size
from psrmoe.reading.variables import flattened, variable_columns


def checked_items(file: Any) -> dict[str, Any]:
    """Every group and dataset by its path, if they all lie in this file and fit in memory."""
    import h5py

    found: dict[str, Any] = {}
    # `visititems` follows no link to another file.
    file.visititems(lambda name, item: found.update({name: item}))
    datasets = [d for d in found.values() if isinstance(d, h5py.Dataset) and d.shape is not None]
    if any(d.external or d.is_virtual for d in datasets):
        raise InputError("its samples lie in other files. Save them in one")
    require_size(d.shape for d in datasets)
    return found


def _unit(item: Any) -> str:
    unit = next((item.attrs[key] for key in item.attrs if key.lower() in ("unit", "units")), "")
    return unit.decode(errors="replace") if isinstance(unit, bytes) else str(unit)


def read(path: Path) -> list[Column]:
    import h5py

    variables: dict[tuple[str, ...], np.ndarray] = {}
    with parsing("an HDF5 file"), h5py.File(path) as file:
        for name, item in {"": file, **checked_items(file)}.items():
            where = tuple(filter(None, name.split("/")))
            if isinstance(item, h5py.Dataset):
                if item.shape is None or item.dtype.hasobject:
                    continue
                # The unit of a time or a rate joins its name, as in a table's header.
                needs_unit = names.is_time_name(where[-1]) or names.states_rate(where[-1])
                if needs_unit and (unit := _unit(item)):
                    where = (*where[:-1], f"{where[-1]} ({unit})")
                variables |= flattened(where, item[()])
            stated = {key: item.attrs[key] for key in item.attrs if names.states_rate(key)}
            variables |= flattened(where, stated)
    return variable_columns(variables)

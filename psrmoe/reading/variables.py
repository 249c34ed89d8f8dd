"""Named arrays as columns, for the formats that hold variables in structs or groups."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from psrmoe.reading import names
from psrmoe.reading.clocks import LOWEST_RATE_HZ
from psrmoe.reading.columns import Column, unusable

Path = tuple[str, ...]  # The names from the outermost group to the variable
# Shorter arrays in a file of variables are settings, not signals.
_SHORTEST_VARIABLE = 16
# No rig has this many channels. So many columns may be the samples of one record a row.
MOST_CHANNELS = 256


def array_columns(name: str, array: np.ndarray) -> list[Column]:
    """A vector, or a matrix whose longer axis is time."""
    array, called = np.atleast_1d(array.squeeze()), name or "its array"
    if array.ndim == 1:
        return [Column((name,) if name else (), array)]
    if array.ndim > 2:
        return [unusable(name, f"{called} has shape {array.shape}: more than two axes")]
    if array.shape[0] >= array.shape[1] >= MOST_CHANNELS:
        problem = f"{called} has shape {array.shape}, so either axis may be time"
        return [unusable(name, f"{problem}. Save each record as a file of its own")]
    channels = array.T if array.shape[0] > array.shape[1] else array
    return [Column((f"{name}[{i}]",) if name else (), x) for i, x in enumerate(channels)]


def _stated_rates(variables: Mapping[Path, np.ndarray]) -> dict[Path, float]:
    rates = {}
    for path, array in variables.items():
        if array.size == 1 and array.dtype.kind in "fiu":
            units = (variables.get((*path[:-1], f"{path[-1]}_{end}")) for end in ("unit", "units"))
            unit = next((str(u) for u in units if u is not None), "")
            # Siemens Testlab gives an axis by its start and its increment.
            name = "dt" if path[-2:] == ("x_values", "increment") else path[-1]
            # A lower one is in some other unit, such as kHz.
            if (rate := names.rate_stated(name, float(array.item()), unit) or 0) >= LOWEST_RATE_HZ:
                rates[path] = rate
    return rates


def variable_columns(variables: Mapping[Path, np.ndarray]) -> list[Column]:
    """Each array takes the rates that are stated nearest to it, but never another signal's."""
    signals = {p: a for p, a in variables.items() if a.size >= _SHORTEST_VARIABLE}
    rates = _stated_rates(variables)

    def owner(path: Path) -> Path:
        """The innermost group around a rate that also holds a signal."""
        around = (path[:depth] for depth in range(len(path) - 1, 0, -1))
        return next((g for g in around if any(s[: len(g)] == g for s in signals)), ())

    owners = {path: owner(path) for path in rates}
    columns = []
    for path, array in signals.items():
        groups = (path[:depth] for depth in range(len(path), -1, -1))
        stated = (tuple(rates[p] for p in rates if owners[p] == group) for group in groups)
        facts: dict[str, Any] = {"rates_hz": next(filter(None, stated), ()), "group": path[:-1]}
        columns += [dataclasses.replace(c, **facts) for c in array_columns(".".join(path), array)]
    # Those that cannot be read come last, so that they take no signal's number.
    return sorted(columns, key=lambda column: bool(column.problem))


def flattened(path: Path, value: Any) -> Iterator[tuple[Path, np.ndarray]]:
    """The numeric arrays and the texts in nested structs, cells and records."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, dict):
        labels, data = value.get("Name"), value.get("Data")
        if isinstance(labels, list) and isinstance(data, list):  # A struct array of named channels
            value = dict(zip(map(str, labels), data, strict=True))
        for key, item in value.items():
            if not key.startswith("__"):
                yield from flattened((*path, key), item)
    elif isinstance(value, list):
        for i, item in enumerate(value):
            yield from flattened((*path[:-1], f"{path[-1]}[{i}]"), item)
    elif (array := np.asarray(value)).dtype.kind in "fiu" or isinstance(value, str):
        yield path, array

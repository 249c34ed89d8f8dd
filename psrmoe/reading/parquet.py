"""Parquet, through PyArrow."""

from pathlib import Path
from typing import Any

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.reading import names
from psrmoe.reading.columns import RECORDS, Column
from psrmoe.reading.guards import parsing, require_size

_SHORTEST_RECORD = 16


def _holds_records(file: Any, field: Any) -> bool:
    if not hasattr(field.type, "value_field"):  # Every kind of list has one.
        return False
    return len(file.read([field.name])[0][0].as_py() or ()) >= _SHORTEST_RECORD


def read(path: Path) -> list[Column]:
    import pyarrow.parquet
    from pyarrow import types

    with (
        parsing("a Parquet file"),
        path.open("rb") as raw,
        pyarrow.parquet.ParquetFile(raw) as file,
    ):
        require_size([(file.metadata.num_rows, file.metadata.num_columns)])
        metadata = {k.decode(): v for k, v in (file.schema_arrow.metadata or {}).items()}
        stated = (
            names.rate_stated(k, float(v)) for k, v in metadata.items() if names.states_rate(k)
        )
        rates_hz, columns = tuple(filter(None, stated)), []
        for field in file.schema_arrow:
            name = (field.name,)
            if types.is_timestamp(field.type) or types.is_duration(field.type):
                times = file.read([field.name])[0].to_numpy()
                seconds = (times - times[:1]) / np.timedelta64(1, "s")
                columns.append(Column(name, seconds, in_seconds=True))
            elif types.is_integer(field.type) or types.is_floating(field.type):
                columns.append(Column(name, file.read([field.name])[0].to_numpy(), None, rates_hz))
            elif _holds_records(file, field):
                raise InputError(RECORDS)
            else:  # It keeps its number.
                columns.append(Column(name, np.array([np.nan])))
    return columns

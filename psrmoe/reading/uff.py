"""The time responses among a Universal File's data sets of type 58, through pyuff."""

from pathlib import Path
from typing import Any

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.reading import names
from psrmoe.reading.columns import Column
from psrmoe.reading.guards import extra, parsing, require_size

# The codes for "unknown" and for time, of a function and of its axis.
_TIME_FUNCTIONS, _TIME_AXES = (0, 1), (0, 17)


def _column(response: dict[str, Any]) -> Column | None:
    times, values, count = response["x"], response["data"], response["num_pts"]
    if len(values) < max(2, count):
        raise ValueError(f"a data set has {len(values)} of its {count} samples")
    # Some writers list every time, though the steps are even.
    even, step = np.linspace(times[0], times[-1], len(times), retstep=True)
    if not (step > 0 and np.allclose(times, even, 1e-5, step / 10) and np.isrealobj(values)):
        return None
    unit = response.get("abscissa_axis_units_lab", "").strip(" []()")
    seconds = 1.0 if unit.upper() in ("", "NONE") else names.seconds_in(unit)
    rates_hz = (names.rate_from_step(float(step) * seconds),) if seconds else ()
    return Column(tuple(filter(None, [response["id1"].strip()])), values, rates_hz=rates_hz)


def read(path: Path) -> list[Column]:
    pyuff, columns = extra("pyuff"), list[Column]()
    with parsing("a UFF file"), path.open("rb") as handle:
        handle.seek(max(0, path.stat().st_size - 512))
        # pyuff leaves out a data set that is cut short, and says nothing.
        if not handle.read().rstrip(b" \r\n\0\x1a").endswith(b"    -1"):
            raise ValueError("its last data set has no end")
        file = pyuff.UFF(str(path))
        for number in map(int, np.flatnonzero(file.get_set_types() == 58)):
            header = file.read_sets(number, header_only=True)
            function, axis = header["func_type"], header["abscissa_spec_data_type"]
            if function in _TIME_FUNCTIONS and axis in _TIME_AXES:
                require_size([(header["num_pts"],)])
                columns += filter(None, [_column(file.read_sets(number))])
    if not columns:
        raise InputError("it holds no evenly sampled time response (data set 58)")
    return columns

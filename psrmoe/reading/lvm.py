"""LabVIEW's measurement files: a text table under a header that gives each channel's step."""

import dataclasses
import decimal
import io
import itertools
from pathlib import Path

from psrmoe.base.errors import InputError
from psrmoe.reading import layout, names, table, text
from psrmoe.reading.columns import Column

_SIGNATURE = b"LabVIEW Measurement"
_MOST_HEADER_LINES = 1000
_COARSEST_STEP = 0.0051  # As a share of the step. Old files print 51.2 kHz as 0.000020 s.


def is_lvm(path: Path) -> bool:
    with path.open("rb") as file:
        return _SIGNATURE in file.read(64).replace(b"\0", b"")


def _rates(cell: str) -> tuple[float, ...]:
    # LabVIEW writes a step of 1 for data that has no timing.
    if not 0 < (step := text.to_float(cell) or 0) < 1:
        return ()
    last_digit = 10.0 ** int(decimal.Decimal(cell.replace(",", ".")).as_tuple().exponent)
    return (names.rate_from_step(step),) if last_digit / 2 < _COARSEST_STEP * step else ()


def read(path: Path) -> list[Column]:
    with text.open_text(path) as file:
        head = list(itertools.islice(file, _MOST_HEADER_LINES))
        start = next((i for i, line in enumerate(head) if line.startswith("X_Value")), None)
        if start is None:
            raise InputError("it is truncated, or not an LVM file (it has no row X_Value)")
        delimiter = head[start][len("X_Value")]
        header = {cells[0]: cells for _, cells in text.split_cells(head[: start + 1], delimiter)}
        called = [name for name in header["X_Value"] if name and name != "Comment"]
        own = layout.Layout(
            delimiter,
            first=start + 1,
            names=[("time", "s") if name == "X_Value" else (name,) for name in called],
            kinds=[layout.NUMBER] * len(called),
            headings=frozenset(header) - {""},
        )
        columns = table.read_body(own, io.StringIO("".join(head[start + 1 :])), file)

    def stated(key: str, i: int) -> str:
        return dict(enumerate(header.get(key, ()))).get(i, "")

    if any(stated("X_Dimension", i) not in ("", "Time") for i in range(1, len(columns))):
        raise InputError("its X_Dimension is not Time, so it holds no waveform")
    if (present := len(columns[0].values)) < (count := text.to_float(stated("Samples", 1)) or 0):
        raise InputError(f"it is truncated: it has {present:,} of {count:,.0f} samples")
    return [
        dataclasses.replace(column, rates_hz=_rates(stated("Delta_X", i)))
        for i, column in enumerate(columns)
    ]

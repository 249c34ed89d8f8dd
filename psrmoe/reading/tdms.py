"""National Instruments' TDMS, through npTDMS."""

from pathlib import Path
from typing import Any

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.reading import names
from psrmoe.reading.columns import Column
from psrmoe.reading.guards import extra, parsing, require_size


def _column(channel: Any) -> Column:
    group, facts, values = (channel.group_name,), channel.properties, channel[:]
    if values.dtype.kind == "M":
        seconds = (values - values[:1]) / np.timedelta64(1, "s")
        return Column((*group, channel.name), seconds, in_seconds=True, group=group)
    unit = facts.get("unit_string", "") if names.is_time_name(channel.name) else ""
    step, seconds = (
        facts.get("wf_increment", 1),
        names.seconds_in(facts.get("wf_xunit_string") or "s"),
    )
    # LabVIEW writes an increment of 1 s for data that has no timing.
    timed = seconds and 0 < step * seconds < 1
    rates_hz = (names.rate_from_step(step * seconds),) if timed else ()
    called = (*group, channel.name, *[f"({unit})"] * bool(unit))
    return Column(called, values, rates_hz=rates_hz, group=group)


def read(path: Path) -> list[Column]:
    nptdms = extra("nptdms")
    nptdms.log.log_manager.set_level("ERROR")
    with parsing("a TDMS file"), path.open("rb") as handle, nptdms.TdmsFile.open(handle) as file:
        status = file.file_status
        # A logger that is cut off leaves its last segment open, though the samples may be whole.
        lengths = (status.channel_statuses or {}).values()
        whole = lengths and all(own.read_length == own.expected_length for own in lengths)
        if status.incomplete_final_segment and not whole:
            raise InputError("it is truncated: its last segment is incomplete")
        channels = [
            c for group in file.groups() for c in group.channels() if c.dtype.kind in "fiuM"
        ]
        require_size((len(channel),) for channel in channels)
        # Dates come last, so that they take no signal's number.
        return sorted(map(_column, channels), key=lambda column: column.in_seconds)

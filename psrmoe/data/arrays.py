"""A user's own recordings, given as arrays."""

import hashlib
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.data import own
from psrmoe.data.dataset import Dataset
from psrmoe.physics.samples import narrow
from psrmoe.reading import Recording, rates


def _item(number: int, recording: Recording, names: own.Names) -> own.Item:
    try:
        samples = np.asarray(recording.samples)
        if samples.ndim != 1 or samples.dtype.kind not in "fiu" or not len(samples):
            raise ValueError(
                f"its samples must be real numbers along one axis, not {samples.dtype} of shape "
                f"{samples.shape}"
            )
        samples, rate_hz = narrow(samples), rates.checked_rate(recording.rate_hz)
        if (rpm := recording.rpm) is not None and not (
            isinstance(rpm, numbers.Real) and 0 < rpm < np.inf
        ):
            raise ValueError(f"its rpm must be a positive number, not {rpm!r}")
    except ValueError as error:
        raise InputError(f"{error}.") from None
    name, source = f"recording {number}", hashlib.sha256(samples.data).hexdigest()
    return own.item(name, name, Recording(samples, rate_hz, rpm=rpm and float(rpm)), names, source)


def load(recordings: Iterable[Recording]) -> Dataset:
    """As a manifest of them would give, with each numbered from 0."""
    if isinstance(recordings, np.ndarray) or not isinstance(recordings, Iterable):
        raise InputError(
            "recordings must be a list of psrmoe.Recording, or a manifest's path. "
            "For an array of windows, use psrmoe.Classifier."
        )
    given = list(recordings)
    if odd := [i for i, recording in enumerate(given) if not isinstance(recording, Recording)]:
        raise InputError(
            f"Recording {odd[0]} is a {type(given[odd[0]]).__name__}. "
            "Give psrmoe.Recording(samples, rate_hz, label)."
        )

    def text(value: Any) -> str:
        return "" if value is None or value != value else str(value)  # NaN is pandas's None.

    rows = {i: {key: text(getattr(r, key)) for key in own.NAMES} for i, r in enumerate(given)}
    return own.assemble(
        rows, lambda i, names: _item(i, given[i], names), "recording", "The recordings"
    )

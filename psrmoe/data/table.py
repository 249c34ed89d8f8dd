"""Every data set by name."""

from collections.abc import Mapping
from typing import Any

from psrmoe.data import cwru, jnu, manifest, pu, simulated
from psrmoe.data.dataset import Dataset

DATA_SETS = {
    "cwru": cwru.ENTRY,
    "pu": pu.ENTRY,
    "jnu": jnu.ENTRY,
    "simulated": simulated.ENTRY,
    "own": manifest.ENTRY,
}


def load_dataset(settings: Mapping[str, Any]) -> Dataset:
    """The one that a config's `data` keys describe."""
    entry = DATA_SETS[settings["name"]]
    return entry.load(*(settings[key] for key in entry.keys))

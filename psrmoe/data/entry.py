"""What the rest of psrmoe knows of a data set."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from psrmoe.data.dataset import Dataset

Settings = Mapping[str, Any]  # Config keys with their values


@dataclasses.dataclass(frozen=True)
class Entry:
    title: str  # As headings show it
    load: Callable[..., Dataset]
    keys: tuple[str, ...] = ()  # The `data` keys whose values `load` takes, in order
    word: str = ""  # For it in a config's variant, if that is not its name
    protocol: str = "paednet"  # Under which `inspect` shows it
    # Its defaults: always under "", and under a protocol, as in "rgafnet". Those under
    # "rgafnet,paper" hold only with `paper`, and those under "rgafnet,tuned" only without.
    settings: Mapping[str, Settings] = dataclasses.field(default_factory=dict)
    # For each split that can hold out all of its groups in turn, the keys of each fold.
    folds: Mapping[str, Sequence[Settings]] = dataclasses.field(default_factory=dict)
    # The channels that a model of it takes from such a file, when none is chosen.
    usual_channels: Callable[[Path], Sequence[str]] = lambda path: ()


# For a user's recordings and the demo: noise that a plant may have, and the strongest split.
PRACTICAL: Settings = {
    "data.split": "auto",
    "noise.train_snr_db": (0.0, -2.0, -4.0, -6.0),
    "noise.test_snr_db": (0.0, -2.0, -4.0, -6.0),
    "noise.clean_share": 0.1,
    "noise.train_kinds": ("white", "sloped", "strikes", "hum", "tones"),
}

"""Tell the keys that a user chose from those that only have their default."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from ml_collections import ConfigDict

from psrmoe.configs import protocols
from psrmoe.configs.keys import flatten
from psrmoe.configs.plain import plain
from psrmoe.configs.protocols import PAPER, Variant

# These say which shipped config it is, and where the user's files lie. They have no default.
SUBJECT = ("model.name", "protocol", "data.name")
PATHS = (
    "data.manifest",
    "model.code",
    "train.init_from",
    "noise.train_recordings",
    "noise.test_recordings",
)


def variant_of(values: Mapping[str, Any], chosen: Collection[str]) -> Variant:
    """The shipped config that flat `values` started from."""
    model, protocol, data = (values[key] for key in SUBJECT)
    return Variant(model, protocol, data, PAPER in chosen)


def choices_in(
    values: Mapping[str, Any], defaults_of: Callable[[Variant], Mapping[str, Any]]
) -> list[str]:
    """The keys in which flat `values` depart from the nearest shipped config, and any `paper`."""
    keys, departures = values.keys() - {*SUBJECT, *PATHS}, []
    for words in (), (PAPER,):
        defaults = defaults_of(variant_of(values, words))
        departures.append([key for key in keys if plain(values[key]) != plain(defaults.get(key))])
    usual, from_paper = departures
    return sorted(usual if len(usual) <= len(from_paper) else [PAPER, *from_paper])


def chosen_keys(config: ConfigDict, flags: Collection[str] = ()) -> list[str]:
    """The keys that were set by `flags`, whatever their value, or by a program."""
    found = choices_in(flatten(config), protocols.defaults)
    flags = [".".join(flag.split(".")[:2]) for flag in flags]  # An option stands for its mapping.
    return sorted({*found, *flags} - {*SUBJECT, *PATHS})

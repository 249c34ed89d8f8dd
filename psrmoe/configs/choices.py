"""Tell the keys that a user chose from those that only have their default."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from psrmoe.configs import baseline
from psrmoe.configs.loading import flatten
from psrmoe.configs.plain import plain

# Stands among the chosen keys for the variant of that name.
PAPER = "paper"
# These say which shipped config it is, and where the user's files lie. They have no default.
SUBJECT = ("model.name", "protocol", "data.name")
PATHS = ("data.manifest", "model.code")


class Variant(NamedTuple):
    model: str
    protocol: str
    data: str
    paper: bool


def shipped(variant: Variant) -> ConfigDict:
    data = "demo" if variant.data == "simulated" else variant.data
    return baseline.get_config(f"{variant.model},{variant.protocol},{data},{PAPER * variant.paper}")


def choices_in(
    values: Mapping[str, Any], defaults_of: Callable[[Variant], Mapping[str, Any]]
) -> list[str]:
    """The keys in which flat `values` depart from the nearest shipped config."""
    model, protocol, data = (values[key] for key in SUBJECT)
    keys, departures = values.keys() - {*SUBJECT, *PATHS}, []
    for paper in False, True:
        defaults = defaults_of(Variant(model, protocol, data, paper))
        departures.append([key for key in keys if plain(values[key]) != plain(defaults.get(key))])
    usual, from_paper = departures
    return sorted(usual if len(usual) <= len(from_paper) else [PAPER, *from_paper])


def chosen_keys(config: ConfigDict, flags: Collection[str] = ()) -> list[str]:
    """The keys that were set by `flags`, whatever their value, or by a program."""
    found = choices_in(flatten(config), lambda variant: flatten(shipped(variant)))
    return sorted({*found, *flags} - {*SUBJECT, *PATHS})

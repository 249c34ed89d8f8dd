"""Read what any release stored as if this one had. No stored file is ever changed by reading it."""

import copy
import functools
import json
import tomllib
from collections.abc import Callable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from psrmoe.base.errors import DamagedError, InputError
from psrmoe.configs import choices
from psrmoe.configs.keys import KEYS, flatten, old_behaviour
from psrmoe.configs.protocols import Variant

Stored = dict[str, Any]

# It rises when a stored name changes its meaning. A name that is only added needs no new version.
FORMAT_VERSION = 1
# By format version: what turns the content of a file, given its name, into the next version's.
MIGRATIONS: dict[int, Callable[[str, Stored], Stored]] = {}


@functools.cache
def _first_defaults() -> list[Stored]:
    text = resources.files(__package__).joinpath("first_defaults.toml").read_text(encoding="utf-8")
    return tomllib.loads(text)["layer"]


def first_defaults(variant: Variant) -> Stored:
    """The keys of a shipped config in the first release, whose runs do not list their choices."""
    values = old_behaviour()
    for layer in _first_defaults():
        if all(getattr(variant, name) in allowed for name, allowed in layer["when"].items()):
            values |= flatten(layer["set"])
    if variant.data == "own":  # There the window follows from the shaft speed.
        del values["data.window"]
    return values


def _record(stored: Stored) -> Stored:
    config = stored["config"]
    for key, value in old_behaviour().items():
        group, _, name = key.rpartition(".")
        (config.setdefault(group, {}) if group else config).setdefault(name, copy.deepcopy(value))
    values, known = flatten(config), KEYS
    if lacking := known.keys() - values.keys():
        raise KeyError(min(lacking))
    if newer := values.keys() - known.keys():
        raise InputError(f"has the config key {min(newer)}, which is new. Upgrade psrmoe.")
    if "chosen" not in stored:
        stored["chosen"] = choices.choices_in(values, first_defaults)
    stored.setdefault("start", None)
    stored["data"].setdefault("guarded_split", None)
    _require(stored, "code", "labels", "rate_hz")
    _require(stored["data"], "name", "digest", "sha256")
    return stored


def _metrics(stored: Stored) -> Stored:
    _require(stored, "test", "labels", "split", "leaky", "notes", "stages", "parameters", "seconds")
    return {"validation": [], "control": [], "weaker": {}, "refit": False} | stored


def _require(stored: Mapping[str, Any], *names: str) -> Any:
    if lacking := [name for name in names if name not in stored]:
        raise KeyError(lacking[0])
    return stored


# Each fills in what was added to its kind of file, with the value that means the old behaviour.
_COMPLETE: dict[str, Callable[[Stored], Stored]] = {
    "config.json": _record,
    "metrics.json": _metrics,
    "reference.json": lambda stored: {"sha256": None} | _require(stored, "data", "probe"),
    "sweep": lambda stored: _require(stored, "title", "rows"),
}


def read(path: Path, kind: str) -> Stored:
    """A stored JSON file in today's format. `kind` is its name in a run's folder, or `sweep`."""
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        if (version := stored["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"has format version {version}, and this psrmoe reads up to {FORMAT_VERSION}. "
                "Upgrade psrmoe."
            )
        for older in range(version, FORMAT_VERSION):
            stored = MIGRATIONS[older](kind, stored) if older in MIGRATIONS else stored
        return _COMPLETE[kind](stored | {"format_version": FORMAT_VERSION})
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    except (FileNotFoundError, NotADirectoryError):
        raise DamagedError(f"{path} is missing.") from None
    except KeyError as error:
        raise DamagedError(f"{path} is damaged: it lacks {error}.") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise DamagedError(f"{path} is damaged ({error}).") from None

"""Turn `--config=NAME[:VARIANT]` and `--config.KEY=VALUE` into a config."""

import re
import runpy
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from psrmoe.configs import baseline, paednet, rgafnet
from psrmoe.errors import InputError, suggestion

SHIPPED = {
    "paednet": paednet.get_config,
    "rgafnet": rgafnet.get_config,
    "baseline": baseline.get_config,
}
OPTIONAL = ("data.manifest", "data.window", "data.stride", "model.code")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NAMES = ("test_conditions", "test_bearings", "split_in_time", "pu_conditions", "test_kinds")
_ELEMENTS = {"loads": int, **dict.fromkeys(_NAMES, str)}  # Other tuples hold floats.
_KINDS = {int: "a whole number", float: "a number", bool: "True or False"}


def flatten(config: Mapping[str, Any] | ConfigDict, prefix: str = "") -> dict[str, Any]:
    """Every value of a config under its dotted key."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, Mapping | ConfigDict)
        flat |= flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat


def _from_file(path: Path, variant: str, shipped: Collection[str]) -> ConfigDict:
    if not path.is_file():
        hint = f" The shipped one is --config={path.stem}." if path.stem in shipped else ""
        raise InputError(
            f"There is no config {path}.{hint or ' Give a file, or one of: ' + ', '.join(shipped)}"
        )
    # Last, so that the file can import its neighbours, but none of them hides a library.
    sys.path.append(folder := str(path.absolute().parent))
    try:
        get_config = runpy.run_path(str(path))["get_config"]
        config = get_config(variant) if variant else get_config()
    except InputError:
        raise
    except Exception as error:  # The file is the user's own program.
        raise InputError(f"The config {path} failed: {type(error).__name__}: {error}") from None
    finally:
        del sys.path[-1 - sys.path[::-1].index(folder)]
    if not isinstance(config, ConfigDict):
        raise InputError(f"get_config in {path} must return a ConfigDict.")
    return config


def _convert(text: str, kind: type) -> Any:
    parsers: dict[type, Callable[[str], Any]] = {bool: lambda text: _BOOLEANS[text.lower()]}
    return parsers.get(kind, kind)(text)


def set_from_text(config: ConfigDict, key: str, text: str) -> None:
    """Set one key from the command line. A tuple is `(-4,-6)`, `-4,-6` or `-4`."""
    if key not in (keys := flatten(config)):
        elsewhere = [k for k in keys if k.endswith("." + key.rpartition(".")[2])]
        hint = f" Did you mean {elsewhere[0]}?" if elsewhere else suggestion(key, keys)
        raise InputError(f"Unknown config key {key!r}.{hint}")
    group, _, name = key.rpartition(".")
    parent = config[group] if group else config
    kind = parent.get_type(name)
    element = _ELEMENTS.get(name, float) if kind is tuple else kind
    try:
        if key in OPTIONAL and text.lower() == "none":
            parent[name] = None
        elif kind is tuple:
            items = (item.strip().strip("'\"") for item in text.strip().strip("()[]").split(","))
            parent[name] = tuple(_convert(item, element) for item in items if item)
        else:
            parent[name] = _convert(text, kind)
    except (ValueError, KeyError):
        each = "each item of " if kind is tuple else ""
        raise InputError(
            f"In the config, {each}{key} must be {_KINDS[element]}, not {text!r}."
        ) from None


def parse_spec(spec: str) -> tuple[str, str]:
    """The two halves of `NAME[:VARIANT]`."""
    # A variant holds no slash, which keeps the colon of a Windows drive with its path.
    name, variant = re.fullmatch(r"(.*?)(?::([^:/\\]*))?", spec, re.DOTALL).groups("")  # type: ignore[union-attr]
    return name, variant


def resolve(spec: str, shipped: Mapping[str, Callable[[str], ConfigDict]]) -> ConfigDict:
    """What `get_config` returns, of the shipped config or the file that `spec` names."""
    name, variant = parse_spec(spec)
    return shipped[name](variant) if name in shipped else _from_file(Path(name), variant, shipped)


def load_config(spec: str, overrides: Mapping[str, str] | None = None) -> ConfigDict:
    """A run's config, with `overrides` applied."""
    config = resolve(spec, SHIPPED)
    for key, text in (overrides or {}).items():
        set_from_text(config, key, text)
    return config

"""Turn `--config=NAME[:VARIANT]` and `--config.KEY=VALUE` into a config."""

import re
import runpy
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from psrmoe.base.errors import InputError, suggestion
from psrmoe.configs import baseline, best, paednet, rgafnet, validation
from psrmoe.configs.key import literal
from psrmoe.configs.keys import KEYS, flatten
from psrmoe.configs.plain import config_from, plain

SHIPPED = {
    "paednet": paednet.get_config,
    "rgafnet": rgafnet.get_config,
    "best": best.get_config,
    "baseline": baseline.get_config,
}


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


def set_key(config: ConfigDict, name: str, value: Any) -> None:
    """Set one key, or one entry of a mapping. Text is read as it is on the command line."""
    if (key := KEYS.get(name.rpartition(".")[0])) and key.kind is dict:
        value = literal(value) if isinstance(value, str) else value
        name, value = key.name, flatten(config)[key.name] | {name.rpartition(".")[2]: value}
    if not (key := KEYS.get(name)):
        elsewhere = [other for other in KEYS if other.endswith("." + name.rpartition(".")[2])]
        hint = f" Did you mean {elsewhere[0]}?" if elsewhere else suggestion(name, KEYS)
        raise InputError(f"Unknown config key {name!r}.{hint}")
    value = key.parse(value) if isinstance(value, str) else plain(value)
    if key.is_tuple and isinstance(value, int | float):
        value = (value,)
    group, _, own = name.rpartition(".")
    (config[group] if group else config)[own] = value


def parse_spec(spec: str) -> tuple[str, str]:
    """The two halves of `NAME[:VARIANT]`."""
    # A variant holds no slash, which keeps the colon of a Windows drive with its path.
    name, variant = re.fullmatch(r"(.*?)(?::([^:/\\]*))?", spec, re.DOTALL).groups("")  # type: ignore[union-attr]
    return name, variant


def resolve(spec: str, shipped: Mapping[str, Callable[[str], ConfigDict]]) -> ConfigDict:
    """What `get_config` returns, of the shipped config or the file that `spec` names."""
    name, variant = parse_spec(spec)
    return shipped[name](variant) if name in shipped else _from_file(Path(name), variant, shipped)


def load_config(spec: str, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """A run's config, with `overrides` applied."""
    validation.require_every_key(config := resolve(spec, SHIPPED))
    config = config_from(flatten(config))
    for key, text in (overrides or {}).items():
        set_key(config, key, text)
    return config

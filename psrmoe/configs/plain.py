"""A config holds plain Python values, whatever a program gives it."""

import os
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict


def plain(value: Any) -> Any:
    """NumPy's numbers as Python's, any list or array as a tuple, and a path as text."""
    if isinstance(value, Mapping | ConfigDict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    value = value.tolist() if hasattr(value, "tolist") and not isinstance(value, type) else value
    return tuple(map(plain, value)) if isinstance(value, list | tuple | range) else value


class Options(ConfigDict):
    """A key whose value is a mapping. It takes new names even in a locked config."""

    @property
    def is_locked(self) -> bool:
        return False


class Config(ConfigDict):
    """A ConfigDict refuses `np.int64(1)` for an int, and stores arrays that JSON cannot.

    Types are left to `validation`, whose errors name the key and what it takes.
    """

    def __setitem__(self, key: str, value: Any) -> None:
        if not isinstance(value, Config) and isinstance(value := plain(value), dict):
            value = Options(value, type_safe=False)
        with self.ignore_type():
            super().__setitem__(key, value)


def config_from(values: Mapping[str, Any]) -> ConfigDict:
    """A locked config, from values under dotted keys."""
    config = Config()
    for key, value in values.items():
        group, _, name = key.rpartition(".")
        if group and group not in config:
            config[group] = Config()
        (config[group] if group else config)[name] = value
    return config.lock()

"""A config holds plain Python values, whatever a program gives it."""

from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict


def plain(value: Any) -> Any:
    """NumPy's numbers as Python's, and any list or array as a tuple."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(plain, value)) if isinstance(value, list | tuple | range) else value


class Config(ConfigDict):
    """A ConfigDict refuses `np.int64(1)` for an int, and stores arrays that JSON cannot."""

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, plain(value))


def config_from(values: Mapping[str, Any]) -> Config:
    config = Config()
    for key, value in values.items():
        config[key] = config_from(value) if isinstance(value, Mapping) else value
    return config

"""A command goes on with the settings that its run started with, whatever the defaults are now."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from psrmoe.base.errors import InputError
from psrmoe.configs import choices
from psrmoe.configs.keys import flatten
from psrmoe.configs.plain import config_from, plain
from psrmoe.configs.protocols import PAPER
from psrmoe.runs.folder import RunFolder
from psrmoe.runs.identity import DEFAULT_PARENT, default_workdir


def stored_config(record: Mapping[str, Any]) -> ConfigDict:
    """A run's config."""
    return config_from(flatten(record["config"]))


def with_values(config: ConfigDict, values: Mapping[str, Any]) -> ConfigDict:
    return config_from(flatten(config) | dict(values))


def old_defaults(
    config: ConfigDict, chosen: Collection[str], record: Mapping[str, Any]
) -> dict[str, Any]:
    """The stored values that differ from the config's, though neither command chose them."""
    now, then = flatten(config), flatten(record["config"])
    if (PAPER in chosen) != (PAPER in record["chosen"]) or any(
        now[key] != then[key] for key in choices.SUBJECT
    ):
        return {}
    unchosen = sorted(then.keys() - {*chosen, *record["chosen"], *choices.PATHS})
    if now["data.window"] is None:  # It follows from the data, so it is no default.
        unchosen = [key for key in unchosen if key != "data.window"]
    return {key: plain(then[key]) for key in unchosen if plain(then[key]) != plain(now[key])}


def earlier_workdir(config: ConfigDict, record: Mapping[str, Any]) -> Path | None:
    """The default workdir that this command had under other defaults, if there is one.

    `record` is that of the run that it would start now.
    """
    name = default_workdir(record).name.rpartition("-")[0]
    for path, stored in records_in(DEFAULT_PARENT.glob(f"{name}-*")):
        then = with_values(stored_config(record), old_defaults(config, record["chosen"], stored))
        if default_workdir({**record, "config": then.to_dict()}) == path:
            return path
    return None


def continued(config: ConfigDict, chosen: Collection[str], folder: RunFolder) -> ConfigDict:
    """`config`, with the defaults that held when the run in `folder` started."""
    if not folder.started():
        return config
    return with_values(config, old_defaults(config, chosen, folder.record()))


def records_in(paths: Iterable[Path]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Those of the folders that hold a readable run, each with its record."""
    for path in sorted(paths):
        with contextlib.suppress(InputError, OSError):
            yield path, RunFolder(path).record()

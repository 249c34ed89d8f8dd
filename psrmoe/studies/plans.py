"""Turn a sweep into its runs, and keep the list of them in the sweep's folder."""

import dataclasses
import json
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

from psrmoe.base.errors import DamagedError, InputError, unknown
from psrmoe.base.files import write_text
from psrmoe.configs import choices, loading, sweeps, validation
from psrmoe.configs.plain import plain
from psrmoe.runs import continuation, upgrade
from psrmoe.runs.identity import describe_code, lasting, settings_of, short_hash
from psrmoe.studies.published import model_title

Stored = Mapping[str, Mapping[str, Any]]  # By row, the record of one of its runs
_FIELDS = {"title", "protocol", "data", "models", "settings", "seeds"}


@dataclasses.dataclass(frozen=True)
class PlannedRun:
    row: str  # The same for every seed, and in every sweep that has this config
    seed: int
    label: str
    spec: str
    overrides: Mapping[str, str]
    config: ConfigDict = dataclasses.field(compare=False)

    @property
    def name(self) -> str:
        return run_name(self.row, self.seed)

    @property
    def flags(self) -> list[str]:
        keys = (f"--config.{key}={text}" for key, text in self.overrides.items())
        return [f"--config={self.spec}", *keys]

    def workdir(self, folder: Path) -> Path:
        return folder / "runs" / self.name

    def shell_command(self, folder: Path) -> str:
        return shlex.join(["psrmoe", "train", *self.flags, f"--workdir={self.workdir(folder)}"])


@dataclasses.dataclass(frozen=True)
class Plan:
    title: str
    key: str  # Tells it from the same sweep on other data, or with other flags
    rows: tuple[str, ...]  # All of the sweep's, in order, even if only some are to be run
    runs: tuple[PlannedRun, ...]


def run_name(row: str, seed: int) -> str:
    return f"{row}-seed{seed}"


def failure_file(folder: Path, name: str) -> Path:
    """Where a sweep says why a run failed."""
    return folder / "logs" / f"{name}.failed"


def _as_text(value: object) -> str:
    value = plain(value)
    if isinstance(value, tuple) and any(re.search(r"[,'\"()\[\]]", str(item)) for item in value):
        return repr(value)
    return f"({','.join(map(str, value))})" if isinstance(value, tuple) else str(value)


def _row(config: ConfigDict) -> str:
    values, manifest = config.to_dict(), config.data.manifest
    # The data's content is not in the name, so that a dry run downloads nothing.
    data = Path(manifest).stem if manifest else config.data.name
    settings = lasting(settings_of(values | {"seed": 0}))
    settings |= {"train.init_from": start} if (start := config.train.init_from) else {}
    digest = short_hash([settings, describe_code(values), data])
    return f"{config.model.name}-{re.sub(r'[^A-Za-z0-9_]', '_', data)[:40]}-{digest}"


def _started_with(config: ConfigDict, given: Collection[str], stored: Stored) -> dict[str, Any]:
    """The earlier defaults under which this row was started, if it was. All seeds get them."""
    chosen, own = choices.chosen_keys(config, given), _row(config)
    if own in stored:
        return {}
    for row, record in stored.items():
        if row.rpartition("-")[0] == own.rpartition("-")[0]:
            old = continuation.old_defaults(config, chosen, record)
            if _row(continuation.with_values(config, old)) == row:
                return old
    return {}


def _planned(sweep: ConfigDict, keys: dict[str, Any], seed: int, stored: Stored) -> PlannedRun:
    name, label, paper = (keys.pop(key, None) for key in ("model.name", "label", "paper"))
    protocol = keys.pop("protocol", sweep.protocol)
    spec = f"baseline:{name or ''},{protocol},{sweep.data}{',paper' * bool(paper)}"
    texts = {key: _as_text(value) for key, value in keys.items()} | {"seed": str(seed)}
    config = loading.load_config(spec, texts)
    validation.validate(config)
    if (manifest := config.data.manifest) and not Path(manifest).expanduser().is_file():
        raise InputError(f"There is no manifest {manifest}.")
    if old := _started_with(config, texts, stored):
        texts |= {key: _as_text(value) for key, value in old.items()}
        config = continuation.with_values(config, old)
    title = model_title(config.to_dict()) + ", paper's settings" * bool(paper)
    # A label of the user's cannot hide that a model is a stand-in.
    label = f"{label}{' (stand-in)' * ('stand-in' in title)}" if label else title
    return PlannedRun(_row(config), seed, label, spec, texts, config)


def _stored_rows(folder: Path) -> Stored:
    """For each row that has a run in `folder`, the record in which the least was chosen."""
    records = [*continuation.records_in(folder.glob("runs/*-seed*"))]
    records.sort(key=lambda pair: -len(pair[1]["chosen"]))
    return {path.name.rpartition("-seed")[0]: record for path, record in records}


def _plan(
    sweep: ConfigDict,
    overrides: Mapping[str, str],
    seeds: Sequence[int],
    models: Sequence[str],
    stored: Stored,
) -> Plan:
    if set(sweep.keys()) != _FIELDS:
        raise InputError("A sweep's get_config must return psrmoe.configs.sweeps.sweep(...).")
    cells = [setting | model for setting in sweep.settings for model in sweep.models]
    if not cells or not (seeds := seeds or sweep.seeds):
        raise InputError(f"The sweep {sweep.title!r} needs a model, a setting and a seed.")
    if any("seed" in keys for keys in (overrides, *cells)):
        raise InputError("A sweep sets each run's seed. Choose them with --seeds=0,1,2.")
    for key in overrides:
        if len({repr(cell.get(key)) for cell in cells}) > 1:
            raise InputError(f"The sweep {sweep.title!r} varies {key}, so a flag cannot set it.")
    if sweep.data == "own" and any(cell.get("model.name") == "spectrum" for cell in cells):
        cells = [{"train.control": False} | cell for cell in cells]  # It has a row of its own.
    # Seed by seed, so that a sweep that is cut short has whole tables.
    planned = [_planned(sweep, cell | overrides, seed, stored) for seed in seeds for cell in cells]
    wanted = [run for run in planned if not models or run.config.model.name in models]
    key = short_hash([sweep.title, sweep.data, overrides])
    return Plan(sweep.title, key, tuple(dict.fromkeys(r.row for r in planned)), tuple(wanted))


def make_plans(
    specs: Sequence[str],
    overrides: Mapping[str, str],
    seeds: Sequence[int] = (),
    models: Sequence[str] = (),
    folder: Path | None = None,
) -> list[Plan]:
    """The plans of shipped sweeps, groups of them, or files. Every run's config is checked.

    A row that was started in `folder` keeps the defaults that it started with.
    """
    stored = _stored_rows(folder) if folder else {}
    plans: dict[tuple[str, ...], Plan] = {}
    shipped = sweeps.SHIPPED | {group: None for group in sweeps.GROUPS}
    for spec in specs:
        name, variant = loading.parse_spec(spec)
        for member in sweeps.GROUPS.get(name, [name]):
            sweep = loading.resolve(f"{member}:{variant}", shipped)  # type: ignore[arg-type]
            sweep = sweeps.with_own_bearings(member, sweep, overrides.get("data.manifest"))
            plan = _plan(sweep, overrides, seeds, models, stored)
            plans.setdefault(plan.rows, plan)  # On one data set, Table 2 is Table 1 again.
    present = {row.partition("-")[0] for rows in plans for row in rows}
    if absent := [name for name in models if name not in present]:
        raise unknown("model of this sweep", absent[0], sorted(present))
    return [plan for plan in plans.values() if plan.runs]


def _read_plan(path: Path) -> dict[str, Any]:
    try:
        return upgrade.read(path, "sweep")
    except DamagedError as error:
        raise InputError(f"{error} Delete it, and run the sweep.") from None


def save_plan(plan: Plan, folder: Path) -> None:
    """Add the plan's runs to those that earlier calls, with other seeds or models, have listed."""
    path = folder / "sweeps" / f"{plan.key}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.parent / ".lock"):
        rows = _read_plan(path)["rows"] if path.exists() else {}
        for run in plan.runs:
            seeds = sorted({*rows.get(run.row, {}).get("seeds", ()), run.seed})
            rows[run.row] = {"label": run.label, "seeds": seeds}
        content = {
            "title": plan.title,
            "rows": {row: rows[row] for row in plan.rows if row in rows},
        }
        write_text(
            path, json.dumps({"format_version": upgrade.FORMAT_VERSION, **content}, indent=1)
        )


def stored_plans(folder: Path) -> list[dict[str, Any]]:
    """Each sweep's `title`, and its `rows` with their `label` and `seeds`.

    A user's own sweeps come first, and then the shipped ones in the papers' order.
    """
    plans = map(_read_plan, sorted(folder.glob(f"sweeps/{'[0-9a-f]' * 10}.json")))
    places = {title: place for place, title in enumerate(sweeps.TITLES)}
    return sorted(plans, key=lambda plan: (places.get(plan["title"], -1), plan["title"]))

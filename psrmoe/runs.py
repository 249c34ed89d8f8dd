"""The run folder: its format, its identity, and the model stored in it."""

import contextlib
import hashlib
import importlib.metadata
import json
import os
import platform
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import orbax.checkpoint as ocp

import psrmoe
from psrmoe.configs.loading import flatten
from psrmoe.data.dataset import Dataset
from psrmoe.errors import InputError
from psrmoe.files import replacing, write_text
from psrmoe.models import custom
from psrmoe.models.denoiser import DenoiserSizes
from psrmoe.models.paednet import MapView
from psrmoe.models.registry import ModelSpec

FORMAT_VERSION = 1
DATA_CONTENT = "the data's content"
_WRITTEN = (
    *("metrics.json", "reference.json", "internals.npz", "confusion.png"),
    *("model", "checkpoints", "events"),
)
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "scipy")


def _idle_keys(config: Mapping[str, Any]) -> tuple[str, ...]:
    """The prefixes of the keys that cannot change this config's result."""
    data, model, view = config["data"], config["model"], config["psr"]["view"]
    paednet, rgafnet = model["name"] == "paednet", model["name"] == "rgafnet"
    denoiser = paednet and model["denoiser"] != "none"
    copamoe = paednet and model["denoiser"] == "copamoe"
    routed = copamoe and not model["static_conv"]
    matters = {
        ("train.checkpoint_every", "data.manifest", "model.code"): False,
        ("data.cwru_",): data["name"] == "cwru",
        ("data.pu_",): data["name"] == "pu",
        ("data.split_seed",): data["split"] != "time",
        ("psr.", "model.denoiser"): paednet,
        ("psr.rows", "psr.lags"): view == "lag",
        ("psr.size",): view == "resized",
        ("model.denoiser_channels", "train.denoiser_steps", "train.joint_steps"): denoiser,
        ("model.static_conv",): copamoe,
        ("model.perturbation",): routed,
        ("train.entropy_weight",): routed or rgafnet,
        ("train.route_balance_weight", "train.stable_share"): rgafnet,
    }
    return tuple(key for keys, used in matters.items() if not used for key in keys)


def settings_of(config: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that decide a config's result. A whole float is an int, since 0 dB is 0.0 dB."""
    config = json.loads(
        json.dumps(config),
        parse_float=lambda text: int(float(text)) if float(text).is_integer() else float(text),
    )
    idle = _idle_keys(config)
    return {key: value for key, value in flatten(config).items() if not key.startswith(idle)}


def identity(record: Mapping[str, Any]) -> dict[str, Any]:
    """All that decides a run's result."""
    code = {"the model's code": record["code"]} if record["code"] else {}
    return settings_of(record["config"]) | code | {DATA_CONTENT: record["data"]["digest"][:16]}


def short_hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:10]


def describe_code(config: Mapping[str, Any]) -> str | None:
    """The name of a user's own model, and a hash of its file."""
    code = config["model"]["code"]
    return f"{custom.locate(code)[1]} {custom.source_hash(code)[:10]}" if code else None


def describe_run(config: Mapping[str, Any], data: Dataset) -> dict[str, Any]:
    """The content of `config.json`."""
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {
        "format_version": FORMAT_VERSION,
        "config": config,
        "code": describe_code(config),
        "labels": list(data.labels),
        "rate_hz": data.rate_hz,
        "data": {"name": data.name, "digest": data.digest(), "sha256": data.hashes},
        "versions": {"psrmoe": psrmoe.__version__, "python": platform.python_version(), **versions},
    }


def default_workdir(record: Mapping[str, Any]) -> Path:
    model, data = record["config"]["model"]["name"], record["data"]["name"]
    return Path("runs") / f"{model}-{data}-{short_hash(identity(record))}"


def model_spec(config: Mapping[str, Any], classes: int, code: Callable | None = None) -> ModelSpec:
    """`code` builds a custom model. The path in a stored config is never followed."""
    model = config["model"]
    denoiser = DenoiserSizes(
        kind=model["denoiser"],
        channels=model["denoiser_channels"],
        static_conv=model["static_conv"],
        perturbation=model["perturbation"],
    )
    return ModelSpec(
        name=model["name"],
        classes=classes,
        window=config["data"]["window"],
        dtype=config["train"]["dtype"],
        view=MapView(**config["psr"]),
        denoiser=None if model["denoiser"] == "none" else denoiser,
        standardize=config["data"]["standardize"],
        test_views=model["test_views"],
        width=model["width"],
        code=code,
    )


def local_orbax() -> ocp.options.MultiprocessingOptions:
    """Options under which Orbax waits for no other process: all hold the same weights."""
    import jax

    me = jax.process_index()
    return ocp.options.MultiprocessingOptions(
        primary_host=me, active_processes={me}, barrier_sync_key_prefix=f"process{me}"
    )


def _array_checkpointer() -> ocp.Checkpointer:
    options = local_orbax()
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=options)
    return ocp.Checkpointer(handler, multiprocessing_options=options)


class RunFolder:
    """Each file appears whole or not at all, so a run can be killed at any point."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self.checkpoints = self.path / "checkpoints"
        self.events = self.path / "events"

    def _read_json(self, name: str) -> dict[str, Any]:
        try:
            content = json.loads((self.path / name).read_text(encoding="utf-8"))
            version = content["format_version"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self.path} is not a psrmoe run: its {name} cannot be read ({error})."
            ) from None
        if version != FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, and this psrmoe reads "
                f"{FORMAT_VERSION}. Upgrade psrmoe."
            )
        return content

    def _write_json(self, name: str, content: Mapping[str, Any]) -> None:
        text = json.dumps(
            {"format_version": FORMAT_VERSION, **content}, indent=1, ensure_ascii=False
        )
        write_text(self.path / name, text + "\n")

    def owns(self, path: Path) -> bool:
        """Whether `path` is, or lies in, something that the run wrote."""
        own = (self.path.resolve() / name for name in ("config.json", *_WRITTEN))
        return any(map(path.resolve().is_relative_to, own))

    def record(self) -> dict[str, Any]:
        return self._read_json("config.json")

    def check(self, record: Mapping[str, Any]) -> None:
        """Refuse a folder that holds another run, or files that a run would overwrite."""
        if (self.path / "config.json").exists():
            old, new = identity(self.record()), identity(record)
            changed = [key for key in new if key in old and old[key] != new[key]]
            if changed:
                lines = [f"{key}: {old[key]} there, {new[key]} now" for key in changed]
                heading = f"{self.path} holds a run with a different config. Use another --workdir."
                raise InputError("\n  ".join([heading, *lines]))
            return
        for name in _WRITTEN:
            if (self.path / name).exists():
                raise InputError(
                    f"{self.path} is not a psrmoe run, and a run would overwrite its {name}. "
                    "Use another --workdir."
                )

    @contextlib.contextmanager
    def claim(self, record: Mapping[str, Any]) -> Iterator[None]:
        """Start or continue this run here, as the only writer."""
        self.check(record)
        lock = filelock.FileLock(self.path / ".lock", blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"Another process is training in {self.path}.") from None
        except OSError as error:
            raise InputError(
                f"Cannot write to the workdir {self.path}: {error.strerror}."
            ) from None
        try:
            self.check(record)  # Another process may have started a run since the first check.
            if not (self.path / "config.json").exists():
                self._write_json("config.json", record)
            yield
        finally:
            lock.release()

    def metrics(self) -> dict[str, Any] | None:
        """The results, which are there only when the run has finished."""
        return self._read_json("metrics.json") if (self.path / "metrics.json").exists() else None

    def save_metrics(self, metrics: Mapping[str, Any]) -> None:
        self._write_json("metrics.json", metrics)

    def save_internals(self, arrays: Mapping[str, Any]) -> None:
        with replacing(self.path / "internals.npz") as partial, partial.open("wb") as file:
            np.savez_compressed(file, **arrays)

    def internals(self) -> dict[str, np.ndarray]:
        try:
            with np.load(self.path / "internals.npz", allow_pickle=False) as arrays:
                return dict(arrays)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"internals.npz cannot be read ({error}).") from None

    def reference(self) -> dict[str, Any]:
        """What the model's training data looked like, and what it answers to a fixed probe."""
        return self._read_json("reference.json")

    def save_model(self, weights: Mapping[str, Any], reference: Mapping[str, Any]) -> None:
        self._write_json("reference.json", reference)
        arrays = {name.replace("/", "."): np.asarray(value) for name, value in weights.items()}
        _array_checkpointer().save(self.path / "model", arrays, force=True)

    def load_model(self) -> dict[str, np.ndarray]:
        if not (self.path / "model").is_dir():
            raise InputError(f"{self.path} has no model yet. Run its command again to finish it.")
        try:
            arrays = _array_checkpointer().restore(self.path / "model")
        except Exception as error:  # Orbax and TensorStore have no common error type.
            raise InputError(f"The model in {self.path} is damaged: {error}") from None
        return {name.replace(".", "/"): value for name, value in arrays.items()}

"""A run's folder: who may write to it, and each file in it."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from psrmoe.base.errors import DamagedError, InputError, brief
from psrmoe.base.files import is_text, replacing, write_text
from psrmoe.runs import upgrade
from psrmoe.runs.identity import GUARDED_SPLIT, STARTING_WEIGHTS, identity

METRICS, MODEL, REFERENCE, INTERNALS = "metrics.json", "model", "reference.json", "internals.npz"
TESTED, CONFUSION = "tested", "confusion.png"  # The first is the model from before a refit.
_WRITTEN = (
    METRICS,
    REFERENCE,
    INTERNALS,
    CONFUSION,
    MODEL,
    TESTED,
    "checkpoints",
    "events",
    "refit",
)
_REBUILD = "Run its command again to rebuild it."


def _checksum(reference: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps([reference["data"], reference["probe"]]).encode()).hexdigest()


@contextlib.contextmanager
def _rebuildable() -> Iterator[None]:
    try:
        yield
    except DamagedError as error:
        raise DamagedError(f"{error} {_REBUILD}") from None


class RunFolder:
    """Each file appears whole or not at all, so a run can be killed at any point."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"A run's folder must be a path, not a {type(path).__name__}.")
        self.path = Path(path).expanduser().absolute()
        if not is_text(str(self.path)):
            raise InputError(f"Orbax cannot use {self.path}, whose name is not UTF-8. Rename it.")
        self.checkpoints = self.path / "checkpoints"
        self.events = self.path / "events"
        self.refit = self.path / "refit"  # The checkpoints and events of that training

    def _write_json(self, name: str, content: Mapping[str, Any]) -> None:
        stored = {"format_version": upgrade.FORMAT_VERSION, **content}
        write_text(self.path / name, json.dumps(stored, indent=1, ensure_ascii=False) + "\n")

    def owns(self, path: Path) -> bool:
        """Whether `path` is, or lies in, something that the run wrote."""
        own = (self.path.resolve() / name for name in ("config.json", *_WRITTEN))
        return any(map(path.resolve().is_relative_to, own))

    def started(self) -> bool:
        return (self.path / "config.json").exists()

    def record(self) -> dict[str, Any]:
        if not self.started():
            raise InputError(f"{self.path} is not a psrmoe run: it has no config.json.")
        try:
            return upgrade.read(self.path / "config.json", "config.json")
        except DamagedError as error:
            raise InputError(f"{self.path} is not a psrmoe run that can be read: {error}") from None

    def check(self, record: Mapping[str, Any]) -> None:
        """Refuse a folder that holds another run, or files that a run would overwrite."""
        if self.started():
            old, new = identity(self.record()), identity(record)
            # A key that only one has is idle in the other, because of some key that both have.
            changed = [key for key in new if key in old and old[key] != new[key]]
            changed = changed or [
                k for k in (GUARDED_SPLIT, STARTING_WEIGHTS) if old.get(k) != new.get(k)
            ]
            if changed:
                lines = [f"{key}: {old.get(key)} there, {new.get(key)} now" for key in changed]
                heading = f"{self.path} holds a run with a different config. Use another --workdir."
                raise InputError("\n  ".join([heading, *lines]))
            return
        for name in _WRITTEN:
            if os.path.lexists(self.path / name):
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
            if not self.started():
                self._write_json("config.json", record)
            yield
        finally:
            lock.release()

    def lacking(self, refit: bool) -> list[str]:
        """What a finished run holds, with or without a `refit`, but is missing or damaged here."""
        readers: dict[str, Callable[[], object]] = {
            MODEL: self.load_model,
            REFERENCE: self.reference,
            INTERNALS: self.internals,
            METRICS: self.metrics,
        }
        if refit:
            readers[TESTED] = lambda: self.load_model(TESTED)
        whole = []
        for name, read in readers.items():
            with contextlib.suppress(DamagedError):
                whole += [name] * (read() is not None)
        return [name for name in readers if name not in whole]

    def metrics(self) -> dict[str, Any] | None:
        """The results, which are there only when the run has finished."""
        if not (self.path / METRICS).exists():
            return None
        with _rebuildable():
            return upgrade.read(self.path / METRICS, METRICS)

    def save_metrics(self, metrics: Mapping[str, Any]) -> None:
        self._write_json(METRICS, metrics)

    def save_internals(self, arrays: Mapping[str, Any]) -> None:
        with replacing(self.path / INTERNALS) as partial, partial.open("wb") as file:
            np.savez_compressed(file, **arrays)

    def internals(self) -> dict[str, np.ndarray]:
        try:
            with np.load(self.path / INTERNALS, allow_pickle=False) as stored:
                needed = {name: stored[name] for name in ("features", "labels", "snr_db")}
                return needed | {name: stored[name] for name in stored if name not in needed}
        except Exception as error:  # ZIP, zlib and NumPy's header parser each raise their own.
            raise DamagedError(f"{INTERNALS} cannot be read ({brief(error)}). {_REBUILD}") from None

    def reference(self) -> dict[str, Any]:
        """What the model's training data looked like, and what it answers to a fixed probe."""
        with _rebuildable():
            stored = upgrade.read(path := self.path / REFERENCE, REFERENCE)
            if stored["sha256"] not in (None, _checksum(stored)):
                raise DamagedError(f"{path} is damaged: its content does not match its checksum.")
        return stored

    def save_reference(self, reference: Mapping[str, Any]) -> None:
        self._write_json(REFERENCE, {**reference, "sha256": _checksum(reference)})

    def discard(self, *names: str) -> None:
        """Remove results before their model is replaced, so that they are never taken for its."""
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    def save_model(self, weights: Mapping[str, Any], name: str = MODEL) -> None:
        from psrmoe.training import arrays

        arrays.save(self.path / name, {k.replace("/", "."): v for k, v in weights.items()})

    def load_model(self, name: str = MODEL) -> dict[str, np.ndarray]:
        if not (self.path / name).is_dir():
            raise DamagedError(f"{self.path} has no {name}/. Run its command again to finish it.")
        from psrmoe.training import arrays

        with _rebuildable():
            return {k.replace(".", "/"): v for k, v in arrays.load(self.path / name).items()}

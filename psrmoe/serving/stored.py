"""A run's predictor as StableHLO in the cache. With it, `predict` imports no Flax or Orbax."""

import contextlib
import hashlib
from pathlib import Path

import jax
import numpy as np

import psrmoe
from psrmoe import runs
from psrmoe.base import cache
from psrmoe.base.files import replacing
from psrmoe.base.shapes import Array
from psrmoe.dsp.platforms import only_for
from psrmoe.runs.folder import MODEL
from psrmoe.serving.model import CHUNK, Served

_KEPT = 32  # Predictors, of which the least recently used go first
_DIGEST = 32  # Bytes


def _key(folder: runs.RunFolder) -> str:
    """It changes with any byte of the run's model or config, and with the code that reads them."""
    digest = hashlib.sha256(f"{jax.__version__} {jax.default_backend()}".encode())
    digest.update(str(jax.config.values["jax_default_matmul_precision"]).encode())
    code = Path(psrmoe.__file__).parent.rglob("*.py")
    for path in folder.path / "config.json", *sorted([*(folder.path / MODEL).rglob("*"), *code]):
        if path.is_file():
            digest.update(path.name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def _program(folder: runs.RunFolder) -> bytes:
    path = cache.cache_dir() / "predictors" / _key(folder)
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[_DIGEST:]).digest() == stored[:_DIGEST]:
            path.touch()
            return stored[_DIGEST:]
    from psrmoe.serving.loading import load

    model = load(folder.path)
    with only_for(jax.default_backend()):
        chunk = jax.ShapeDtypeStruct((CHUNK, model.window), np.float32)
        program = bytes(jax.export.export(jax.jit(model.predictor))(chunk).serialize())
    with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as partial:
            partial.write_bytes(hashlib.sha256(program).digest() + program)
        for old in sorted(path.parent.iterdir(), key=lambda p: -p.stat().st_mtime)[_KEPT:]:
            old.unlink()
    return program


class StoredModel(Served):
    """One of psrmoe's own models. It gives the probabilities that `psrmoe.load` does."""

    def __init__(self, folder: runs.RunFolder) -> None:
        record, self._program = folder.record(), jax.export.deserialize(bytearray(_program(folder)))
        window = record["config"]["data"]["window"]
        super().__init__(record["labels"], record["rate_hz"], window, folder.reference()["data"])

    def predictor(self, windows: Array) -> Array:
        return self._program.call(windows)

"""A researcher's own Flax module, named as `FILE.py:NAME`. It runs only when they name it."""

import contextlib
import hashlib
import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.errors import InputError, suggestion
from psrmoe.models.network import Network, weights_of
from psrmoe.models.registry import ModelSpec


def locate(code: str) -> tuple[Path, str]:
    """The file and the name in `FILE.py:NAME`."""
    file, _, name = code.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise InputError(f"Name a model's code as FILE.py:CLASS, not {code!r}.")
    if not (path := Path(file).expanduser().absolute()).is_file():
        raise InputError(f"There is no file {path}, which should hold the model {name}.")
    return path, name


def source_hash(code: str) -> str:
    return hashlib.sha256(locate(code)[0].read_bytes()).hexdigest()


@contextlib.contextmanager
def _blaming(file: str) -> Iterator[None]:
    """Turn any error of the user's program into a message, with their line."""
    try:
        yield
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        where = f"{file}, line {lines[-1]}," if lines else file
        raise InputError(f"The model in {where} failed: {type(error).__name__}: {error}") from None


def load_code(code: str) -> Callable[..., nnx.Module]:
    """Run the file, which can import its neighbours, and return what it defines under the name."""
    path, name = locate(code)
    spec = importlib.util.spec_from_file_location(f"psrmoe_custom_{path.stem}", path)
    assert spec and spec.loader  # Any file that ends in .py has both.
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    with _blaming(str(path)):
        spec.loader.exec_module(module)
    if not callable(found := getattr(module, name, None)):
        raise InputError(f"{path} defines no {name}.{suggestion(name, vars(module))}")
    return found


def checked_network(spec: ModelSpec) -> Network:
    """The network of `spec`. A model from the user's code is first held to the contract."""
    if spec.code is None:
        return Network(spec)
    with _blaming(getattr(sys.modules.get(spec.code.__module__), "__file__", "your code")):
        network = Network(spec)
        if not isinstance(network.abstract.model, nnx.Module):
            raise TypeError("NAME(classes, window, rngs=rngs) must give a flax.nnx.Module")
        weights = weights_of(network.abstract)
        if odd := [name for name, value in weights.items() if value.dtype != jnp.float32]:
            raise TypeError(f"its arrays must be float32, but {odd[0]} is {weights[odd[0]].dtype}")
        if not network.parameters:
            raise TypeError("it has no nnx.Param to train")
        windows = jax.ShapeDtypeStruct((3, spec.window), jnp.float32)
        logits = jax.eval_shape(lambda w, x: network.bind(w).model(x), weights, windows)
        if (shape := getattr(logits, "shape", type(logits).__name__)) != (3, spec.classes):
            raise ValueError(
                f"3 windows must give logits of shape (3, {spec.classes}), not {shape}"
            )
    return network

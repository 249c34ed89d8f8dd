"""A researcher's own code, as a class or as `FILE.py:NAME`. It runs only when they name it."""

import contextlib
import dataclasses
import hashlib
import inspect
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from psrmoe.base.errors import InputError, suggestion

# Stands for the file of a class that has none to be loaded from, such as one in a notebook.
IN_MEMORY = "<python>"


@dataclasses.dataclass(frozen=True)
class Code:
    build: Callable[..., Any]
    identity: str  # Its name and a hash, so that edited code gets another run


def locate(code: str) -> tuple[Path, str]:
    """The file and the name in `FILE.py:NAME`."""
    file, _, name = code.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise InputError(f"Name a model's code as FILE.py:CLASS, not {code!r}.")
    if not (path := Path(file).expanduser().absolute()).is_file():
        raise InputError(f"There is no file {path}, which should hold the model {name}.")
    return path, name


def identity_of(code: str) -> str:
    """It reads the file, and does not run it."""
    path, name = locate(code)
    return f"{name} {hashlib.sha256(path.read_bytes()).hexdigest()[:10]}"


def _substance(value: Any, module: str, seen: set[int]) -> Iterator[Any]:
    """What a class or function does: its instructions, and what they use from its own module."""
    if isinstance(value, types.CodeType):
        yield value.co_code, value.co_names
        parts = list(value.co_consts)
    elif isinstance(value, tuple | list | dict | frozenset):
        parts = sorted(value, key=repr) if isinstance(value, frozenset) else list(value)
        parts += value.values() if isinstance(value, dict) else []
    elif isinstance(value, str | bytes | int | float | types.NoneType):
        yield value
        return
    elif id(value) in seen or getattr(value, "__module__", None) != module:
        yield getattr(value, "__qualname__", type(value).__qualname__)
        return
    elif inspect.isclass(value):
        own = {k: v for k, v in vars(value).items() if inspect.isroutine(v) or k[0] != "_"}
        parts = [value.__bases__, own]
    elif inspect.isfunction(function := inspect.unwrap(value)):
        used = inspect.getclosurevars(function)
        defaults = function.__defaults__, function.__kwdefaults__
        parts = [
            function.__code__,
            defaults,
            dict(sorted({**used.globals, **used.nonlocals}.items())),
        ]
    else:
        parts = [type(value), getattr(value, "__dict__", None)]
    for part in parts:
        yield from _substance(part, module, seen | {id(value)})


def given(model: Any) -> tuple[str | None, Code | None]:
    """For `model=` in Python: its text in the config, and its code if that is loaded already."""
    if model is None or isinstance(model, str):
        return model, None
    if not (inspect.isclass(model) or inspect.isfunction(model)):
        raise InputError(
            "model must be a name, FILE.py:CLASS, a class or a function, not an instance of "
            f"{type(model).__name__}. Pass its arguments as model.options."
        )
    module, name = sys.modules.get(model.__module__), model.__name__
    file = getattr(module, "__file__", None) or IN_MEMORY
    if model.__module__ == "__main__" or getattr(module, name, None) is not model:
        file = IN_MEMORY
    substance = repr(list(_substance(model, model.__module__, set())))
    identity = f"{name} {hashlib.sha256(substance.encode()).hexdigest()[:10]}"
    reference = f"{file}:{name}"
    return reference, Code(model, identity if file == IN_MEMORY else identity_of(reference))


@contextlib.contextmanager
def blaming(file: str) -> Iterator[None]:
    """Turn any error of the user's program into a message, with their line."""
    try:
        yield
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        where = f"{file}, line {lines[-1]}," if lines else file
        raise InputError(f"The model in {where} failed: {type(error).__name__}: {error}") from None


def load(code: str) -> Code:
    """Run the file, which can import its neighbours, and return what it defines under the name."""
    path, name = locate(code)
    module = types.ModuleType(f"psrmoe_custom_{path.stem}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    with blaming(str(path)):
        # An import would take its cached bytecode, even after a quick edit of the same length.
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    if not callable(found := getattr(module, name, None)):
        raise InputError(f"{path} defines no {name}.{suggestion(name, vars(module))}")
    return Code(found, identity_of(code))

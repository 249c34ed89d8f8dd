"""What every reader does around its library. Sizes are checked before any samples are unpacked."""

import contextlib
import importlib
import math
import warnings
from collections.abc import Iterable, Iterator
from types import ModuleType

from psrmoe.base.errors import InputError, brief

MOST_SAMPLES = 2**30


def require_size(shapes: Iterable[tuple[int, ...]], itemsize: int = 8) -> None:
    import psutil

    shapes = list(shapes)
    if (longest := max((n for shape in shapes for n in shape), default=0)) > MOST_SAMPLES:
        raise InputError(f"it claims {longest:,} samples a channel, and the limit is 2**30")
    size = itemsize * sum(map(math.prod, shapes))
    if 2 * size > psutil.virtual_memory().available:
        raise InputError(f"it claims {size / 1e9:,.1f} GB of samples, too much for the free memory")


@contextlib.contextmanager
def parsing(kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, PermissionError):
        raise
    except Exception as error:  # A damaged file can raise nearly anything in a parser.
        raise InputError(f"it is truncated, or not {kind} ({brief(error)})") from None


def extra(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(f'its format needs {name}: pip install "psrmoe[formats]"') from None

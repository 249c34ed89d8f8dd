"""What every plot shares. Users' text stays text: a label such as "$5" is not a formula."""

import contextlib
import math
import textwrap
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from psrmoe.files import replacing

_STYLE: dict[Any, Any] = {"text.parse_math": False, "font.size": 9, "axes.titlesize": 9.5}
_MARKERS = "osD^vP"


def short(text: str, width: int = 24) -> str:
    return textwrap.fill(text, width, max_lines=2, placeholder="...")


def look(number: int) -> dict[str, Any]:
    """A colour and marker that tell up to 60 series apart."""
    return {"color": f"C{number % 10}", "marker": _MARKERS[(number + number // 10) % len(_MARKERS)]}


@contextlib.contextmanager
def panels(
    path: Path, title: str, count: int, columns: int, size: tuple[float, float]
) -> Iterator[tuple[Figure, list[Axes]]]:
    """`count` axes of `size` inches each, saved as a PNG when the block ends."""
    columns = min(columns, count)
    lines = math.ceil(count / columns)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        width = max(6.5, size[0] * columns)
        figure = Figure(figsize=(width, size[1] * lines + 0.4), layout="constrained")
        figure.suptitle(textwrap.fill(title, int(11 * width), replace_whitespace=False))
        yield figure, [figure.add_subplot(lines, columns, i + 1) for i in range(count)]
        with replacing(path) as partial:
            figure.savefig(partial, format="png", dpi=110)


def legend(figure: Figure, handles: list[Any], labels: list[str]) -> None:
    figure.legend(
        handles, [short(x, 36) for x in labels], loc="outside right center", frameon=False
    )

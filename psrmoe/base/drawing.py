"""What every plot shares. Users' text stays text: a label such as "$5" is not a formula."""

import contextlib
import itertools
import math
import os
import textwrap
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from psrmoe.base import glyphs
from psrmoe.base.files import replacing

_STYLE: dict[Any, Any] = {"text.parse_math": False, "font.size": 9, "axes.titlesize": 9.5}
_MARKERS = "osD^vP"
_SOFTWARE = "psrmoe"


def short(text: str, width: int = 24) -> str:
    """On two lines at most. A longer name keeps both ends, as names often differ only there."""
    if len(lines := textwrap.wrap(text := glyphs.legible(text), width)) > 2:
        lines = [lines[0], "..." + text[3 - width :]]
    return "\n".join(lines)


def is_plot(path: Path) -> bool:
    """Whether psrmoe drew it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return f"tEXtSoftware\0{_SOFTWARE}".encode() in file.read(128)


def free_path(folder: Path, stem: str, taken: Container[str] = ()) -> Path:
    """`STEM.png`, or else `STEM-2.png` and so on: the first that holds nothing but an old plot."""
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    paths = (folder / f"{name}.png" for name in names if f"{name}.png".casefold() not in taken)
    return next(path for path in paths if not os.path.lexists(path) or is_plot(path))


def look(number: int) -> dict[str, Any]:
    """A colour and marker that tell up to 60 series apart."""
    return {"color": f"C{number % 10}", "marker": _MARKERS[(number + number // 10) % len(_MARKERS)]}


@contextlib.contextmanager
def panels(
    path: Path,
    title: str,
    count: int,
    columns: int,
    size: tuple[float, float],
    room: tuple[float, float, float, float] | None = None,
) -> Iterator[tuple[Figure, list[Axes]]]:
    """`count` axes of `size` inches each, saved as a PNG when the block ends.

    `room` is the inches to leave on the left, below, on the right and above. Finding them by
    measuring the text takes a third of the time.
    """
    columns = min(columns, count)
    lines = math.ceil(count / columns)
    with matplotlib.rc_context(_STYLE):
        width = max(6.5, size[0] * columns)
        height = size[1] * lines + 0.4
        figure = Figure(figsize=(width, height), layout=None if room else "constrained")
        if room:
            left, below, right, above = room
            edges = left / width, below / height, 1 - right / width, 1 - above / height
            figure.subplots_adjust(*edges, hspace=0.45)
        figure.suptitle(textwrap.fill(title, int(11 * width), replace_whitespace=False))
        yield figure, [figure.add_subplot(lines, columns, i + 1) for i in range(count)]
        for text in (texts := figure.findobj(Text)):
            text.set_text(glyphs.legible(text.get_text()))
        for text in texts:
            text.set_fontfamily(glyphs.families)
        with replacing(path) as partial, partial.open("wb") as file:
            figure.savefig(file, format="png", dpi=110, metadata={"Software": _SOFTWARE})


def legend(figure: Figure, handles: list[Any], labels: list[str]) -> None:
    figure.legend(
        handles, [short(x, 36) for x in labels], loc="outside right center", frameon=False
    )

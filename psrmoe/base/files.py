"""Write files whole, and keep users' text as text in them."""

import contextlib
import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

# A spreadsheet runs a cell that starts so. An apostrophe in front makes it text.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
unfinished: set[Path] = set()  # What is being written now


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which becomes `path` only if the block succeeds."""
    partial = path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}.partial")
    unfinished.add(partial)
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(f"Cannot write {path}: {os.strerror(error.errno)}.") from None
        raise
    finally:
        unfinished.discard(partial)
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        # A file name that is not UTF-8 gets escapes, which JSON reads back as they were.
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def is_text(name: str) -> bool:
    """Whether a name from the file system is Unicode, and not bytes in some other encoding."""
    return not re.search("[\ud800-\udfff]", name)


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """The rows as CSV, in which no text is a formula. Numbers must be passed as numbers."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def unguarded(cell: str) -> str:
    """The text that `csv_text` wrote as `cell`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell

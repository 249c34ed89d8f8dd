"""One file of any format, compressed."""

import bz2
import contextlib
import gzip
import lzma
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from psrmoe.base.errors import InputError
from psrmoe.reading.guards import MOST_SAMPLES, parsing

_STREAMS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
SUFFIXES = (*_STREAMS, ".zip")
_MOST_BYTES = 2 * MOST_SAMPLES


def _open(path: Path) -> tuple[str, IO[bytes]]:
    """The name and the content of what is inside."""
    if opener := _STREAMS.get(path.suffix.lower()):
        return path.stem, opener(path)
    with zipfile.ZipFile(path) as archive:
        inside = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX/" not in n]
        if len(inside) != 1:
            raise InputError(f"it is an archive of {len(inside)} files. Unpack it")
        return inside[0], archive.open(inside[0])


@contextlib.contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with parsing("a compressed file"):
            name, source = _open(path)
            inner = Path(folder, "content" + PurePosixPath(name).suffix.lower())
            with source, inner.open("wb") as target:
                if inner.suffix in (*SUFFIXES, ".tar"):
                    raise InputError("it holds another archive. Unpack it")
                while block := source.read(1 << 22):
                    if target.write(block) and target.tell() > _MOST_BYTES:
                        raise InputError("it unpacks to over 2 GiB, the limit. Unpack it yourself")
        yield inner

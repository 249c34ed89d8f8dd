"""Recognise what an earlier export wrote, which is all that a later one may replace."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

from psrmoe import edge
from psrmoe.base.errors import InputError
from psrmoe.serving.joining import joined_source

_FACTS = {"format_version", "labels", "rate_hz", "window", "reference"}
_STAMP = "# The SHA-256 of the lines above, by which psrmoe knows that they are unedited: "
# The first release's edge module has no stamp.
_FIRST_EDGE = "30758e62a78abcf6397a6e41cad240bed83c0d8a9a5e5cd195f53bf711f3030f"


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def edge_source() -> str:
    source = joined_source(edge) + "\n\n"
    return f"{source}{_STAMP}\n# {_hash(source)}\n"


def is_edge(path: Path) -> bool:
    source, _, stamp = path.read_text(encoding="utf-8").partition(_STAMP)
    return _hash(source) == (stamp.strip("#\n ") or _FIRST_EDGE)


def is_facts(path: Path) -> bool:
    return json.loads(path.read_bytes()).keys() >= _FACTS


def _is_onnx(path: Path) -> bool:
    import onnx

    return {
        entry.key for entry in onnx.load_from_string(path.read_bytes()).metadata_props
    } >= _FACTS


def _is_stablehlo(path: Path) -> bool:
    import jax

    return jax.export.deserialize(bytearray(path.read_bytes())).fun_name == "probabilities"


def require_replaceable(path: Path, *tests: Callable[[Path], bool]) -> None:
    """Refuse a file that passes none of the `tests`, by default those for an exported model."""
    if not os.path.lexists(path) or (path.is_file() and not path.stat().st_size):
        return
    for is_ours in (tests or (_is_onnx, _is_stablehlo)) if path.is_file() else ():
        with contextlib.suppress(Exception):  # A parser raises anything on a file of another kind.
            if is_ours(path):
                return
    raise InputError(
        f"{path} exists, and is not as an export wrote it. Move it, or give --out another name."
    )

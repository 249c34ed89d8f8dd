"""Paderborn University: one archive a bearing, with 20 recordings under each of four conditions."""

import dataclasses
import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from psrmoe.data.dataset import Example
from psrmoe.data.download import RemoteFile
from psrmoe.errors import InputError

URLS = (
    "https://groups.uni-paderborn.de/kat/BearingDataCenter/{name}",
    "https://zenodo.org/records/15845309/files/{name}?download=1",
)
RATE_HZ = 64_000.0
RPM = {"N15_M07_F10": 1500, "N09_M07_F10": 900, "N15_M01_F10": 1500, "N15_M07_F04": 1500}
SHA256 = {"K001": "0f119ebdb28fb2f4d9fac1beb1319429f63f7ae1256c23c872f280f3560918e5"}
_RECORDINGS = 20


@dataclasses.dataclass(frozen=True)
class Task:
    classes: dict[str, tuple[str, ...]]  # The bearings of each class
    conditions: tuple[str, ...]
    test_recording: int | None = None


_HEALTHY = ("K001", "K002", "K003", "K004", "K005", "K006")
_OUTER = ("KA04", "KA15", "KA16", "KA22", "KA30")
TASKS = {
    # RGAF-Net, Table 3
    14: Task(
        {"healthy": _HEALTHY}
        | {code: (code,) for code in (*_OUTER, "KB23", "KB24", "KB27")}
        | {"KI04+KI14": ("KI04", "KI14")}
        | {code: (code,) for code in ("KI16", "KI17", "KI18", "KI21")},
        conditions=("N09_M07_F10",),
    ),
    # PaEDNet, on the bearings of the data set's own three-class task
    3: Task(
        {
            "healthy": _HEALTHY[:5],
            "outer": _OUTER,
            "inner": ("KI04", "KI14", "KI16", "KI18", "KI21"),
        },
        conditions=tuple(RPM),
        test_recording=20,
    ),
}
PARTS = tuple(code for codes in TASKS[14].classes.values() for code in codes)


def files(part: str) -> list[RemoteFile]:
    name, known = f"{part}.rar", SHA256.get(part)
    urls = tuple(url.format(name=name) for url in URLS)
    return [RemoteFile("pu", name, urls, known and f"sha256:{known}", 160)]


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    """The MAT files of an archive or an unpacked folder, one at a time. Nothing is written."""
    if path.is_dir():
        yield from ((file.name, file.read_bytes()) for file in sorted(path.rglob("*.mat")))
        return
    try:
        import libarchive
    except (OSError, AttributeError, TypeError):  # How it fails without the system's library
        raise InputError(
            f"Reading {path} needs the libarchive library. Install it (on Debian: libarchive13), "
            f"or unpack the archive to PSRMOE_DATA/pu/{path.stem}."
        ) from None
    try:
        with libarchive.file_reader(str(path)) as archive:
            for entry in archive:
                if entry.isfile and entry.pathname.lower().endswith(".mat"):
                    yield Path(entry.pathname).name, b"".join(entry.get_blocks())
    except libarchive.ArchiveError as error:
        raise InputError(
            f"Cannot read {path}: it is truncated, or not a RAR archive ({error.msg}). "
            "Delete it and download it again."
        ) from None


def _vibration(content: bytes) -> np.ndarray:
    from scipy.io import loadmat

    variables = loadmat(io.BytesIO(content), simplify_cells=True)
    (struct,) = (value for name, value in variables.items() if not name.startswith("__"))
    signals = {channel["Name"]: channel["Data"] for channel in struct["Y"]}
    samples = np.asarray(signals["vibration_1"], np.float32).ravel()
    if not np.isfinite(samples).all():
        raise ValueError("it has samples that are not finite")
    return samples


def examples(part: str, paths: dict[str, Path], notes: list[str]) -> Iterator[Example]:
    """Every recording of one bearing, labelled with its code."""
    seen = set()
    for name, content in _members(paths[f"{part}.rar"]):
        match = re.fullmatch(rf"({'|'.join(RPM)})_{part}_\d+\.mat", name)
        if not match or name in seen:
            continue
        seen.add(name)
        try:
            samples = _vibration(content)
        except Exception as error:  # A damaged file can raise nearly anything in SciPy's parser.
            notes.append(
                f"Left out {name}, which cannot be read ({type(error).__name__}: {error})."
            )
            continue
        yield Example(name, samples, part, name, part, match[1], RPM[match[1]])
    if len(seen) < len(RPM) * _RECORDINGS:
        notes.append(f"{part} has {len(seen)} of its {len(RPM) * _RECORDINGS} recordings.")


def recording_number(example: Example) -> int:
    return int(example.name.removesuffix(".mat").rsplit("_", 1)[1])

"""Paderborn University: one archive a bearing, with 20 recordings under each of four conditions."""

import dataclasses
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.data import public
from psrmoe.data.dataset import Dataset, Example
from psrmoe.data.download import RemoteFile
from psrmoe.data.entry import Entry

URLS = (
    "https://groups.uni-paderborn.de/kat/BearingDataCenter/{name}",
    "https://zenodo.org/records/15845309/files/{name}?download=1",
)
RATE_HZ = 64_000.0
RPM = {"N15_M07_F10": 1500, "N09_M07_F10": 900, "N15_M01_F10": 1500, "N15_M07_F04": 1500}
SHA256 = {
    "K001": "0f119ebdb28fb2f4d9fac1beb1319429f63f7ae1256c23c872f280f3560918e5",
    "K002": "1040da8b74d169c4e8c8545afa335d7a3a320bcaf36a471250c3e434bc4caffd",
    "K003": "d7d1edf6047fac088efe118198abd0856c5280dd8653496fbac9a5d877180f1e",
    "K004": "97242542046cf3ce286c13e12d8df11f618a53365efe592750e2047256345333",
    "K005": "2faf0ee4ee66055bcc066e5b6d9ed9fc44638b2c1ea397a279261103aa83caaa",
    "K006": "250b8e0ef18082163ae4003cd7f50e6daa3061b3a095e226378910da55b78b94",
    "KA04": "6fc317157e2cd4cb55bc54d6fac1b1753f8ab31abcccd1ac68cbfb78e5e8299d",
    "KA15": "2914d003a7a7a23425a825f03f09b2dede8e0f53c266e0b3ad90aa6b98958b7b",
    "KA16": "3e300d2e3402b47a18ce9c75694d3146f6e4b5f86bcd1d159f4938221fb261b6",
    "KA22": "95790035ebe5a69bb298f93a7f4fc64769f0baeffd04a2cbb3ff5b4af8608642",
    "KA30": "cbe1810281a7cbd28d5ad0372cc392c910744709d46d4db501a45eeea18dd518",
    "KB23": "a07e976b285438c33492650c4f5b28250a49e7855990191b30b6bcb541831c6c",
    "KB24": "ae5928ee2ed02773e3787aeceaae73074b15ff3ae158cd932c7a6865fbc9c1ff",
    "KB27": "738b9c332b31038ab051f60a7e1ceec5612f28449254cccda6154ae14655e4aa",
    "KI04": "8fde861a9ceac4b41fe8a030b4c5bbb4b9b9af0590d9338a8de0150b4661be77",
    "KI14": "16911b5f8c723b568b6aa69397b00796fea41e43bf627a1a0158a7294f2b7a60",
    "KI16": "f7f4ce4feffc3ae799f92289cdea7708d2cf6e154ad5382f9f4c2c8bed890c44",
    "KI17": "d80dbdb612cfaeb7ba1ffe6387c52c4d938084b2466e55d96a5528aff4d8b084",
    "KI18": "37b9b17c392d033f0b14c35bf0fd19ea878909299cdc8c517e2226f794048615",
    "KI21": "1e3c563fa1d1564e3586736189b2e0807688389b549944af4a06908485c1d5bf",
}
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
    name = f"{part}.rar"
    urls = tuple(url.format(name=name) for url in URLS)
    return [RemoteFile("pu", name, urls, f"sha256:{SHA256[part]}", 160)]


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


PUBLISHED = public.Published("pu", __doc__, RATE_HZ, PARTS, files, examples)


def load(classes: int, conditions: Sequence[str] = ()) -> Dataset:
    """The task with 3 or 14 classes, under `conditions` or else the task's own."""
    task = TASKS[classes]
    label_of = {code: label for label, codes in task.classes.items() for code in codes}

    def select(example: Example) -> Example | None:
        if example.condition not in (conditions or task.conditions):
            return None
        held_out = recording_number(example) == task.test_recording
        return dataclasses.replace(example, label=label_of[example.bearing], held_out=held_out)

    return public.load(PUBLISHED, list(label_of), tuple(task.classes), select)


ENTRY = Entry(
    "PU",
    load,
    keys=("pu_classes", "pu_conditions"),
    settings={
        "": {"data.window": 2048, "data.split": "recording"},
        "rgafnet": {
            "data.pu_classes": 14,
            "data.shares": (7.0, 2.0, 1.0),
            "noise.train_snr_db": (2.0, 0.0, -2.0),
            "noise.test_snr_db": (-4.0,),
        },
        "rgafnet,paper": {"data.split": "time"},
    },
    folds={
        "bearing": [
            {"data.test_bearings": x} for x in zip(*TASKS[3].classes.values(), strict=True)
        ],
        "condition": [{"data.test_conditions": (condition,)} for condition in RPM],
    },
    usual_channels=lambda path: ("vibration_1",),
)

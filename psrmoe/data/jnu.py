"""Jiangnan University: a healthy bearing, and three faults at three speeds. Ten classes."""

from collections.abc import Iterator
from pathlib import Path

from psrmoe.data import public
from psrmoe.data.dataset import Dataset, Example
from psrmoe.data.download import RemoteFile
from psrmoe.data.entry import Entry
from psrmoe.reading import read_recording

URL = (
    "https://raw.githubusercontent.com/ClarkGableWang/JNU-Bearing-Dataset/"
    "75b33611b51649d1da8ff5999397899420753e5b/{name}"
)
RATE_HZ = 50_000.0
# By file: the state of the bearing, the speed in rpm, and the MD5.
FILES = {
    "n600_3_2.csv": ("normal", 600, "0e9e08bc1ded3d93ee3f5b9cb8b2613c"),
    "n800_3_2.csv": ("normal", 800, "519b0bc94d7c9fe996099a5389b3488d"),
    "n1000_3_2.csv": ("normal", 1000, "2dd117c214b0351babdb9ceca90efd3d"),
    "ib600_2.csv": ("inner", 600, "1d49a9e027f15a9bfce987a9207615d2"),
    "ib800_2.csv": ("inner", 800, "72da039339c2c46d2b832d6be12e0617"),
    "ib1000_2.csv": ("inner", 1000, "94f8aa807c5ee59462b230c83322404a"),
    "ob600_2.csv": ("outer", 600, "dd11ccff8089bb6a8fa67ebdf4e03341"),
    "ob800_2.csv": ("outer", 800, "b770eb7461b14ed031625bca1a8a6c88"),
    "ob1000_2.csv": ("outer", 1000, "2f4594cbc1092525dc7212ec40ba1050"),
    "tb600_2.csv": ("roller", 600, "7fa40a7f5baef74d7b5469d5011d1a8b"),
    "tb800_2.csv": ("roller", 800, "08568291b6a7973c76549a98d411d93d"),
    "tb1000_2.csv": ("roller", 1000, "e6df120ff66e43b54adbe017a9bc92d8"),
}
PARTS = ("all",)


def _label(state: str, rpm: int) -> str:
    return state if state == "normal" else f"{state} {rpm}"


LABELS = tuple(dict.fromkeys(_label(state, rpm) for state, rpm, _ in FILES.values()))


def files(part: str) -> list[RemoteFile]:
    return [
        RemoteFile(
            "jnu", name, (URL.format(name=name),), f"md5:{md5}", 15 if state == "normal" else 5
        )
        for name, (state, _, md5) in FILES.items()
    ]


def examples(part: str, paths: dict[str, Path], notes: list[str]) -> Iterator[Example]:
    for name, (state, rpm, _) in FILES.items():
        samples = read_recording(paths[name], rate=RATE_HZ).samples
        yield Example(name, samples, _label(state, rpm), name, state, str(rpm), rpm)


PUBLISHED = public.Published("jnu", __doc__, RATE_HZ, PARTS, files, examples)


def load() -> Dataset:
    return public.load(PUBLISHED, PARTS, LABELS)


ENTRY = Entry(
    "JNU",
    load,
    protocol="rgafnet",
    settings={"rgafnet": {"data.shares": (7.0, 2.0, 1.0)}, "rgafnet,paper": {"data.stride": 100}},
)

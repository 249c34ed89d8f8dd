"""Case Western Reserve University: ten classes at the drive end, under four loads."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.data import public
from psrmoe.data.dataset import Dataset, Example
from psrmoe.data.download import RemoteFile
from psrmoe.data.entry import Entry
from psrmoe.edge import resample
from psrmoe.reading import mat

URL = "https://engineering.case.edu/sites/default/files/{name}"
RATE_HZ = 12_000.0
# No file states its rate. Left at 48 kHz, the normal class could be told by its rate alone.
NORMAL_RATE_HZ = 48_000.0
RPM = (1797, 1772, 1750, 1730)  # by load, in horsepower
# Each class's file at load 0; those at loads 1 to 3 follow it. Sizes are in thousandths of an inch.
FIRST_FILE = {
    "normal": 97,
    "inner 007": 105,
    "inner 014": 169,
    "inner 021": 209,
    "ball 007": 118,
    "ball 014": 185,
    "ball 021": 222,
    "outer 007": 130,
    "outer 014": 197,
    "outer 021": 234,
}
SHA256 = {
    97: "16bf48babcf1c7ac224bc1a81cd9eafdb27e42d5cf559761907e067e8eeadf3c",
    98: "37e6612c05e65c415dcfa2ab27a3fda648a5863160fa898b884a14743044e045",
    99: "4b97e6b5361f45efb6951dc3b1aebcdb3b89cb69d0f96d6f5c297dd9f45eee75",
    100: "88a5990cb541320e91505a1d72139e1993500ffe6e292a451011667f4138ca78",
    105: "f80b0ea04fd06b372a0eaec7c056543ea37e4bb4727a5b173d2a5bacd2aa9cab",
    106: "e5cec7cdd138e6cd1deb9ed8634e5aaa9bc1bd7094ddc075bff606580eb6e883",
    107: "111ba8996a115684661a13c913bd74d8029a59294492f88aec7b03e175fdd388",
    108: "d415f0e65128bfa0b118c2051c988fb0dc6ce3e4c8aa45fdc5ad1d0967462e7d",
    118: "b00628f8dd8d1d930af77fa465d1e5cdb385fe259489053f91f3680bda7f640e",
    119: "bc72d9df7668219e004a0f711232b23ec0aed393eb9bd8f9f5483426f6b51330",
    120: "e0b7a584c49af52335ff0904a97d4afcf02d045625c582de63a7c85ce10b489c",
    121: "52f686e984ba8e9b04a047a57416271cdb322cee57ee105dce58926a24b966cb",
    130: "35a095307d0971477049b343a1b5981dde465a58fb7f233ad89b035068c1717d",
    131: "7883f7b83beadc54b2f301767f9145ce07055707182fb0278fdf0a6bb53ce3cb",
    132: "17a69ed5d2270b42532e678e35bbe2fa04a2cc413cf2bf9e88c7692de8662d18",
    133: "53f076cb0d905cf46bffaee7736abce8224ffed777deed03c0c863d762a90c71",
    169: "f5448673725c4ea2735fe7d3fe4b16ad82b217eac6b62c4bf351c4549b0a5229",
    170: "bcb73a5208b67265468232a2e342f53719850901671d0ee28494f3af97621f46",
    171: "63d0fdc1a68e64610ddfaf56a9c224d6137ab7b5c0d318eea1d542b9e5ffc029",
    172: "f75170ceef70d5da475671de0d2e52a0acd9b3883ad422b6deaf2907d888ba24",
    185: "5bea2c60f177215ba3ec4ae287faf745d7e14aed1a12efe9e37b27c27044bafc",
    186: "1b3b6f3ad38e891feaa8026fe957b34f62f9082785089cc74f6878acdfe88ec5",
    187: "0f1338cce89beb5c8d8e5e154579bc576354e7c7d1617ebd1759662c6f3100b2",
    188: "1981614324d653c2522bea68fd4fd87e337495b117d12596db67abd1e10e7443",
    197: "fa571b47cd942f9514a920b403fb7c053cd442bb2963a360a96d0f61432f03e9",
    198: "dbd58e4585ca8f8332c708b15936987ec0990ca701359fd2483dae2719df5b49",
    199: "ca4e6407fdb68845a6973da6028477911a62d018580063749fe956441be95cf2",
    200: "2526483d2701220a700df8e6c9db0c527641b0887225907f4096610dd7120f4b",
    209: "9f723d6d9d2eba714c6dc50f99321dffa73d8b1e4d3605675b2c2251511eff80",
    210: "596692397e77e129a00f7b7a61c4c3ffd6c7a59979b89039e7f70a7431cce1c7",
    211: "8296a02ee489c2d16cbd9fc278ca2e29b22475cec70ebe840558c78b6b743dc1",
    212: "bfe13761f545a26b217db897a12d27e16fec74306aa86ade8dbdc8ebe587c253",
    222: "fcc0ee740fa123b1f4683f555458891719efb2857afd9fdee63e8fde0ed14469",
    223: "7287410fd2217e3b332c5ab4732a68963be046d7d17bd40efa41cabe6a0514e5",
    224: "8a16894c2ff4d6bcdb9f4c345c0d5f13737b3bd6d15015d6b566c86e7a3ee7b7",
    225: "ece92fa141af03473fdfca80d00d9112472a20340224514e79979c6ddc97a6cf",
    234: "ebcbdb96612e8085bbdbf81f0e5e8e8a8d1a693d1ec559c4894f7792771aa9b2",
    235: "667e4bf1f213f92d10dca71d494ad002d8fd22bfd8004b31a4c71ccf0d764b66",
    236: "c411d6d9826cba8073430555dc833e05fcbe4c38535f3eb7f03c525ea6797589",
    237: "233d1edb2daa963658369119e389e30f02aca551dd7bb028ab33e7ba63edfd20",
}
PARTS = tuple(f"load{load}" for load in range(len(RPM)))


def _numbers(part: str) -> dict[str, int]:
    return {label: first + PARTS.index(part) for label, first in FIRST_FILE.items()}


def files(part: str) -> list[RemoteFile]:
    return [
        RemoteFile("cwru", f"{n}.mat", (URL.format(name=f"{n}.mat"),), f"sha256:{SHA256[n]}", 3.3)
        for n in _numbers(part).values()
    ]


def examples(part: str, paths: dict[str, Path], notes: list[str]) -> Iterator[Example]:
    load = PARTS.index(part)
    for label, number in _numbers(part).items():
        # By its full name: file 99 also holds the variables of file 98.
        name, variable = f"{number}.mat", f"X{number:03d}_DE_time"
        try:
            samples = mat.read_variables(paths[name]).get(variable)
            if samples is None or not np.isfinite(samples).all():
                raise InputError(f"it is truncated or another file, as it has no sound {variable}")
        except InputError as error:
            raise InputError(f"Cannot read {paths[name]}: {error}. Download it again.") from None
        rate_hz = NORMAL_RATE_HZ if label == "normal" else RATE_HZ
        samples = resample(samples.ravel().astype(np.float32), rate_hz, RATE_HZ)
        yield Example(name, samples, label, name, label, str(load), RPM[load])


PUBLISHED = public.Published("cwru", __doc__, RATE_HZ, PARTS, files, examples)


def load(loads: Sequence[int], classes: int = 10) -> Dataset:
    """Ten classes, or four: each fault type, with its three sizes as three bearings."""
    label_of = {name: name if classes == 10 else name.split()[0] for name in FIRST_FILE}
    return public.load(
        PUBLISHED,
        [PARTS[load] for load in sorted(set(loads))],
        tuple(dict.fromkeys(label_of.values())),
        lambda example: dataclasses.replace(example, label=label_of[example.label]),
    )


# Each fault size is another bearing. There is only one healthy one.
_BY_TYPE = {"data.cwru_classes": 4, "data.split_in_time": ("normal",)}
ENTRY = Entry(
    "CWRU",
    load,
    keys=("loads", "cwru_classes"),
    folds={
        "bearing": [
            _BY_TYPE | {"data.test_bearings": (f"inner {size}", f"ball {size}", f"outer {size}")}
            for size in ("007", "014", "021")
        ],
        "condition": [{"data.loads": (0, 1, 2, 3), "data.test_conditions": (x,)} for x in "0123"],
    },
    # File 99 also holds the variables of file 98.
    usual_channels=lambda path: (f"X{path.stem:0>3}_DE_time", "DE_time"),
)

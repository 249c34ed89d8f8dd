"""Small files in the layouts of the public data sets."""

import io
import struct
import zlib

import numpy as np
from scipy.io import savemat

from psrmoe.data import cwru, jnu, pu


def signal(name, length=600):
    return np.random.default_rng(zlib.crc32(name.encode())).standard_normal(length).round(5)


def write_cwru(folder, load=0):
    folder.mkdir(parents=True, exist_ok=True)
    for label, first in cwru.FIRST_FILE.items():
        n, length = first + load, 2400 if label == "normal" else 600
        # The previous file's variable comes first, as in the real 99.mat.
        names = [f"X{n - 1:03d}_DE_time", f"X{n:03d}_FE_time", f"X{n:03d}_DE_time"]
        savemat(folder / f"{n}.mat", {name: signal(name, length)[:, None] for name in names})


def write_jnu(folder):
    folder.mkdir(parents=True)
    for name in jnu.FILES:
        np.savetxt(folder / name, signal(name), "%.5f")


def pu_mat(name):
    channels = np.zeros((1, 3), [("Name", "O"), ("Type", "O"), ("Data", "O"), ("Unit", "O")])
    for i, channel in enumerate(["force", "vibration_1", "torque"]):
        channels[0, i] = channel, 4, signal(name if i == 1 else channel)[None], ""
    content = io.BytesIO()
    savemat(content, {name: {"Info": {"Revision": 1}, "X": np.arange(600), "Y": channels}})
    return content.getvalue()


def pu_members(code, numbers=(1, 2, 10, 20)):
    names = (f"{condition}_{code}_{n}" for condition in pu.RPM for n in numbers)
    return {f"{code}/{name}.mat": pu_mat(name) for name in names} | {f"{code}/{code}.pdf": b"%PDF"}


def rar(members):
    """A RAR 4 archive with its members stored uncompressed."""

    def block(kind, flags, body=b""):
        header = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    archive = b"Rar!\x1a\x07\x00" + block(0x73, 0, bytes(6))
    for name, data in members.items():
        facts = len(data), len(data), 3, zlib.crc32(data), 0x50210000, 20, 0x30, len(name), 0o100644
        archive += block(0x74, 0x8000, struct.pack("<IIBIIBBHI", *facts) + name.encode()) + data
    return archive + block(0x7B, 0x4000)


def write_pu(folder, classes):
    folder.mkdir(parents=True)
    for codes in pu.TASKS[classes].classes.values():
        for code in codes:
            (folder / f"{code}.rar").write_bytes(rar(pu_members(code)))

"""Which reader a file gets. Each gives the file's columns, of which one becomes the recording."""

from pathlib import Path

from psrmoe.base.errors import InputError
from psrmoe.reading import hdf5, lvm, mat, npy, packed, parquet, sound, table, tdms, uff, workbook
from psrmoe.reading.columns import Column

BINARY = {
    ".npy": npy.read_npy,
    ".npz": npy.read_npz,
    ".mat": mat.read,
    ".tdms": tdms.read,
    **dict.fromkeys((".wav", ".flac", ".rf64", ".w64", ".aif", ".aiff"), sound.read),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), hdf5.read),
    **dict.fromkeys((".parquet", ".pq"), parquet.read),
    **dict.fromkeys((".uff", ".unv", ".uff58", ".ufb", ".uffb", ".uff58b"), uff.read),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".ods"), workbook.read),
}
# Any other extension means text too, but a search of a folder takes only these.
_TEXT = (".csv", ".tsv", ".txt", ".dat", ".asc", ".lvm", ".prn", ".tab", ".xls", "")


def is_named_as_recording(path: Path) -> bool:
    suffix = path.suffix.lower()  # Some files are named by a date, with dots.
    return suffix in (*BINARY, *_TEXT, *packed.SUFFIXES) or suffix[1:].isdecimal()


def columns_of(path: Path) -> list[Column]:
    if not path.is_file():
        raise InputError("it is a folder" if path.is_dir() else "there is no such file")
    if path.stat().st_size == 0:
        raise InputError("it is empty")
    suffix = path.suffix.lower()
    if suffix in packed.SUFFIXES:
        with packed.unpacked(path) as inner:
            return columns_of(inner)
    if suffix in BINARY:
        return BINARY[suffix](path)
    # Many programs save text as .xls, and LabVIEW's own format as .txt.
    if workbook.is_workbook(path):
        return workbook.read(path)
    return lvm.read(path) if lvm.is_lvm(path) else table.read(path)

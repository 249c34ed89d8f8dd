"""Each binary format, as its own library writes it."""

import bz2
import gzip
import io
import lzma
import struct
import zipfile
import zlib

import h5py
import nptdms
import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
import pyuff
import soundfile
from scipy.io import savemat

from psrmoe import InputError, read_recording

RATE = 25_600
X, Y = np.random.default_rng(0).uniform(-0.9, 0.9, (2, 3000)).astype(np.float32)
HUGE = 2**30 + 1


def wav(path):
    soundfile.write(path, np.stack([X, Y], axis=1), RATE, "PCM_24")


def npz(path):
    np.savez_compressed(path, x=X, y=Y, fs=RATE, rate=25, note=np.array({}, object))


def mat(path):
    savemat(
        path, {"a": {"x": X, "fs": 1000}, "b": {"deep": {"y": Y}, "fs": RATE}}, do_compression=True
    )


def h5(path):
    with h5py.File(path, "w") as file:
        file["slow/x"], file["run/y"] = X, Y
        file.attrs["fs"], file["run/y"].attrs["Sample Rate"], file.attrs["rate"] = 1000, RATE, 25


def parquet(path):
    time = np.datetime64("2024-05-01", "ns") + np.arange(len(X)) * 10**9 // RATE
    pyarrow.parquet.write_table(
        pyarrow.table({"x": X, "y": Y, "at": time, "who": ["a"] * len(X)}), path
    )


def tdms(path):
    with nptdms.TdmsWriter(path) as writer:
        timing = {"wf_increment": 1 / RATE}
        writer.write_segment(
            [nptdms.ChannelObject("g", n, v, timing) for n, v in (("x", X), ("y", Y))]
        )


def uff(path):
    place = dict(rsp_node=1, rsp_dir=1, ref_node=1, ref_dir=1, orddenom_spec_data_type=0)
    sets = [
        dict(type=58, binary=0, func_type=kind, id1=name, data=values.astype(float), **place)
        | dict(x=np.arange(len(X)) / RATE, abscissa_spec_data_type=axis, ordinate_spec_data_type=12)
        for name, values, kind, axis in (("spectrum", X, 2, 18), ("x", X, 1, 17), ("y", Y, 1, 17))
    ]
    sets[1] |= {"abscissa_spacing": 1}  # The last lists its times.
    pyuff.UFF(str(path)).write_sets(sets, mode="overwrite")


WRITERS = [wav, npz, mat, h5, parquet, tdms, uff]


def written(writer, folder):
    writer(path := folder / f"file.{writer.__name__}")
    return path


@pytest.mark.parametrize("writer", WRITERS)
def test_a_channel_comes_with_its_own_rate(writer, tmp_path):
    path = written(writer, tmp_path)
    path = path.rename(path.with_name(path.name.upper()))
    recording = read_recording(path, 1 if writer is wav else "Y")
    np.testing.assert_allclose(recording.samples, Y, atol=1e-6)
    assert (recording.rate_hz, recording.samples.dtype) == (RATE, np.float32)
    assert read_recording(path, 0, rate=500).rate_hz == 500
    with pytest.raises(InputError, match=r"holds 2 signals\. Choose a channel"):
        read_recording(path)


@pytest.mark.parametrize("share", [0.02, 0.7])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_truncated_file_is_refused(writer, share, tmp_path):
    path = written(writer, tmp_path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        read_recording(path, 0, RATE)


def test_a_streamed_wav_has_no_length_and_is_whole(tmp_path):
    content = bytearray(written(wav, tmp_path).read_bytes())
    struct.pack_into("<I", content, content.index(b"data") + 4, 0xFFFF_FFFF)
    (tmp_path / "streamed.wav").write_bytes(content)
    assert len(read_recording(tmp_path / "streamed.wav", 0).samples) == len(X)


def npy_header(shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|i1", "fortran_order": False, "shape": shape}
    )
    return header.getvalue()


def test_a_small_file_that_claims_too_many_samples_is_refused_unread(tmp_path):
    (tmp_path / "a.npy").write_bytes(npy_header((HUGE,)))
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("x.npy", npy_header((HUGE,)))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (HUGE,), "i1", compression="gzip")
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file.create_dataset("x", (HUGE, 1), "i1", compression="gzip")
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3".ljust(124) + b"\0\2IM")
    packed = zlib.compress(struct.pack("<II", 14, HUGE) + bytes(100))
    (tmp_path / "b.mat").write_bytes(
        b"MATLAB 5.0".ljust(124) + b"\0\1IM" + struct.pack("<II", 15, len(packed)) + packed
    )
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(2 * HUGE)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=r"2\*\*30"):
            read_recording(path, rate=RATE)
    (tmp_path / "wide.npy").write_bytes(npy_header((2**29, 2**20)))
    with pytest.raises(InputError, match="too much for the free memory"):
        read_recording(tmp_path / "wide.npy", 0, RATE)


class Planted:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_pickles_are_never_loaded(save, tmp_path):
    save(tmp_path / "x", np.array([Planted(tmp_path / "ran")] * 100))
    (path,) = tmp_path.iterdir()
    with pytest.raises(InputError, match="pickled objects"):
        read_recording(path, rate=RATE)
    assert not (tmp_path / "ran").exists()


def test_dates_and_a_rate_column_give_the_rate_and_are_not_signals(tmp_path):
    dated = "".join(f"2024-05-01 12:00:00.{i:03d};{x}\n" for i, x in enumerate(X[:900]))
    stated = "".join(f"{x};1500;{RATE}\n" for x in X[:900])
    for text, rate_hz in (f"when;acc\n{dated}", 1000), (f"acc;rpm;Fs [Hz]\n{stated}", RATE):
        (tmp_path / "t.csv").write_text(text)
        recording = read_recording(tmp_path / "t.csv")
        np.testing.assert_array_equal(recording.samples, X[:900])
        assert recording.rate_hz == rate_hz


def test_a_time_of_day_in_four_columns_is_neither_signal_nor_rate(tmp_path):
    micros = 950_000 + np.arange(2560) * 10**6 // RATE
    lines = (f"9,39,{t // 10**6},{t % 10**6},{x}\n" for t, x in zip(micros, X, strict=False))
    (tmp_path / "acc.csv").write_text("".join(lines))
    np.testing.assert_array_equal(read_recording(tmp_path / "acc.csv", rate=RATE).samples, X[:2560])
    with pytest.raises(InputError, match="does not state its sample rate"):
        read_recording(tmp_path / "acc.csv")


@pytest.mark.parametrize("kind", ["RF64", "W64", "AIFF", "FLAC", "WAVEX"])
def test_any_kind_of_sound_file_is_read_whole_or_refused(kind, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", X, RATE, "PCM_16", format=kind)
    np.testing.assert_allclose(read_recording(path).samples, X, atol=1e-4)
    path.write_bytes(path.read_bytes()[:4000])
    with pytest.raises(InputError, match="truncated"):
        read_recording(path)


def test_32_bit_sound_keeps_a_small_signal_on_a_large_offset(tmp_path):
    counts = np.round(50 * X).astype(np.int32)
    soundfile.write(tmp_path / "a.wav", counts + 2**30, RATE, "PCM_32")
    samples = read_recording(tmp_path / "a.wav").samples
    np.testing.assert_array_equal(np.diff(samples) * 2**31, np.diff(counts))


@pytest.mark.parametrize(("unit", "step"), [("ms", 1000 / RATE), ("us", 1e6 / RATE), ("Hz", 0.5)])
def test_a_tdms_step_has_its_unit(tmp_path, unit, step):
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        timing = {"wf_increment": step, "wf_xunit_string": unit}
        writer.write_segment([nptdms.ChannelObject("g", "x", X, timing)])
    if unit == "Hz":
        with pytest.raises(InputError, match="does not state"):
            read_recording(tmp_path / "a.tdms")
    else:
        assert read_recording(tmp_path / "a.tdms").rate_hz == RATE


def test_uff_under_its_other_extension(tmp_path):
    assert read_recording(written(uff, tmp_path).rename(tmp_path / "a.ufb"), "y").rate_hz == RATE


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_compressed_file_of_any_format(tmp_path, suffix, pack):
    text = "".join(f"{i / RATE},{x}\n" for i, x in enumerate(X)).encode()
    for name, content in ("a.csv", text), ("a.tdms", written(tdms, tmp_path).read_bytes()):
        (path := tmp_path / f"{name}.{suffix}").write_bytes(pack.compress(content))
        recording = read_recording(path, "x" if name == "a.tdms" else None)
        np.testing.assert_array_equal(recording.samples, X)
        assert recording.rate_hz == RATE
        path.write_bytes(path.read_bytes()[:-500])
        with pytest.raises(InputError, match="truncated"):
            read_recording(path)


def test_a_zip_must_hold_one_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.write(written(wav, tmp_path), "../folder/a.wav")
    assert read_recording(path, 0).rate_hz == RATE
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", "1")
    with pytest.raises(InputError, match="an archive of 2 files"):
        read_recording(path)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.active.append(["Notes", 3])
    for name, values in sheets.items():
        sheet = book.create_sheet(name)
        for row in (
            ["Pump 3"],
            [],
            ["Time (ms)", "acc"],
            *((i / 25.6, x) for i, x in enumerate(values)),
        ):
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_has_a_table_on_each_sheet(tmp_path):
    recording = read_recording(workbook(tmp_path / "a.xlsx", left=X[:200].tolist()))
    np.testing.assert_array_equal(recording.samples, X[:200])
    assert recording.rate_hz == RATE
    both = workbook(tmp_path / "b.xls", left=X[:200].tolist(), right=Y[:200].tolist())
    np.testing.assert_array_equal(read_recording(both, "right").samples, Y[:200])
    with pytest.raises(InputError, match=r"2 signals. Choose a channel: 1 \(left"):
        read_recording(both)
    with pytest.raises(InputError, match="row 9 is empty"):
        read_recording(
            workbook(tmp_path / "c.xlsx", a=[*X[:5].tolist(), "#DIV/0!", *X[:99].tolist()])
        )


def lvm(step, timed, segments=1):
    lines = ["LabVIEW Measurement\t", "Writer_Version\t2", "***End_of_Header***\t", "\t"]
    for part in np.split(np.arange(600), segments):
        lines += [
            "Channels\t2\t\t",
            f"Samples\t{len(part)}\t{len(part)}\t",
            "X_Dimension\tTime\tTime",
        ]
        lines += [f"Delta_X\t{step}\t{step}\t", "***End_of_Header***", "X_Value\tx\ty\tComment"]
        lines += [f"{f'{i / RATE:.6f}' * timed}\t{X[i]}\t{Y[i]}" for i in part]
    return "\r\n".join(lines)


@pytest.mark.parametrize(
    "text",
    [
        lvm("3.906250E-5", timed=False),
        lvm("3.906250E-5", timed=False, segments=3).replace(".", ","),
        lvm("0.000039", timed=True).replace("\t", ","),
    ],
    ids=["step", "segments", "times"],
)
def test_labview_measurements(tmp_path, text):
    (tmp_path / "a.lvm").write_text(text, newline="")
    for channel in "y", 2:
        recording = read_recording(tmp_path / "a.lvm", channel)
        np.testing.assert_array_equal(recording.samples, Y[:600])
        assert recording.rate_hz == RATE


@pytest.mark.parametrize(
    ("text", "message"),
    [(lvm("0.000020", False), "does not state"), (lvm("1e-4", False)[:5000], "truncated")],
    ids=["rounded step", "cut"],
)
def test_a_labview_file_that_cannot_be_trusted(tmp_path, text, message):
    (tmp_path / "a.lvm").write_text(text, newline="")
    with pytest.raises(InputError, match=message):
        read_recording(tmp_path / "a.lvm", "x")

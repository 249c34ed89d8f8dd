"""Each binary format, as its own library writes it."""

import io
import struct
import zipfile
import zlib

import h5py
import nptdms
import numpy as np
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

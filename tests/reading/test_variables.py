"""Files of arrays and named variables: which is a signal, and whose rate is whose."""

import struct

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from psrmoe import InputError, read_recording

SIGNAL = np.random.default_rng(0).standard_normal(300).round(5)


def test_npy_in_either_orientation(tmp_path):
    for array in np.stack([0 * SIGNAL, SIGNAL]), np.stack([0 * SIGNAL, SIGNAL], axis=1):
        np.save(tmp_path / "a.npy", array)
        np.testing.assert_allclose(
            read_recording(tmp_path / "a.npy", 1, 100).samples, SIGNAL, atol=1e-6
        )


def test_a_shaft_speed_is_not_a_sample_rate(tmp_path):
    savemat(tmp_path / "a.MAT", {"bearing": {"gs": SIGNAL, "sr": 48_828, "rate": 25}})
    assert read_recording(tmp_path / "a.MAT").rate_hz == 48_828
    savemat(tmp_path / "b.mat", {"bearing": {"gs": SIGNAL, "rate": 25}})
    with pytest.raises(InputError, match="does not state"):
        read_recording(tmp_path / "b.mat")


def test_mat_v73(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        for name, value in {"x": SIGNAL[None], "Fs": [[2000.0]]}.items():
            file.create_dataset(name, data=value).attrs["MATLAB_class"] = np.bytes_("double")
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    recording = read_recording(tmp_path / "a.mat")
    np.testing.assert_allclose(recording.samples, SIGNAL, atol=1e-6)
    assert recording.rate_hz == 2000


@pytest.mark.parametrize("name", ["a.npy", "a.mat"])
def test_a_truncated_file(tmp_path, name):
    np.save(tmp_path / "a.npy", SIGNAL)
    savemat(tmp_path / "a.mat", {"x": SIGNAL})
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:1000])
    with pytest.raises(InputError, match=f"{name}: it is truncated"):
        read_recording(tmp_path / name, rate=1)


@pytest.mark.parametrize(
    ("name", "options", "length", "rate_hz"),
    [
        ("cwru/105.mat", {"channel": "DE", "rate": 12_000}, 121_265, 12_000),
        ("uestc/N_1000_5.mat", {}, 139_264, 20_000),
        ("formats/InnerRaceFault_vload_1.mat", {}, 146_484, 48_828),
        ("formats/2004.02.17.12.02.39", {"channel": 0, "rate": 20_000}, 20_480, 20_000),
        ("formats/acc_01400.csv", {"channel": 4, "rate": 25_600}, 2560, 25_600),
    ],
)
def test_real_files(real_data, name, options, length, rate_hz):
    recording = read_recording(real_data(name.split("/")[0]) / name, **options)
    assert (len(recording.samples), recording.rate_hz) == (length, rate_hz)


def v73(path, fill):
    with h5py.File(path, "w", userblock_size=512) as file:
        fill(file)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


def put(group, name, value, kind="double", **attributes):
    dataset = group.create_dataset(name, data=value)
    dataset.attrs.update(MATLAB_class=np.bytes_(kind), **attributes)
    return dataset


def table_object(file):
    put(
        file, "#refs#/b", np.random.default_rng(0).integers(255, size=(1, 900), dtype="u1"), "uint8"
    )
    put(file, "item", np.arange(40, dtype="u4")[None] % 7, "table", MATLAB_object_decode=3)


def test_matlabs_bookkeeping_text_and_flags_are_no_signals(tmp_path):
    with pytest.raises(InputError, match="MATLAB objects, such as a table"):
        read_recording(v73(tmp_path / "a.mat", table_object), rate=1)

    def with_signal(file):
        table_object(file)
        put(file, "note", np.array([*map(ord, "Pump three, at the drive end")], "u2"), "char")
        put(file, "valid", (SIGNAL > 0).astype("u1")[None], "logical")
        cell = [[put(file, "#refs#/c", SIGNAL[None]).ref]]
        file.create_dataset("runs", data=cell, dtype=h5py.ref_dtype).attrs["MATLAB_class"] = b"cell"

    samples = read_recording(v73(tmp_path / "b.mat", with_signal), rate=1).samples
    np.testing.assert_allclose(samples, SIGNAL, atol=1e-6)


def test_an_object_or_a_cube_does_not_block_the_signal_beside_it(tmp_path):
    def element(kind, body):
        return struct.pack("<II", kind, len(body)) + body + bytes(-len(body) % 8)

    def matrix(kind, *parts):
        return element(14, element(6, struct.pack("<II", kind, 0)) + b"".join(parts))

    ids = element(5, struct.pack("<ii", 40, 1)), element(1, b""), element(6, bytes(range(160)))
    opaque = matrix(17, *(element(1, s) for s in (b"s", b"MCOS", b"string")), matrix(13, *ids))
    savemat(path := tmp_path / "a.mat", {"x": SIGNAL, "fs": 2000, "cube": np.ones((4, 5, 6))})
    path.write_bytes(path.read_bytes() + opaque)
    recording = read_recording(path)
    np.testing.assert_allclose(recording.samples, SIGNAL, atol=1e-6)
    assert recording.rate_hz == 2000
    with pytest.raises(InputError, match=r"cube has shape \(4, 5, 6\)"):
        read_recording(path, "cube")


@pytest.mark.parametrize(
    ("others", "rate_hz"),
    [
        ({"tach": {"v": SIGNAL[:99], "fs": 1200}}, None),
        ({"tach": {"v": -SIGNAL, "time": np.arange(300) / 1200}}, None),
        ({"tach": {"v": SIGNAL[:99], "fs": 1200}, "info": {"fs": 5000}}, 5000),
        ({"dt": 1 / 12_000}, 12_000),
        ({"dt_ms": 0.5}, 2000),
        ({"fs_kHz": 25.6}, 25_600),
        ({"fs": 25.6}, None),
        ({"fs": 250, "fs_unit": "kHz"}, 250_000),
        ({"fs": 1000, "sample_rate": 2000}, None),
        ({"fs": 1000, "t": np.arange(300) / 2000}, None),
        ({"x_values": {"increment": 3.90625e-05}}, 25_600),
    ],
)
def test_a_rate_is_the_signals_own_or_is_asked_for(tmp_path, others, rate_hz):
    savemat(tmp_path / "a.mat", {"acc": {"y": SIGNAL}, **others})
    if rate_hz:
        assert read_recording(tmp_path / "a.mat", "y").rate_hz == rate_hz
    else:
        with pytest.raises(InputError, match="Give the rate"):
            read_recording(tmp_path / "a.mat", "y")


def test_the_unit_of_an_hdf5_time_counts(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"], file["time"] = SIGNAL, np.arange(300) / 200
        file["time"].attrs["units"] = "ms"
    assert read_recording(tmp_path / "a.h5").rate_hz == 200_000


def test_a_matrix_of_records_is_not_read_across_them(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).standard_normal((600, 512)))
    with pytest.raises(InputError, match="either axis may be time"):
        read_recording(tmp_path / "a.npy", 0, 1)


@pytest.mark.parametrize(("offset", "size"), [(2**30, 100), (1e5, 1e-3)])
def test_a_large_offset_is_taken_off_before_narrowing(tmp_path, offset, size):
    np.save(tmp_path / "a.npy", offset + size * SIGNAL)
    samples = read_recording(tmp_path / "a.npy", rate=np.float32(1)).samples
    np.testing.assert_allclose(np.diff(samples) / size, np.diff(SIGNAL), atol=1e-5)


@pytest.mark.parametrize("rate", [1e9, float("nan"), "fast"])
def test_a_rate_that_cannot_be(tmp_path, rate):
    np.save(tmp_path / "a.npy", SIGNAL)
    with pytest.raises(InputError, match="must be a positive number of Hz, up to 1e8"):
        read_recording(tmp_path / "a.npy", rate=rate)

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from psrmoe import InputError, read_recording

SIGNAL = np.random.default_rng(0).standard_normal(300).round(5)
TIMES = np.arange(300) / 12_000


def table(row, header="", times=TIMES):
    lines = (
        row.format(i=i, t=t, ms=1e3 * t, x=x)
        for i, (t, x) in enumerate(zip(times, SIGNAL, strict=True))
    )
    return header + "".join(f"{line}\n" for line in lines)


def read(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "signal").write_bytes(text.encode(encoding))
    return read_recording(tmp_path / "signal", **options)


CLEAN = table("{t:.7f},{x}", "time,accel\n")
WITH_TIME = {
    "clean": CLEAN,
    "no header": table("{t:.7f},{x}"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": table("  {t:.7f}   {x:9.5f}", "time accel\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": table('"{t:.7f}"|"{x}"').replace(".", ",").replace("|", ","),
    "title": "Pump 3, drive end\nExported 2024\n\n" + CLEAN,
    "units row": table("{ms:.4f},{x}", "Time,Accel\nms,m/s²\n"),
    "empty rows": CLEAN.replace("\n", "\n,\n\n"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "index column": table("{i},{t:.7f},{x}", ",time,accel\n"),
    "coarse times": table("{t:.4f},{x}", "t,accel\n"),
}


@pytest.mark.parametrize("name", WITH_TIME)
def test_a_table_as_people_save_it(tmp_path, name):
    recording = read(tmp_path, WITH_TIME[name])
    np.testing.assert_array_equal(recording.samples, SIGNAL.astype(np.float32))
    assert (recording.samples.dtype, recording.rate_hz) == (np.float32, 12_000)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_windows_encodings(tmp_path, encoding):
    text = table("{t:.7f};{x};1", "Zeit;Größe;b\n")
    np.testing.assert_allclose(
        read(tmp_path, text, encoding, channel="größe").samples, SIGNAL, atol=1e-6
    )


@pytest.mark.parametrize("text", [table("{x}"), table("{x}").replace(".", ","), table("{i},{x}")])
def test_a_signal_with_no_time_needs_a_rate(tmp_path, text):
    np.testing.assert_allclose(read(tmp_path, text, rate=500).samples, SIGNAL, atol=1e-6)
    with pytest.raises(InputError, match="does not state its sample rate"):
        read(tmp_path, text)


@pytest.mark.parametrize("channel", ["Fan", "fan", 2, "2"])
def test_a_channel_by_name_or_position(tmp_path, channel):
    recording = read(tmp_path, table("{t:.7f},7,{x}", "time,drive,Fan\n"), channel=channel)
    np.testing.assert_allclose(recording.samples, SIGNAL, atol=1e-6)


def with_line(number, line):
    lines = CLEAN.splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number:]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "it is empty"),
        ("just,words\nand,more\n", {}, "no numeric signal"),
        ("\0\1\2\xff" * 50, {}, "not a text table"),
        (table("{x},{x}", "a,b\n"), {}, r"2 signals. Choose a channel: 0 \(a\), 1 \(b\)"),
        (CLEAN, {"channel": "time"}, "not among its signals"),
        (CLEAN, {"rate": -1}, "positive"),
        (with_line(41, "0.0032500,"), {}, "row 41 is empty or not a finite"),
        (with_line(41, "0.0032500,n/a"), {}, "row 41 is empty or not a finite"),
        (with_line(2, "0.0,#DIV/0!"), {}, "row 2 is empty or not a finite"),
        (with_line(2, "about 0,0.5"), {}, "no number at row 2"),
        (with_line(41, ",0.5"), {}, "no number at row 41"),
        (with_line(41, ""), {}, "jumps at row 42"),
        ("5,3\n2,7\n8,1\n" * 9, {"rate": 1}, "decimal comma, or two integers"),
        ("a;b\n" + "1,200;1\n950;2\n-3,100;1\n" * 9, {"rate": 1}, "thousands separator"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, **options)


def test_npy_in_either_orientation(tmp_path):
    for array in np.stack([0 * SIGNAL, SIGNAL]), np.stack([0 * SIGNAL, SIGNAL], axis=1):
        np.save(tmp_path / "a.npy", array)
        np.testing.assert_allclose(
            read_recording(tmp_path / "a.npy", 1, 100).samples, SIGNAL, atol=1e-6
        )


def test_pickled_data_is_never_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.save(tmp_path / "a.npy", np.array([Trap()]), allow_pickle=True)
    with pytest.raises(InputError, match="pickled objects, which are never loaded"):
        read_recording(tmp_path / "a.npy", rate=1)
    assert not (tmp_path / "ran").exists()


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

import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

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
    "comments": "# Pump 3\n" + CLEAN.replace("\n0.01000", "\n# Half way\n0.01000"),
    "footer": CLEAN + "End of data\nMean,0.25\n",
    "header on each page": CLEAN.replace("\n0.0100000", "\ntime,accel\n0.0100000"),
    "gain under the names": CLEAN.replace("accel\n", "accel\nGain,0.1\n"),
    "rate above no header": table("{t:.7f},{x}", "Sample rate,12000\n"),
    "stray quote in a title": '"Pump 3\n' + CLEAN,
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "Unicode minus": CLEAN.replace("-", "\u2212"),
    "an odometer before the time": table("{ms:.4f},{t:.7f},{x}", "revs,time,accel\n"),
    "remarks": table("{t:.7f},{x}", "time,accel,comment\n").replace("\n0.01", ",knock\n0.01"),
    "time of day": table("{x};31.12.2024 10:11:1{t:.7f}", "accel;when\n"),
    "date and time apart": table("2024-03-01 10:11:1{t:.7f} {x}", "time accel\n"),
    "no units": CLEAN.replace("accel\n", "accel\n-,-\n"),
    "negatives in brackets": re.sub(r",-(.*)", r",(\1)", CLEAN),
    "trailing minus": re.sub(r",-(.*)", r",\1-", CLEAN),
    "full-width digits": CLEAN.replace("0.1", "０．１"),
    "dates and empty rows": table("2024-03-01T10:11:1{t:.7f},{x}\n,", "when,accel\n") + "End",
    "dates and Unicode minus": table("2024\0{i:03d}T10:11:1{t:.6f},{x}", "when,accel\n")
    .replace("-", "\u2212")
    .replace("\0", "-"),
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


THREE = table("{t:.7f}|{x}|{x}7")


@pytest.mark.parametrize(
    ("header", "delimiter"),
    [
        ("# time de fe", " "),
        ("#time de fe", " "),
        ("% time,de,fe", ","),
        ("# time, de, fe", " "),
        ("Time (s) DE (g) FE (g)", " "),
        ("Time [s]   DE side [m/s^2]   FE side", "   "),
        ("time de fe\n(s) (g) (g)", " "),
        ("time\tde\tfe\nGain\t1\t1", "\t"),
        ("Name\ttime\tde\tfe\nGain\t1\t2\t1\nValues", "\t"),
    ],
)
def test_names_stand_over_their_own_columns(tmp_path, header, delimiter):
    recording = read(tmp_path, f"{header}\n{THREE.replace('|', delimiter)}", channel="de")
    np.testing.assert_array_equal(recording.samples, SIGNAL.astype(np.float32))
    assert recording.rate_hz == 12_000


@pytest.mark.parametrize(
    ("text", "channel"),
    [
        (table("{x},{x}9", "0,1\n"), 0),  # As pandas numbers them
        (table('"{i}",{x},{x}9', '"de","fe"\n'), "de"),  # R has no name for its row names.
        (table("{x}9\t{x}\t{x}8", "Gain\t1\t1\t1\nValues\n"), "1"),
        (",".join(map(str, SIGNAL)), None),
        ("accel;" + ";".join(map(str, SIGNAL)).replace(".", ",") + "\n", None),
        ("\n".join(" ".join(map(str, row)) for row in (TIMES, SIGNAL)), None),
    ],
)
def test_other_layouts(tmp_path, text, channel):
    samples = read(tmp_path, text, channel=channel, rate=500).samples
    np.testing.assert_array_equal(samples, SIGNAL.astype(np.float32))


@pytest.mark.parametrize("name", ["Overall", "Infeed", "Nanometres", "Erratic"])
def test_a_name_that_starts_like_a_missing_value_is_a_name(tmp_path, name):
    recording = read(tmp_path, table("{x}", f"Pump 3\n{name}\n"), channel=name, rate=1)
    np.testing.assert_array_equal(recording.samples, SIGNAL.astype(np.float32))


def test_two_columns_of_integers_under_a_title_are_not_one_of_decimals(tmp_path):
    counts = np.random.default_rng(0).integers(1000, 3000, (600, 2))
    text = "Logger v1\n" + "".join(f"{a},{b}\n" for a, b in counts)
    np.testing.assert_array_equal(read(tmp_path, text, channel=1, rate=1).samples, counts[:, 1])


@given(
    st.sampled_from(",;\t| "),
    st.sampled_from(["", "Title\n", "\n\n", "Run 7\nOperator: none\n"]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.booleans(),
    st.integers(40, 3000),
)
def test_any_table_in_blocks_of_any_size_gives_what_was_written(
    delimiter, title, end, comma, block
):
    text = table("{t:.7f}\0{x:.5f}\0{x:.2f}", "time\0de\0fe\n").replace("\0", delimiter)
    text = title + (text.replace(".", ",") if comma and delimiter != "," else text)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr("psrmoe.reading.table._BLOCK_CHARACTERS", block)
        recording = read(Path(folder), text.replace("\n", end) + "The end", channel="de")
    np.testing.assert_array_equal(recording.samples, SIGNAL.astype(np.float32))
    assert recording.rate_hz == 12_000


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
        ("a;b\n" + "1,200;1\n950;2\n-3,100;1\n" * 9, {"rate": 1, "channel": "a"}, "thousands"),
        ("a;b\n" + "1.200;1\n950;2\n-3.145;1\n" * 9, {"rate": 1, "channel": "a"}, "thousands"),
        ("Logger\n" + "2483,2174\n2873,2792\n1208,1495\n" * 9, {"rate": 1}, "or two integers"),
        (table("{t:.7f},{x}").replace(".", ","), {"rate": 1}, "both separate cells and mark"),
        (with_line(41, "0.0032500,0,5"), {}, "row 41 has more numbers"),
        (with_line(41, '0.0032500,"0.5'), {}, "row 41 has a quote that is not closed"),
        ("\n\n" + with_line(41, "0.0032500,").replace("\n", "\n\n"), {}, "row 83 is empty"),
        (with_line(41, "0.0032500,9.9e37"), {}, r"row 41 is 9.9e\+37, which marks an overload"),
        (table("{x}", "accel\nabout 0.1257\n"), {"rate": 1}, "row 2 is empty"),
        (table("{x}", '0.5\n""\n'), {"rate": 1}, "row 2 is empty"),
        (CLEAN + "0.025", {}, "row 302 is empty"),
        ("0.5\n0.25\nbad\n" + table("{x}"), {"rate": 1}, "row 3 is empty"),
        (table("{t:.7f},{x} g", "time,accel\n"), {}, "no numeric signal"),
        (table("{x},{x}", "a,b\n10,100\n"), {"channel": 0, "rate": 1}, "row 2 holds only whole"),
        (table("{x} {x}", "left motor right\n"), {"channel": "motor"}, "no row of names lines up"),
        (("0.5,0.25," * 50 + "\n") * 20, {"channel": 1, "rate": 1}, "one record in each row"),
        (("0.5,0.25," * 200 + "\n") * 900, {"channel": 1, "rate": 1}, "one record in each row"),
        (table("{x}," + "0.5 0.25 " * 300, "id,record\n"), {"rate": 1}, "one record in each row"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, **options)

import numpy as np
import pytest

from psrmoe import InputError
from psrmoe.data import manifest

CLEAN = "path,label,rate\nin/a.npy,good,12000\nin/b.npy,défaut,12000\nin/c.npy,défaut,24000\n"


@pytest.fixture
def load(tmp_path):
    (tmp_path / "in").mkdir()
    signals = np.random.default_rng(0).standard_normal((3, 4000))
    for name, signal in zip("abc", signals, strict=True):
        np.save(tmp_path / "in" / f"{name}.npy", signal)
    np.savetxt(tmp_path / "a_in_other_units.csv", 9.81 * signals[0], "%.4f")
    np.save(tmp_path / "flat.npy", np.ones(4000))

    def load(text, encoding="utf-8"):
        (tmp_path / "manifest.csv").write_bytes(text.encode(encoding))
        return manifest.load(tmp_path / "manifest.csv")

    return load


def test_mixed_rates_go_to_the_lowest(load):
    data = load(CLEAN)
    assert (data.labels, data.rate_hz) == (("défaut", "good"), 12_000)
    assert sorted(len(e.samples) for e in data.examples) == [2000, 4000, 4000]
    assert set(data.hashes) == {"in/a.npy", "in/b.npy", "in/c.npy"}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", ";").replace("000", "000,0").replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace("path,label,rate", " Path , LABEL , Rate (Hz)"), "utf-8"),
        ("Pump survey, May\n\n" + CLEAN.replace("\n", "\n,,\n"), "utf-8"),
        (CLEAN.replace("/", "\\").replace("12000", "12 kHz").replace("24000", "24 000"), "utf-8"),
        (CLEAN.replace("12000", '"12,000"').replace("24000", "24.000"), "utf-8"),
        (CLEAN.replace("c.npy,défaut", "c.npy,Défaut "), "utf-8"),
        (CLEAN.replace("good", "good\u00a0\u200b"), "utf-8"),
        ("\n".join(CLEAN.splitlines()[i] for i in (0, 3, 1, 2)), "utf-8"),
    ],
)
def test_a_manifest_as_people_save_it(load, text, encoding):
    assert load(text, encoding).digest() == load(CLEAN).digest()


def test_labels_are_any_text(load):
    data = load('path,label,rate\nin/a.npy,NA,1\nin/b.npy,007,1\nin/c.npy,"=1+1, <b>",1\n')
    assert data.labels == ("007", "=1+1, <b>", "NA")


def test_rows_with_no_label_are_counted_and_left_out(load):
    data = load(CLEAN + "gone.npy,,12000\nin/a.npy, ,12000\n")
    assert data.digest() == load(CLEAN).digest()
    assert "Left out 2 with no label: row 5, 6." in data.notes


@pytest.mark.parametrize("path", ["in/a.npy", "./in/../in/a.npy", "a_in_other_units.csv"])
def test_a_recording_listed_twice_is_used_once(load, path):
    assert load(CLEAN + f"{path},good,12000\n").digest() == load(CLEAN).digest()


def test_edited_data_changes_the_digest(load, tmp_path):
    before = load(CLEAN).digest()
    np.save(tmp_path / "in/a.npy", np.load(tmp_path / "in/a.npy") + (np.arange(4000) == 3000))
    assert load(CLEAN).digest() != before


def test_one_error_names_every_bad_row(load):
    rows = [
        "gone.npy,good,1",
        "in/a.npy,défaut,12000",
        "flat.npy,good,1",
        "in/a.npy,good,fast",
        ",good,1",
    ]
    with pytest.raises(InputError) as error:
        load(CLEAN + "\n".join(rows))
    for part in [
        "row 5: Cannot read",
        "no such file",
        "(row 6) is the same recording as in/a.npy (row 2), under two labels",
        "row 7: flat.npy is constant",
        "row 8: The rate 'fast' is not a positive number",
        "row 9: It has no path",
    ]:
        assert part in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("défaut", "good"), r"only one class, 'good' \(row 2, 3, 4\)"),
        (CLEAN.replace("label", "class"), "columns `path` and `label`"),
        (CLEAN.replace("12000", '"250,000"'), "ambiguous"),
        (CLEAN.replace("good", "good, mostly"), "row 2 has more cells than the header"),
        ("path,label\n", "No row has a label"),
        (CLEAN.replace("good", "Unknown"), "row 2: 'Unknown' is the verdict for a file"),
    ],
)
def test_unusable_manifests(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


NOTED = "path,label,rate,notes\nin/a.npy,good,1,{}\nin/b.npy,bad,1,\nin/c.npy,odd,1,{}\n"


@pytest.mark.parametrize("closing", ["", 'a 6"', '"fine"'])
def test_a_stray_quote_swallows_no_row(load, closing):
    with pytest.raises(InputError, match="row 2 has a quote that is not closed"):
        load(NOTED.format('"noisy', closing))


def test_a_note_can_have_quotes_and_lines_of_its_own(load):
    assert len(load(NOTED.format('"noisy,\nsee the log"', 'a 6" pipe')).labels) == 3


def test_a_header_that_was_sorted_among_the_rows_loses_none(load):
    with pytest.raises(InputError, match="row 1 lists a file above the header"):
        load("in/a.npy,good,1\npath,label,rate\nin/b.npy,bad,1\nin/c.npy,odd,1\n")


@pytest.mark.parametrize("unseen", ["\u200b", "\ufeff", "\u200e", "\u00ad", "\ufe0f"])
def test_an_unseen_character_makes_no_class(load, unseen):
    text = CLEAN.replace("b.npy,dé", f"b.npy,dé{unseen}").replace("label", f"{unseen}label")
    assert load(text + f"in/a.npy,{unseen},1\n").digest() == load(CLEAN).digest()


def test_files_that_share_only_a_spike_are_all_kept(load, tmp_path):
    for i, x in enumerate(np.random.default_rng(1).normal(0, 0.1, (4, 4000))):
        np.save(tmp_path / f"{i}.npy", np.r_[32_767, x])
    rows = "".join(f"{i}.npy,{'ab'[i // 3]},1\n" for i in range(4))
    assert len(load("path,label,rate\n" + rows).examples) == 4


@pytest.mark.parametrize(
    ("rate", "message"), [("1e9", "up to 1e8"), ("9e7", "too far from the lowest")]
)
def test_a_rate_that_is_far_too_high(load, rate, message):
    with pytest.raises(InputError, match=f"row 4: .*{message}"):
        load(CLEAN.replace("24000", rate))

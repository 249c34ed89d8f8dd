"""`predict`, and `inspect` on recordings."""

import csv
import json

import numpy as np
import pytest
import soundfile
from scipy.io import savemat

from psrmoe import InputError, edge
from psrmoe.data import manifest, simulated
from psrmoe.data.sources import Source


def signal(label, samples=24_000):
    return simulated.simulate(simulated.FAULTS[label], 1797, samples, np.random.default_rng(1))


def test_each_bad_file_gets_its_error_and_the_others_their_verdicts(spectrum_run, cli, tmp_path):
    soundfile.write(tmp_path / "good.wav", edge.resample(signal("ball"), 12_000, 48_000), 48_000)
    soundfile.write(tmp_path / "hiss.wav", np.random.default_rng(0).normal(0, 0.1, 24_000), 12_000)
    soundfile.write(tmp_path / "short.wav", signal("ball", 500), 12_000)
    soundfile.write(tmp_path / "constant.wav", np.zeros(5000), 12_000)
    (tmp_path / "truncated.wav").write_bytes((tmp_path / "good.wav").read_bytes()[:50_000])
    (tmp_path / "empty.csv").touch()
    (tmp_path / "words.txt").write_text("no\nnumbers\nhere\n")
    (tmp_path / "photo.png").touch()
    np.savetxt(tmp_path / "rateless.csv", signal("ball"))
    output = cli(
        "predict", spectrum_run.path, tmp_path, tmp_path / "absent.wav", "--json", status=1
    ).out
    results = {r["file"].removeprefix(f"{tmp_path}/").split(".")[0]: r for r in json.loads(output)}
    good, hiss = results.pop("good"), results.pop("hiss")
    assert (good["verdict"], good["windows"], good["rate_hz"]) == ("ball", 23, 48_000)
    assert good["confidence"] == good["probabilities"]["ball"] > 0.5
    assert sum(good["probabilities"].values()) == pytest.approx(1, abs=1e-5)
    assert (hiss["verdict"], "noise" in hiss["reason"]) == ("unknown", True)
    causes = {
        "short": "too short",
        "constant": "is constant",
        "truncated": "is truncated",
        "empty": "is empty",
    }
    causes |= {"words": "no numeric signal", "rateless": "--rate", "absent": "no such file"}
    assert {
        name: causes[name] in r["error"] and len(r) == 2 for name, r in results.items()
    } == dict.fromkeys(causes, True)
    assert "Unknown, as it is noise" in cli("predict", spectrum_run.path, tmp_path, status=1).out


def test_a_manifest_gives_each_file_its_rate_channel_and_speed(
    spectrum_run, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    both = np.stack([signal("outer race", 120_000), signal("healthy", 120_000)], axis=1)
    np.save("=both.npy", both)
    np.save("fast.npy", edge.resample(signal("inner race"), 12_000, 25_600))
    rows = "Path;Rate;Channel;RPM\n=both.npy;;0;1797\n\n=both.npy;;1;1797\nfast.npy;25,6 kHz;;\n"
    (tmp_path / "m.csv").write_text(f"Pumps, June\n{rows}", encoding="utf-16")
    flags = "--rate=12000", "--geometry=9,7.94,39.04", "--plot=plots", "--csv"
    table = list(
        csv.DictReader(cli("predict", spectrum_run.path, "m.csv", *flags).out.splitlines())
    )
    assert [(row["file"], row["verdict"], row["evidence"][:17]) for row in table] == [
        ("'=both.npy", "outer race", "BPFO (outer race)"),
        ("'=both.npy", "healthy", "No fault line sta"),
        ("fast.npy", "inner race", ""),
    ]
    assert len(list(tmp_path.glob("plots/*.png"))) == 3


def test_a_model_of_a_public_data_set_reads_its_channel(tmp_path):
    x = signal("ball")
    savemat(tmp_path / "99.mat", {"X098_DE_time": -x, "X099_DE_time": x, "X099_FE_time": 2 * x})
    source = Source(tmp_path / "99.mat", rate_hz=48_000)
    np.testing.assert_array_equal(source.read("cwru").samples, x)
    with pytest.raises(InputError, match="Choose a channel"):
        source.read("own")


def test_inspect_gives_evidence_with_no_model(cli, tmp_path):
    soundfile.write(tmp_path / "a.wav", signal("inner race", 120_000), 12_000)
    text = cli(
        "inspect",
        tmp_path,
        "--rpm=1797",
        "--orders=bpfo=3.585, BPFI=5.415",
        "--plot",
        tmp_path / "p",
    ).out
    assert "12000 Hz  10.00 s" in text and "BPFI (inner race) stands out at 162." in text
    assert (tmp_path / "p/a.wav.png").read_bytes().startswith(b"\x89PNG")


def test_a_drafted_manifest_loads_with_its_labels_as_text(cli, tmp_path):
    for label, fault in ("=1+1", "ball"), ("a, b", "healthy"):
        (tmp_path / label).mkdir()
        soundfile.write(tmp_path / label / "x.wav", signal(fault), 12_000)
    draft = tmp_path / "m.csv"
    cli("inspect", tmp_path, "--draft", draft)
    assert draft.read_text().splitlines()[1] == "'=1+1/x.wav,'=1+1,12000,,,,"
    assert manifest.load(draft).labels == ("=1+1", "a, b")
    assert "may hold your edits" in cli("inspect", tmp_path, "--draft", draft, status=1).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--rpm=1797"], "also need --orders or --geometry"),
        (["--orders=BPFO=3"], "need the shaft speed"),
        (["--rpm=1", "--orders=3,5"], "--orders names any of"),
        (["--rpm=1", "--geometry=9,40,8"], "smaller than its pitch diameter"),
        (["--rpm=1", "--geometry=9,8"], "--geometry is N,BALL,PITCH"),
        ([], "is not a psrmoe run"),
    ],
)
def test_bad_flags_name_the_cause(cli, tmp_path, flags, message):
    assert message in cli("predict", tmp_path, "a.wav", *flags, status=1).err


def test_an_overload_is_named_and_the_other_files_get_their_verdicts(spectrum_run, cli, tmp_path):
    x = signal("ball").astype(np.float64)
    np.save(tmp_path / "a.npy", np.where(np.arange(len(x)) == 777, 9.9e37, x))
    np.save(tmp_path / "b.npy", np.round(1000 * x) + 2**30)
    np.save(tmp_path / "c.npy", np.concatenate([x, np.zeros(48_000)]))
    flags = "--rate=12000", "--json"
    a, b, c = json.loads(cli("predict", spectrum_run.path, tmp_path, *flags, status=1).out)
    assert "a.npy: sample 777 is 9.9e+37, which marks an overload" in a["error"]
    assert b["probabilities"] == pytest.approx(c["probabilities"], abs=1e-3)
    assert (c["verdict"], c["windows"], c["dropout_seconds"]) == ("ball", 23, 4)


@pytest.mark.parametrize(("rate", "cause"), [("1e-9", "too slowly sampled"), ("1e8", "too short")])
def test_evidence_at_any_rate_that_is_allowed(cli, tmp_path, rate, cause):
    np.save(tmp_path / "a.npy", signal("ball", 2000))
    assert cause in cli("inspect", tmp_path, "--rate", rate, "--rpm=1797", "--orders=BPFO=3").out


def test_a_plot_replaces_only_an_earlier_plot(cli, tmp_path):
    soundfile.write(tmp_path / "a.wav", signal("ball", 2000), 12_000)
    (tmp_path / "a.wav.png").write_text("a photo")
    for _ in range(2):
        assert "a.wav-2.png" in cli("inspect", tmp_path / "a.wav", "--plot", tmp_path).out
    assert (tmp_path / "a.wav.png").read_text() == "a photo"

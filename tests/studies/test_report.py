"""Reports on copies of one run, edited into the cases that a folder can hold."""

import csv
import html.parser
import json
import shutil

import numpy as np
import pytest
from matplotlib.axes import Axes
from scipy import stats

from psrmoe import InputError
from psrmoe.studies import report, results, tables
from psrmoe.studies.report import write_report

LABELS = ["<b>", "a_b & c", "=1+1", r"$\oops$ | 50% [x]"]


def copy_run(run, to, seed=0, accuracy=None, record=None, keys=None):
    """A copy with one noisy level. `accuracy` is given by which windows were right."""
    shutil.copytree(run.path, to, ignore=shutil.ignore_patterns("checkpoints", "events", "model"))
    stored, metrics = run.record() | {"labels": LABELS} | (record or {}), run.metrics()
    stored["config"]["seed"] = seed
    for key, value in (keys or {}).items():
        group, name = key.split(".")
        stored["config"][group][name] = value
    metrics["test"] = metrics["test"][-2:]
    if accuracy is not None:
        right = np.arange(metrics["test"][0]["windows"]) < accuracy * metrics["test"][0]["windows"]
        metrics["test"][0] |= {"accuracy": right.mean(), "correct": (2 * right).tolist()}
    (to / "config.json").write_text(json.dumps(stored))
    (to / "metrics.json").write_text(json.dumps(metrics))


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = set(), set(), set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links |= {value[:5] for name, value in attributes if name in ("src", "href")}

    def handle_data(self, data):
        self.texts.add(data)


def test_labels_stay_text_and_every_plot_is_inside_the_page(spectrum_run, tmp_path):
    copy_run(spectrum_run, tmp_path / "a", keys={"model.name": "mlsca"})
    rng, arrays = np.random.default_rng(0), spectrum_run.internals()
    arrays |= {"labels": arrays["labels"][::8], "features": arrays["features"][::8]}
    count = len(arrays["labels"])
    arrays |= {"maps": rng.random((2, 3, 4, 16)), "map_labels": np.array([0, 3])}
    arrays |= {"experts": rng.dirichlet([1] * 3, (count, 4))}
    arrays |= {path: rng.random((count, 8)) for path in ("stable", "adaptive")}
    np.savez(tmp_path / "a/internals.npz", **arrays)
    metrics = json.loads((tmp_path / "a/metrics.json").read_text())
    for row in metrics["test"]:
        row["diagnostics"] = {
            name: {"mean": 0.01}
            for name in ("u", "stable_weight", "restored_map_mse", "noisy_map_mse")
        }
    (tmp_path / "a/metrics.json").write_text(json.dumps(metrics))

    path, problems = write_report(tmp_path)
    page, out = Page(path), path.parent
    assert problems == []
    assert {*LABELS, "MLSCA (stand-in)", "20.00"} <= page.texts
    assert not page.tags & {"b", "script", "link"}
    assert page.links == {"#s1", "data:"}
    assert path.read_text().count("<img") == len(list(out.glob("plots/*.png"))) == 8
    markdown, latex = ((out / name).read_text() for name in ("report.md", "tables.tex"))
    assert r"| \<b\> | a\_b \& c | =1+1 | \$\\oops\$ \| 50% \[x\] |" in markdown
    assert r"{a\_b \& c} & {=1+1} & {\${\textbackslash}oops\$ | 50\% [x]}" in latex
    rows = list(csv.DictReader((out / "classes.csv").read_text().splitlines()))
    assert [row["class"] for row in rows[:4]] == [*LABELS[:2], "'=1+1", LABELS[3]]
    assert rows[-1]["snr_db"] == "-6.0"
    for name in "report.md", "tables.tex", "results.csv", "classes.csv":
        assert "MLSCA (stand-in)" in (out / name).read_text()


def test_only_seeds_are_averaged_and_the_rest_is_marked(spectrum_run, tmp_path):
    other_data = {"data": spectrum_run.record()["data"] | {"digest": "f" * 64}}
    copy_run(spectrum_run, tmp_path / "a", 0, 0.75)
    copy_run(spectrum_run, tmp_path / "b", 1, 0.25)
    copy_run(spectrum_run, tmp_path / "c", 1, 0.25)
    copy_run(spectrum_run, tmp_path / "d", 2, 1.0, keys={"train.steps": 9})
    copy_run(spectrum_run, tmp_path / "e", 2, 0.0, record=other_data)
    copy_run(spectrum_run, tmp_path / "f", 2, 0.0, keys={"data.split_seed": 5})
    for name in "gh":
        copy_run(spectrum_run, tmp_path / name, 3)
    (tmp_path / "g/metrics.json").unlink()
    (tmp_path / "h/metrics.json").write_text("{")

    (section,) = results.collect(tmp_path)
    assert [[len(row.runs) for row in c.rows] for c in section.comparisons] == [[2, 1], [1], [1]]
    assert [problem[:12] for problem in section.problems] == [
        "c: a repeat ",
        "g: unfinishe",
        f"h: {tmp_path}"[:12],
        "MISMATCH: th",
    ]
    first = section.comparisons[0]
    assert "MISMATCH: these rows differ in their steps" in first.notes[0]
    assert [[row[0].text, row[-1].text] for row in tables.tables_of(first)[0].rows] == [
        ["spectrum [train.steps=150]", "50.00 ± 35.36"],
        ["spectrum [train.steps=9]", "100.00"],
    ]


@pytest.mark.parametrize(
    ("rival", "verdict", "bold"),
    [
        ((0.49, 0.5, 0.51), "worse", False),
        ((0.3, 0.6, 0.9), "within the noise", False),  # The seeds disagree.
        ((0.895, 0.895, 0.895), "within the noise", True),  # They agree, but it is one window.
    ],
)
def test_a_difference_must_outlast_both_seeds_and_windows(
    spectrum_run, tmp_path, rival, verdict, bold
):
    for seed, accuracy in enumerate(rival):
        copy_run(spectrum_run, tmp_path / f"a{seed}", seed, 0.9)
        copy_run(spectrum_run, tmp_path / f"b{seed}", seed, accuracy, keys={"model.name": "wdcnn"})
    accuracy, _, details, _ = tables.tables_of(results.collect(tmp_path)[0].comparisons[0])
    assert details.rows[1][4].text.endswith(verdict)
    assert [row[-1].bold for row in accuracy.rows] == [True, bold]


def test_with_one_seed_the_interval_is_the_paired_t_interval(spectrum_run, tmp_path):
    copy_run(spectrum_run, tmp_path / "a", 0, 0.75)
    copy_run(spectrum_run, tmp_path / "b", 0, 0.5, keys={"model.name": "wdcnn"})
    rows, place = results.collect(tmp_path)[0].comparisons[0].rows, np.arange(232) / 232
    low, high = stats.ttest_rel(100.0 * (place < 0.75), 100.0 * (place < 0.5)).confidence_interval()
    assert results.difference(*rows, ("white", -6)) == pytest.approx((25, (high - low) / 2))


def test_a_report_overwrites_nothing_else(spectrum_run, tmp_path):
    with pytest.raises(InputError, match="holds no runs"):
        write_report(tmp_path)
    copy_run(spectrum_run, tmp_path / "a")
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="would overwrite"):
        write_report(tmp_path, tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_validation_scores_stand_beside_the_tests(spectrum_run, tmp_path):
    copy_run(spectrum_run, tmp_path / "a")
    table = tables.tables_of(results.collect(tmp_path)[0].comparisons[0])[1]
    metrics = spectrum_run.metrics()
    assert (table.caption, table.header[2]) == ("Validation accuracy in percent", "-6 dB")
    assert table.rows[0][2].text == f"{100 * metrics['validation'][3]['accuracy']:.2f}"
    files = [
        {file["file"] for file in metrics[part][0]["files"]} for part in ("validation", "test")
    ]
    assert files[0].isdisjoint(files[1])


def test_a_report_overwrites_no_plot_of_the_users(spectrum_run, tmp_path):
    copy_run(spectrum_run, tmp_path / "a")
    (tmp_path / "out/plots").mkdir(parents=True)
    (tmp_path / "out/plots/2024-05-pump.png").write_text("mine")
    with pytest.raises(InputError, match=r"would overwrite .*2024-05-pump"):
        write_report(tmp_path, tmp_path / "out")


@pytest.mark.parametrize("active", [1, 3])
def test_the_routing_plot_shows_as_many_experts_as_the_run_used(
    spectrum_run, tmp_path, monkeypatch, active
):
    copy_run(
        spectrum_run, tmp_path / "a", keys={"model.experts": 5, "model.active_experts": active}
    )
    arrays, bars = spectrum_run.internals(), []
    shares = np.tile([0.3, 0.05, 0.4, 0.1, 0.15], (len(arrays["labels"]), 1, 1))
    np.savez(
        tmp_path / "a/internals.npz",
        **arrays | {"experts": shares, "features": 0 * arrays["features"]},
    )
    barh = Axes.barh
    monkeypatch.setattr(Axes, "barh", lambda *a, **k: bars.append(a[2][0]) or barh(*a, **k))
    (comparison,) = results.collect(tmp_path)[0].comparisons
    dict(report._Painter().plots(comparison, []))["Expert weights by class"](tmp_path / "a.png")
    assert bars == pytest.approx([0, 0, 0.4, 0, 0] if active == 1 else [0.3, 0, 0.4, 0, 0.15])

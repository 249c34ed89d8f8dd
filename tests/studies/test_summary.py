import pytest

from psrmoe.studies.plots import plot_run_confusions
from psrmoe.studies.published import model_title, published
from psrmoe.studies.summary import summarize
from tests.helpers import config

ROW = {"accuracy": 0.9, "interval": [0.8, 0.95], "macro_f1": 0.9, "macro_fpr": 0.1, "windows": 20}
ROW |= {"file_accuracy": 1, "files": [{}, {}], "confusion": [[9, 1], [1, 9]]}
METRICS = {
    "weaker": {},
    "validation": [],
    "control": [],
    "model": "paednet",
    "data": "cwru",
    "split": "shuffled",
    "leaky": True,
    "notes": ["A note."],
}
METRICS |= {"parameters": 5, "seconds": 1, "labels": [r"$\oops$", "<b>轴承" * 30]}
METRICS |= {
    "test": [ROW | {"snr_db": -6.0, "noise": "white"}, ROW | {"snr_db": None, "noise": None}]
}


def test_the_table_has_the_papers_row_the_split_and_the_notes():
    lines = [
        " ".join(line.split())
        for line in summarize(config("paednet").to_dict(), METRICS).splitlines()
    ]
    assert lines[0] == "PaEDNet on CWRU, shuffled split (LEAKY)"
    assert lines[2:4] == ["accuracy, % 90.00 90.00", "the paper's 93.98 -"]
    assert lines[-1] == "A note."


@pytest.mark.parametrize(
    ("spec", "settings", "last"),
    [
        ("paednet:pu", {}, [90.45]),
        ("paednet", {"model.denoiser": "none"}, [85.23]),
        ("paednet", {"train.entropy_weight": 0}, [91.13]),
        ("baseline:duf_net,rgafnet,jnu", {}, [83.11]),
        ("paednet:demo", {}, []),
        ("paednet", {"data.cwru_classes": 4}, []),
        ("paednet:pu", {"data.split": "bearing"}, []),
        ("paednet", {"model.perturbation": False, "train.entropy_weight": 0}, []),
        ("rgafnet:cwru", {}, []),
        ("paednet:pu", {"data.pu_classes": 14}, []),
    ],
)
def test_a_published_figure_is_shown_only_for_the_same_model_and_task(spec, settings, last):
    assert list(published(config(spec, settings).to_dict()).values())[-1:] == last


def test_labels_are_drawn_as_text(tmp_path):
    plot_run_confusions(config("paednet").to_dict(), METRICS, tmp_path / "confusion.png")
    assert [path.name for path in tmp_path.iterdir()] == ["confusion.png"]


@pytest.mark.parametrize(
    ("spec", "settings", "title"),
    [
        ("baseline:mlsca", {}, "MLSCA (stand-in)"),
        ("paednet", {"model.denoiser": "ffdnet", "train.entropy_weight": 0}, "PaEDNet, FFDNet"),
        ("baseline:custom", {"model.code": "some/file.py:Net"}, "Net"),
    ],
)
def test_titles_name_the_ablation_and_mark_a_stand_in(spec, settings, title):
    assert model_title(config(spec, settings).to_dict()) == title

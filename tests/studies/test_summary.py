import pytest

from psrmoe.studies.plots import plot_confusion
from psrmoe.studies.published import published_accuracy
from psrmoe.studies.summary import summarize
from tests.helpers import config

ROW = {"accuracy": 0.9, "interval": [0.8, 0.95], "macro_f1": 0.9, "macro_fpr": 0.1, "windows": 20}
ROW |= {"file_accuracy": 1, "files": [{}, {}], "confusion": [[9, 1], [1, 9]]}
METRICS = {
    "model": "paednet",
    "data": "cwru",
    "split": "shuffled",
    "leaky": True,
    "notes": ["A note."],
}
METRICS |= {"parameters": 5, "seconds": 1, "labels": [r"$\oops$", "<b>轴承" * 30]}
METRICS |= {"test": [ROW | {"snr_db": -6.0}, ROW | {"snr_db": None}]}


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
        ("rgafnet:cwru", {}, []),
        ("paednet:pu", {"data.pu_classes": 14}, []),
    ],
)
def test_a_published_figure_is_shown_only_for_the_same_model_and_task(spec, settings, last):
    assert list(published_accuracy(config(spec, settings).to_dict())[0].values())[-1:] == last


def test_labels_are_drawn_as_text(tmp_path):
    plot_confusion(METRICS, tmp_path / "confusion.png")
    assert [path.name for path in tmp_path.iterdir()] == ["confusion.png"]

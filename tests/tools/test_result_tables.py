import pytest

from tools import result_tables


def row(task, model, accuracy, difference="", sweep="A"):
    level = {"noise": "white", "snr_db": "-6.0", "seeds": "3"}
    scores = {"accuracy": accuracy, "accuracy_std": "0.5", "difference": difference}
    return (
        {"sweep": sweep, "task": task, "model": model, "difference_interval": "1"} | level | scores
    )


def test_a_marked_table_is_replaced_and_the_text_around_it_stays():
    mark = "<!-- results: A ; . ; . ; accuracy:white:-6 difference:white:-6 accuracy:none -->\n"
    rows = [row("t", "a", "90"), row("t", "b", "90.5", "0.5"), row("t", "c", "80", "-10")]
    page = f"Before\n{mark}\n| old |\n\nAfter\n"
    assert result_tables.updated(page, [*rows, row("t", "d", "1", sweep="B")]) == (
        f"Before\n{mark}\n"
        "| Model | Seeds | -6 dB | Difference at -6 dB | no noise |\n"
        "| --- | --- | --- | --- | --- |\n"
        "| a | 3 | 90.00 ± 0.50 |  |  |\n"
        "| b | 3 | 90.50 ± 0.50 | +0.50 ± 1.00 ≈ |  |\n"
        "| c | 3 | 80.00 ± 0.50 | -10.00 ± 1.00 |  |\n"
        "\nAfter\n"
    )
    with pytest.raises(ValueError, match="No row"):
        result_tables.updated(page, [])


def test_new_results_replace_their_own_tables_only():
    old, new = [row("t", "a", "1"), row("t", "b", "1"), row("u", "a", "1")], [row("t", "a", "2")]
    assert result_tables.merged(old, new) == [old[2], *new]


def test_the_docs_have_the_results_as_they_are():
    page = result_tables.PAGE.read_text(encoding="utf-8")
    assert page == result_tables.updated(page, result_tables.read(result_tables.RESULTS))

import warnings

import pytest

from psrmoe.base import drawing, glyphs


def drawn(label, path):
    with (
        warnings.catch_warnings(action="error"),
        drawing.panels(path, label, 1, 1, (2, 1)) as (_, (axes,)),
    ):
        axes.set_yticks([0], [drawing.short(label)])
    return path.read_bytes()


@pytest.mark.parametrize("labels", [("外圈故障", "内圈故障"), ("ขาด", "แตก")])
def test_labels_in_any_script_can_be_told_apart(labels, tmp_path):
    assert len({drawn(label, tmp_path / "a.png") for label in labels}) == 2


def test_long_labels_that_differ_at_the_end_stay_different():
    assert (
        len(
            {drawing.short("outer race of the pump at the drive end, with size " + n) for n in "12"}
        )
        == 2
    )


def test_a_character_that_no_font_has_is_shown_by_its_code():
    assert glyphs.legible("é\udce4") == "é<DCE4>"

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from psrmoe import InputError
from psrmoe.data.splits import split_dataset
from psrmoe.data.windows import Windows
from tests.helpers import dataset

WINDOW = 10


def rig(lengths, bearings=3, conditions=("low", "high")):
    grid = itertools.product("ab", range(bearings), conditions)
    return dataset(
        *(
            (label, length, {"bearing": f"{label}{bearing}", "condition": condition})
            for (label, bearing, condition), length in zip(grid, itertools.cycle(lengths))
        )
    )


def every_window(data, segments, stride=1):
    windows = Windows(data, segments, WINDOW, stride)
    return windows.samples(np.arange(len(windows)))


@pytest.mark.parametrize("kind", ["time", "recording", "bearing", "condition", "shuffled"])
@given(
    st.lists(st.integers(30, 200), min_size=1, max_size=5), st.integers(2, 6), st.integers(0, 99)
)
def test_no_sample_is_in_two_parts(kind, lengths, bearings, seed):
    data = rig(lengths, bearings)
    split = split_dataset(data, kind, WINDOW, seed=seed)
    parts = split.train, split.validation, split.test
    # Every sample has a value of its own, so these are the samples that any window can touch.
    for first, second in itertools.combinations(
        (set(every_window(data, p).ravel()) for p in parts), 2
    ):
        assert first.isdisjoint(second)
    for part in parts:
        assert {data.examples[s.example].label for s in part} == {"a", "b"}
    if field := {"recording": "source", "bearing": "bearing", "condition": "condition"}.get(kind):
        seen = {getattr(data.examples[s.example], field) for s in split.train + split.validation}
        assert seen.isdisjoint(getattr(data.examples[s.example], field) for s in split.test)


def test_the_time_split_by_hand():
    data = dataset(("a", 105, {}), ("b", 30, {}))
    split = split_dataset(data, "time", WINDOW)
    assert split.train == [(0, 0, 75), (1, 0, 10)]
    assert split.validation == [(0, 75, 85), (1, 10, 20)]
    np.testing.assert_array_equal(
        every_window(data, split.test, WINDOW).ravel(), [*range(85, 105), *range(125, 135)]
    )


def test_shuffled_is_marked_and_leaks_at_a_short_stride():
    data = rig([200])
    split = split_dataset(data, "shuffled", WINDOW, stride=2)
    assert "LEAKY" in split.notes[0]
    assert np.isin(every_window(data, split.test), every_window(data, split.train)).mean() > 0.9


def test_auto_takes_the_strongest_split_and_says_what_forced_a_weaker_one():
    assert split_dataset(rig([100]), "auto", WINDOW).kind == "bearing"
    assert split_dataset(rig([100], bearings=1), "auto", WINDOW).kind == "recording"
    split = split_dataset(dataset(("a", 99, {}), ("b", 99, {})), "auto", WINDOW)
    assert (split.kind, split.weaker) == ("time", {})
    assert split.notes == (
        "A weaker split than by recording, as every class has only one recording.",
    )


@given(st.integers(0, 99))
def test_auto_is_weaker_only_for_the_class_that_forces_it(seed):
    rows = [("worn", bearing) for bearing in "AABBCC"] + [("new", "A"), ("new", "A"), ("odd", "D")]
    data = dataset(*((label, 99, {"bearing": bearing}) for label, bearing in rows))
    split = split_dataset(data, "auto", WINDOW, seed=seed)
    assert (split.kind, split.weaker) == ("bearing", {"new": "recording", "odd": "time"})
    assert split.notes[-2:] == (
        "Split by recording, so tested on the bearings trained on: new.",
        "Split in time, so tested on the recordings trained on: odd.",
    )
    trained, tested = ({s.example for s in part} for part in (split.train, split.test))
    assert trained & tested == {8}
    # Bearing A trains as `new`, so it would not be a new bearing for `worn`.
    assert {i for i in tested if i < 6} in ({2, 3}, {4, 5})


@given(st.integers(0, 99))
def test_a_bearing_under_two_labels_stays_on_one_side(seed):
    data = dataset(*((label, 50, {"bearing": b}) for b in "wxyz" for label in ("new", "worn")))
    split = split_dataset(data, "bearing", WINDOW, seed=seed)
    tested = {data.examples[s.example].bearing for s in split.test}
    assert tested.isdisjoint(
        data.examples[s.example].bearing for s in split.train + split.validation
    )


@given(st.integers(0, 99))
def test_channels_of_one_recording_stay_together(seed):
    data = dataset(*((c, 50, {"source": f"{c}{i // 2}"}) for c in "ab" for i in range(6)))
    tested = [s.example for s in split_dataset(data, "recording", WINDOW, seed=seed).test]
    assert sorted(tested) == sorted(i ^ 1 for i in tested)


def test_recordings_of_one_window_each_can_be_split():
    split = split_dataset(dataset(*((c, WINDOW, {}) for c in "aaabbb")), "auto", WINDOW)
    assert (split.kind, len(split.train), len(split.validation), len(split.test)) == (
        "recording",
        2,
        2,
        2,
    )


def test_chosen_conditions_and_reserved_recordings_are_the_test_part():
    data = rig([100])
    split = split_dataset(data, "condition", WINDOW, test_conditions=["LOW"])
    assert {data.examples[s.example].condition for s in split.test} == {"low"}
    data = dataset(*((c, 50, {"held_out": i == 1}) for c in "ab" for i in range(4)))
    assert [s.example for s in split_dataset(data, "recording", WINDOW).test] == [1, 5]


@pytest.mark.parametrize(
    ("data", "kind", "conditions", "message"),
    [
        (dataset(("a", 99, {}), ("b", 25, {})), "auto", (), r"(?s)'b' is too short to split.*r1"),
        (dataset(("a", 99, {}), ("b", 5, {})), "auto", (), "'b' is too short to split"),
        (dataset(("a", 99, {}), ("b", 99, {})), "bearing", (), "no bearing is given"),
        (rig([100], bearings=1), "bearing", (), "every class has only one bearing"),
        (rig([100]), "condition", ("mid",), "the data has only: low, high"),
        (rig([100]), "condition", ("low", "high"), "too few conditions"),
    ],
)
def test_impossible_splits(data, kind, conditions, message):
    with pytest.raises(InputError, match=message):
        split_dataset(data, kind, WINDOW, test_conditions=conditions)


def test_named_bearings_are_held_out_and_a_lone_one_is_split_in_time():
    data = dataset(
        ("ok", 1000, {"bearing": "H"}),
        *(("worn", 1000, {"bearing": bearing}) for bearing in "ABC"),
    )
    with pytest.raises(InputError, match="'ok' has only one bearing"):
        split_dataset(data, "bearing", 10, test_bearings=["b"])
    split = split_dataset(data, "bearing", 10, test_bearings=["b"], split_in_time=["OK"])
    assert sorted(split.test) == [(0, 800, 1000), (2, 0, 1000)]
    assert (0, 0, 700) in split.train
    assert 2 not in {segment.example for segment in split.train + split.validation}
    assert split.notes == (
        "Tested on bearings that were not trained on: B.",
        "Split in time, so tested on the recordings trained on: ok.",
    )
    with pytest.raises(
        InputError, match="test_bearings has 'D', but the data has only: A, B, C, H"
    ):
        split_dataset(data, "bearing", 10, test_bearings=["D"])

"""From a manifest to its split: no content on both sides, and no silence on any."""

import numpy as np
import pytest

from psrmoe import InputError, edge
from psrmoe.data import screening
from psrmoe.runs.task import Task
from tests.helpers import config

NOISE = np.random.default_rng(0).standard_normal((8, 12_000)).astype(np.float32)


@pytest.fixture
def task(tmp_path):
    def build(rows, split="auto"):
        """From rows of (samples, label, rate, bearing)."""
        lines = ["path,label,rate,bearing"]
        for i, (samples, *cells) in enumerate(rows):
            np.save(tmp_path / f"{i}.npy", samples)
            lines.append(",".join(map(str, [f"{i}.npy", *cells])))
        (tmp_path / "m.csv").write_text("\n".join(lines))
        settings = {"data.manifest": tmp_path / "m.csv", "data.window": 256, "data.split": split}
        return Task.of(config("paednet:own", settings))

    return build


def content(task, part):
    return np.concatenate([task.data.examples[i].samples[a:b] for i, a, b in part])


@pytest.mark.parametrize("split", ["auto", "time", "recording", "shuffled"])
def test_no_sample_of_an_overlapping_cut_is_on_two_sides(task, split):
    cuts = [
        (x[a:b], "ab"[i % 2], 1000, "")
        for i, x in enumerate(NOISE)
        for a, b in ((0, 8000), (3000, None))
    ]
    found = task(cuts, split)
    train, validation, test = (content(found, part) for part in found.split.parts)
    # A few float32 values coincide by chance. A leak would share thousands.
    assert np.isin(test, train).mean() < 0.02 and np.isin(validation, train).mean() < 0.02
    assert "Left out, so that nothing is tested that was trained on: 5 s of" in found.split.notes[0]
    assert found.guarded_split
    if found.split.kind == "recording":
        sides = [
            {int(found.data.examples[s.example].name.split(".")[0]) // 2 for s in p}
            for p in found.split.parts
        ]
        assert sides[0].isdisjoint(sides[2])


def test_a_resampled_copy_ties_the_bearings_that_it_is_listed_under(task):
    rows = [(x, "ab"[i % 2], 1000, f"B{i}") for i, x in enumerate(NOISE)]
    rows += [
        (5 + 3 * edge.resample(x, 1, 2)[777:], "ab"[i % 2], 2000, f"B{i + 2}")
        for i, x in enumerate(NOISE[:4])
    ]
    found = task(rows)
    tested = {found.data.examples[s.example].bearing for s in found.split.test}
    assert found.split.kind == "bearing"
    assert all(
        own <= tested or own.isdisjoint(tested) for own in ({"B0", "B2", "B4"}, {"B1", "B3", "B5"})
    )
    assert sum(len(content(found, part)) for part in found.split.parts) == NOISE.size


def test_a_cut_under_another_label_is_refused(task):
    with pytest.raises(InputError, match=r"1.npy \(row 3\), 'b', is a copy or a cut of 0.npy"):
        task([(NOISE[0], "a", 1000, ""), (NOISE[0, 500:6000], "b", 1000, "")])


@pytest.mark.parametrize("split", ["time", "recording", "shuffled"])
def test_dropouts_are_in_no_part_even_after_resampling(task, split):
    silent = np.where((np.arange(12_000) < 4000) & (np.arange(12_000) // 500 != 3), NOISE + 2, 0)
    found = task([(x, "ab"[i % 2], 1000 + 300 * (i > 3), "") for i, x in enumerate(silent)], split)
    for part in found.split.parts:
        windows = found.whole_windows(part)
        assert windows.samples(np.arange(len(windows))).reshape(-1, 32).std(axis=1).min() > 0.3
    assert "Left out as dropouts, where the signal stands still: " in found.split.notes[0]
    assert "8.5 s of 0.npy" in found.split.notes[0]


def test_clean_data_is_split_as_it_always_was(task):
    found = task([(x, "ab"[i % 2], 1000, "") for i, x in enumerate(NOISE)])
    assert (found.guarded_split, found.split.notes) == (None, ())


def test_the_search_of_a_large_set_is_cached_and_a_damaged_entry_is_made_anew(
    task, monkeypatch, tmp_path
):
    monkeypatch.setenv("PSRMOE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(screening, "_CACHED_FROM", 0)
    rows = [(NOISE[0], "a", 1, ""), (NOISE[0, 99:], "a", 1, ""), (NOISE[1], "b", 1, "")]
    first = task(rows).split
    (entry,) = (tmp_path / "cache/copies").iterdir()
    entry.write_text("[[0, 1")
    assert task(rows).split == first
    monkeypatch.delattr(screening.copies, "find_shared")
    assert task(rows).split == first

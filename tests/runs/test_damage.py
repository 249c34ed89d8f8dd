"""Nothing damaged is used, and the same command repairs it."""

import errno
import shutil

import numpy as np
import pytest

import psrmoe
from psrmoe import InputError, experiment, runs
from psrmoe.studies import sweep
from psrmoe.studies.plans import PlannedRun
from psrmoe.training import arrays, checkpoints
from psrmoe.training.loop import Trainer
from tests.helpers import config, flip_bit

SPEC, SETTINGS = "baseline:spectrum,demo", {"train.steps": 150, "train.validate_every": 150}


@pytest.fixture
def run(spectrum_run, tmp_path):
    return runs.RunFolder(shutil.copytree(spectrum_run.path, tmp_path / "runs/a"))


def files_in(folder):
    return [path for path in sorted(folder.rglob("*")) if path.is_file()]


def test_no_changed_bit_gives_another_model(run):
    right, refused = run.load_model(), 0
    for path in files_in(run.path / "model"):
        for share in 0.2, 0.5, 0.8:
            flip_bit(path, share)
            try:
                np.testing.assert_equal(run.load_model(), right)
            except InputError as error:
                refused += "does not match its checksum" in str(error)
            flip_bit(path, share)
    assert refused


def test_a_changed_reference_is_refused(run):
    path = run.path / "reference.json"
    path.write_text(path.read_text().replace('"spread_samples": ', '"spread_samples": 1'))
    with pytest.raises(InputError, match=r"checksum\. Run its command again"):
        psrmoe.load(run.path)


@pytest.mark.parametrize("part", ["arrays", "progress", "all"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, part):
    saver, weights = checkpoints.Checkpoints(tmp_path), np.random.default_rng(0).random((3, 9999))
    for step, own in enumerate(weights):
        saver.save(checkpoints.Checkpoint(checkpoints.Progress(total_steps=step), own, []))
    saver.close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "2"]
    if part == "arrays":
        flip_bit(max(files_in(tmp_path / "2"), key=lambda path: path.stat().st_size))
    elif part == "progress":
        path = tmp_path / "2/progress/metadata"
        path.write_text(path.read_text().replace('"step": 0', '"step": 1'))
    else:
        for path in files_in(tmp_path / "2"):
            path.write_bytes(b"")
    np.testing.assert_array_equal(checkpoints.newest(tmp_path).best_weights, weights[1])
    assert not (tmp_path / "2").exists()


@pytest.mark.parametrize("lost", ["model", "reference.json", "metrics.json", "internals.npz"])
def test_the_same_command_rebuilds_what_was_lost(run, spectrum_run, monkeypatch, lost):
    planned = PlannedRun("a", 0, "", SPEC, {}, config(SPEC, SETTINGS))
    if lost == "model":
        shutil.rmtree(run.path / lost)
    else:
        (run.path / lost).write_bytes(b"")
        monkeypatch.delattr(Trainer, "train")
    assert sweep.state_of(run.path.parents[1], "a", planned) == "unfinished"
    experiment.run(config(SPEC, SETTINGS), run.path)
    assert sweep.state_of(run.path.parents[1], "a", planned) == "finished"
    assert run.reference() == spectrum_run.reference()
    np.testing.assert_equal(run.load_model(), spectrum_run.load_model())
    for key in "test", "validation", "stages":
        assert run.metrics()[key] == spectrum_run.metrics()[key]


def test_any_damage_to_the_internals_is_one_clear_error(run):
    for share in np.linspace(0, 0.999, 40):
        flip_bit(run.path / "internals.npz", share)
        if run.lacking(refit=False):
            with pytest.raises(InputError, match=r"internals\.npz cannot be read"):
                run.internals()
        flip_bit(run.path / "internals.npz", share)
    np.savez(run.path / "internals.npz", other=[1])
    assert run.lacking(refit=False) == ["internals.npz"]


def test_a_full_disk_is_one_line(cli, tmp_path, monkeypatch):
    def full(*arguments, **options):
        raise ValueError(
            "RESOURCE_EXHAUSTED\n" * 50 + str(OSError(errno.ENOSPC, "No space left on device"))
        )

    monkeypatch.setattr(arrays.ocp.Checkpointer, "save", full)
    error = cli(f"--config={SPEC}", "--config.train.steps=150", "--workdir", tmp_path, status=1).err
    assert error.splitlines()[-1] == (
        f"error: Cannot write {tmp_path}/checkpoints: No space left on device. "
        "The same command resumes the run."
    )

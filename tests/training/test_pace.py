"""The accelerator's pace, forced on a CPU: many steps a dispatch, and seeds together."""

import numpy as np
import pytest

from psrmoe import InputError, experiment
from psrmoe.runs import RunFolder, finishing
from psrmoe.runs.continuation import stored_config
from psrmoe.runs.setup import Experiment
from psrmoe.training import journal, programs, stages
from tests.helpers import TINY, config, scalars

pytestmark = pytest.mark.trains

# No boundary is a multiple of another, and some seeds stop early.
SPECTRUM = {"train.steps": 230, "train.validate_every": 23, "train.checkpoint_every": 70}
SPECTRUM |= {"data.window": 256, "train.patience": 1, "train.learning_rate": 0.03}
SHORT = TINY | {
    "train.denoiser_steps": 3,
    "train.steps": 5,
    "train.learning_rate": 1e-3,
    "train.validate_every": 4,
}


def assert_same_run(folder, expected, tolerance):
    ours, theirs = (RunFolder(path) for path in (folder, expected))
    steps = [[(s["steps"], s["best_step"]) for s in r.metrics()["stages"]] for r in (ours, theirs)]
    assert steps[0] == steps[1]
    # Adam turns the rounding of a gradient near zero into a whole step, so no single weight counts.
    start = Experiment.prepare(stored_config(theirs.record()))
    found, weights = (start.network.layout.pack(run.load_model()) for run in (ours, theirs))
    moved = np.linalg.norm(weights - start.initial_weights())
    assert np.linalg.norm(found - weights) < tolerance * moved
    losses = [scalars(path, "classifier/train/loss") for path in (folder, expected)]
    assert [event.step for event in losses[0]] == [event.step for event in losses[1]]
    assert [e.value for e in losses[0]] == pytest.approx([e.value for e in losses[1]], rel=0.01)


@pytest.mark.parametrize(
    ("spec", "keys"), [("baseline:spectrum,rgafnet,demo", SPECTRUM), ("paednet:demo", SHORT)]
)
def test_seeds_together_in_long_dispatches_match_each_alone_step_by_step(
    spec, keys, tmp_path, monkeypatch
):
    numbers = range(2 if keys is SHORT else 3)
    seeds = [(config(spec, keys | {"seed": s}), tmp_path / f"together{s}", ()) for s in numbers]
    for seed, (own, _, _) in enumerate(seeds):
        experiment.run(own, tmp_path / f"alone{seed}")
    monkeypatch.setenv("PSRMOE_PACE", "accelerator")
    experiment.run_together(seeds)
    for seed in numbers:
        assert_same_run(
            tmp_path / f"together{seed}", tmp_path / f"alone{seed}", 0.02 if keys is SHORT else 1e-3
        )
    ends = {RunFolder(folder).metrics()["stages"][-1]["steps"] for _, folder, _ in seeds}
    assert len(ends) > 1 or keys is SHORT


def test_seeds_that_were_stopped_together_resume_alone_or_beside_a_new_one(tmp_path, monkeypatch):
    keys = SPECTRUM | {"train.patience": 0, "train.learning_rate": 0.003}
    configs = [config("baseline:spectrum,rgafnet,demo", keys | {"seed": s}) for s in range(3)]
    seeds = [(own, tmp_path / str(own.seed), ()) for own in configs]
    monkeypatch.setenv("PSRMOE_PACE", "accelerator")
    validate = journal.Journal.validate

    def stopping(self, stage, weights):
        if self.progress.step > 100:
            raise KeyboardInterrupt
        validate(self, stage, weights)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(journal.Journal, "validate", stopping)
        experiment.run_together(seeds[:2])
    experiment.run(*seeds[0][:2])
    experiment.run_together(seeds)
    resumed = [RunFolder(folder).metrics()["resumed_from_step"] for _, folder, _ in seeds]
    assert resumed == [70, 70, 0]
    for own, folder, _ in seeds:
        assert_same_run(folder, experiment.run(own, tmp_path / f"alone{own.seed}").path, 1e-3)


def test_runs_that_differ_in_more_than_their_seeds_cannot_train_together(tmp_path):
    configs = [config("baseline:spectrum,demo", {"train.steps": n}) for n in (5, 6)]
    with pytest.raises(InputError, match="only in their seeds"):
        experiment.run_together([(own, tmp_path / str(own.train.steps), ()) for own in configs])


@pytest.mark.parametrize(("spec", "steps"), [("paednet", 1600), ("rgafnet:cwru", 1000)])
def test_a_default_run_makes_under_a_hundred_dispatches(spec, steps, monkeypatch):
    """The loop is the real one, and its step only counts."""
    monkeypatch.setenv("PSRMOE_PACE", "accelerator")
    dispatched, make_steps = [], programs.make_steps

    class Counting:
        def __init__(self, *arguments):
            self.compile = (program := make_steps(*arguments)).compile
            self.program = program

        def __call__(self, *arguments):
            dispatched.append(int(arguments[-1][0]))
            return self.program(*arguments)

    def idle(network, stage):
        return lambda state, draw, rate: (state, {"loss": draw.windows.sum() * 0})

    monkeypatch.setattr(programs, "make_steps", Counting)
    monkeypatch.setattr(stages, "step_function", idle)
    monkeypatch.setattr(finishing.Evaluator, "compile", lambda self: None)
    monkeypatch.setattr(finishing.Validation, "scores", lambda *_: {"loss": np.zeros(1)})
    monkeypatch.setattr(finishing.Validation, "calibrated", lambda self, weights: weights)
    finishing.train([Experiment.prepare(config(spec, {"data.name": "simulated"}))], [None])
    assert sum(dispatched) == steps and len(dispatched) < 100


def test_an_unknown_pace_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PSRMOE_PACE", "gpu")
    error = cli("--config=baseline:spectrum,demo", "--workdir", tmp_path, status=1).err
    assert "Unknown PSRMOE_PACE 'gpu'" in error

import contextlib
import csv
import shlex

import filelock
import numpy as np
import psutil
import pytest

from psrmoe import InputError, main
from psrmoe.configs import sweeps
from psrmoe.configs.loading import load_config
from psrmoe.data import simulated
from psrmoe.studies import plans, sweep, worker
from psrmoe.studies.published import published
from tests.helpers import OWN_MODEL, ROOT, kill_when, saved_step, serve, start

SWEEP = """
from psrmoe.configs.sweeps import sweep

def get_config(variant=""):
    broken = {"model.name": "spectrum", "label": "broken", "train.learning_rate": 1e38}
    models = [broken] if variant else []
    steps = {"train.steps": 600, "train.checkpoint_every": 100, "noise.test_snr_db": (-14,)}
    return sweep("Mine", [*models, "spectrum"], data="demo", settings=[steps], seeds=(0, 1))
"""


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "mine.py").write_text(SWEEP)
    return f"--config={tmp_path / 'mine.py'}"


def report_of(folder):
    """Every score and plot. Only the times are left out."""
    rows = csv.DictReader((folder / "report/results.csv").read_text().splitlines())
    plots = {path.name: path.read_bytes() for path in folder.glob("report/plots/*")}
    return (
        [row | {"seconds": 0} for row in rows],
        plots,
        (folder / "report/problems.csv").read_text(),
    )


@pytest.mark.trains
def test_a_killed_or_sharded_sweep_reports_as_one_left_alone(spec, cli, tmp_path, monkeypatch):
    alone, other = tmp_path / "alone", tmp_path / "other"
    (tmp_path / "numpy.py").write_text("raise SystemExit('A file in the current folder was run.')")
    monkeypatch.chdir(tmp_path)
    cli("sweep", spec, "--workdir", alone)
    assert [row["seeds"] for row in report_of(alone)[0]] == ["2", "2"]

    # Shard 0 is killed half way through its run, and its worker goes with it.
    process, workers = start("sweep", spec, "--workdir", other, "--shard=0/2"), []

    def half_way():
        workers[:] = psutil.Process(process.pid).children()
        return any(map(saved_step, other.glob("runs/*")))

    kill_when(process, half_way)
    with contextlib.suppress(psutil.NoSuchProcess):
        while workers[0].status() != psutil.STATUS_ZOMBIE:
            pass
    assert "seed0): unfinished" in cli("report", other).err
    cli("sweep", spec, "--workdir", other, "--shard=1/2")
    assert [path.parent.name[-5:] for path in other.glob("runs/*/metrics.json")] == ["seed1"]
    cli("sweep", spec, "--workdir", other, "--shard=2/2")
    cli("report", other)
    assert report_of(other) == report_of(alone)

    # Finished runs are skipped, and a failed one stops no other.
    before = {path: path.stat().st_mtime_ns for path in alone.glob("runs/*/metrics.json")}
    error = cli("sweep", f"{spec}:broken", "--workdir", alone, "--seeds=0", status=1).err
    assert "1 failed" in error and "NaN or infinite" in error
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert "broken" in (alone / "report/problems.csv").read_text()
    assert report_of(alone)[0] == report_of(other)[0]

    data = simulated.load()
    data.examples[0].samples[0] += 1
    serve(monkeypatch, data)
    assert (
        "the data's content" in cli("sweep", spec, "--workdir", other, "--shard=0/2", status=1).err
    )


def test_a_dry_run_writes_nothing_and_prints_commands_that_train(spec, cli, tmp_path):
    lines = cli("sweep", spec, "--dry-run", "--workdir", tmp_path / "study").out.splitlines()
    assert lines[0] == "# spectrum, seed 0: not started"
    assert not (tmp_path / "study").exists()
    cli(*shlex.split(lines[1])[1:])
    again = cli("sweep", spec, "--dry-run", "--workdir", tmp_path / "study").out
    assert "seed 0: finished" in again and "seed 1: not started" in again


@pytest.mark.parametrize("data", ["", "pu", "own"])
def test_every_shipped_sweep_plans_on_any_data_and_has_the_control(data, tmp_path):
    (manifest := tmp_path / "m.csv").write_text("path,label,bearing\na.npy,worn,A\nb.npy,worn,B\n")
    overrides = {"data.manifest": str(manifest)} if data == "own" else {}
    page = (ROOT / "docs/sweeps.md").read_text()
    for name in sweeps.SHIPPED:
        (plan,) = plans.make_plans([f"{name}:{data}"], overrides, seeds=[0])
        assert plan.runs[-1].label == "spectrum"
        assert f"`{name}`" in page
        if "table" in name and not data:  # Every row of a paper's table has the paper's figure.
            assert all(published(run.config.to_dict()) for run in plan.runs[:-1])
        if name.startswith("rgafnet") and data == "own":
            noise = plan.runs[0].config.noise
            assert (noise.train_snr_db, noise.clean_share) == ((-4, -6, -8), 0)


def test_shards_cover_each_run_once_and_sweeps_share_runs():
    planned = plans.make_plans(["paednet_table3", "paednet_table1", "paednet_table4:cwru"], {})
    assert len(planned) == 2
    names = [run.name for i in range(5) for run in sweep.share_of(planned, (i, 5))]
    assert len(names) == len(set(names)) == 3 * (5 + 10 - 2)


def test_each_gpu_gets_a_run_of_its_own(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    assert sweep.worker_environments("gpu", 2, None) == [
        {"CUDA_VISIBLE_DEVICES": gpu} for gpu in "47"
    ]
    assert len(sweep.worker_environments("gpu", 2, 1)) == 1
    sharing = sweep.worker_environments("gpu", 2, 3)
    assert [own["CUDA_VISIBLE_DEVICES"] for own in sharing] == ["4", "7", "4"]
    assert {own["XLA_PYTHON_CLIENT_PREALLOCATE"] for own in sharing} == {"false"}


def test_a_job_holds_seeds_of_one_row():
    planned = sweep.share_of(plans.make_plans(["paednet_table3"], {}, seeds=range(5)), (0, 1))
    assert sweep.jobs_of(planned, 1) == [[run] for run in planned]
    jobs = sweep.jobs_of(planned, 3)
    assert [[run.seed for run in job] for job in jobs] == 5 * [[0, 1, 2]] + 5 * [[3, 4]]
    assert all(len({run.row for run in job}) == 1 for job in jobs)


@pytest.mark.trains
def test_one_worker_takes_many_runs_and_each_seed_gets_its_own_outcome(
    spec, cli, tmp_path, monkeypatch
):
    monkeypatch.setenv("PSRMOE_PACE", "accelerator")
    started, popen = [], worker.subprocess.Popen
    monkeypatch.setattr(
        worker.subprocess, "Popen", lambda *a, **k: started.append(a) or popen(*a, **k)
    )
    # Another process holds seed 1, which stops the job that it is in, but not seed 0.
    held = plans.make_plans([spec.partition("=")[2]], {})[0].runs[1].workdir(tmp_path)
    with filelock.FileLock(held / ".lock"):
        error = cli("sweep", spec, "--workdir", tmp_path, "--jobs=1", status=1).err
    assert "1 failed" in error and "Another process is training" in error
    assert len([*tmp_path.glob("runs/*seed0/metrics.json")]) == 1
    started.clear()
    cli("sweep", spec, "--workdir", tmp_path, "--jobs=1", "--seeds=1,2")
    assert len(started) == 1 and report_of(tmp_path)[0][0]["seeds"] == "3"
    assert "trained together" in next(tmp_path.glob("logs/*seed2.log")).read_text()


@pytest.mark.parametrize(
    ("specs", "overrides", "models", "message"),
    [
        (["leak"], {"data.split": "time"}, [], "varies data.split"),
        (["leak"], {"seed": "1"}, [], "--seeds"),
        (["leak"], {"train.stpes": "1"}, [], "Did you mean train.steps"),
        (["leak"], {}, ["resnet"], "Unknown model of this sweep 'resnet'"),
        (["leak:own"], {"data.manifest": "nowhere.csv"}, [], "no manifest nowhere.csv"),
        (["table1"], {}, [], "one of: paednet_table1"),
        ([f"{ROOT}/configs/paednet.py"], {}, [], "must return psrmoe.configs.sweeps.sweep"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(specs, overrides, models, message):
    with pytest.raises(InputError, match=message):
        plans.make_plans(specs, overrides, models=models)


def test_a_sweep_varies_a_models_options(tmp_path):
    models = [{"model.name": "custom", "model.code": OWN_MODEL}]
    settings = [
        {"model.options": {"width": 8, "act": "relu"}},
        {"model.options.width": np.int64(16)},
    ]
    mine = sweeps.sweep("Mine", models, data="demo", settings=settings, seeds=np.arange(1))
    planned = plans._plan(mine, {}, (), (), {})
    assert len(planned.rows) == 2
    again = [main._split_overrides(run.flags) for run in planned.runs]
    options = [
        load_config(spec.partition("=")[2], keys).model.options.to_dict() for (spec,), keys in again
    ]
    assert options == [{"width": 8, "act": "relu"}, {"width": 16}]
